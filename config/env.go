package config

import (
	"maps"
	"runtime"
	"slices"
	"strings"
)

// Secrets names the variables that no child process inherits unless passEnv lists them.
func Secrets() []string {
	return []string{
		"TOOLGATE_TOKEN", "TOOLGATE_DATABASE", "TOOLGATE_SECRET_KEY", "TOOLGATE_OIDC_CLIENT_SECRET",
		"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "BRAVE_API_KEY",
	}
}

// KnownValues returns every named value that could be a secret: the variables, and the servers' own and their headers.
func (c *Config) KnownValues() map[string]string {
	values := maps.Clone(c.OwnEnv)
	for _, server := range c.Servers {
		for _, named := range []map[string]string{server.Env, server.Headers} {
			for name, value := range named {
				values[server.Name+"."+name] = strings.TrimPrefix(value, "Bearer ")
			}
		}
	}
	return values
}

// variablesOf turns NAME=value pairs into a map.
func variablesOf(environ []string) map[string]string {
	variables := make(map[string]string, len(environ))
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if runtime.GOOS == "windows" {
			name = strings.ToUpper(name) // it ignores their case, and spells PATH as Path
		}
		if name != "" {
			variables[name] = value
		}
	}
	return variables
}

func (c *Config) buildEnv(environ []string) {
	c.OwnEnv = variablesOf(environ)
	maps.Copy(c.OwnEnv, c.Env)
	if c.Places.Workspace != "" {
		c.OwnEnv["CLAUDE_PROJECT_DIR"] = c.Places.Workspace
	}
	secrets := Secrets()
	for _, name := range slices.Sorted(maps.Keys(c.OwnEnv)) {
		if !slices.Contains(secrets, name) || slices.Contains(c.PassEnv, name) {
			c.ChildEnv = append(c.ChildEnv, name+"="+c.OwnEnv[name])
		}
	}
}
