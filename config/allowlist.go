package config

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// ServerPattern picks MCP servers by one of its fields.
type ServerPattern struct {
	ServerName string `json:"serverName"`
	// ServerCommand is a command with all its arguments.
	ServerCommand []string `json:"serverCommand"`
	// ServerURL may hold * wildcards. With no path, it matches every path.
	ServerURL string `json:"serverUrl"`
}

// matches expands the pattern's variables from environ.
func (p ServerPattern) matches(server *Server, environ map[string]string) bool {
	var unset []string
	switch {
	case p.ServerCommand != nil:
		same := func(pattern, word string) bool { return expandVariables(pattern, environ, &unset) == word }
		return !server.isRemote() && slices.EqualFunc(p.ServerCommand, append([]string{server.Command}, server.Args...), same)
	case p.ServerURL != "":
		return server.isRemote() && matchesURL(expandVariables(p.ServerURL, environ, &unset), server.URL)
	default:
		return p.ServerName == server.Name
	}
}

// blocksServer says why deniedMcpServers or allowedMcpServers rules out a server, or returns "".
// The variables are the process's own, so that no settings file can change what a pattern means.
func (s *Settings) blocksServer(server *Server, environ map[string]string) string {
	matches := func(p ServerPattern) bool { return p.matches(server, environ) }
	if slices.ContainsFunc(s.DeniedMcpServers, matches) {
		return "deniedMcpServers lists it"
	}
	if s.AllowedMcpServers == nil {
		return ""
	}
	// Anyone can give a server any name, so names count only while no pattern describes this kind of server.
	var patterns []ServerPattern
	for _, p := range s.AllowedMcpServers {
		describesRemote := server.isRemote() && p.ServerURL != ""
		describesLocal := !server.isRemote() && p.ServerCommand != nil
		if describesRemote || describesLocal {
			patterns = append(patterns, p)
		}
	}
	if patterns == nil {
		patterns = s.AllowedMcpServers
	}
	if !slices.ContainsFunc(patterns, matches) {
		return "allowedMcpServers does not list it"
	}
	return ""
}

// limitHTTPHooks applies allowedHttpHookUrls and httpHookAllowedEnvVars. Only managed settings can limit a managed hook.
func (l *loader) limitHTTPHooks(managed *Settings) {
	for _, event := range slices.Sorted(maps.Keys(l.config.Hooks)) {
		var kept []HookGroup
		for _, group := range l.config.Hooks[event] {
			limits := &l.config.Settings
			if group.Managed {
				limits = managed
			}
			written := group.Hooks
			group.Hooks = nil
			for _, hook := range written {
				if hook.Type == "http" && !limits.allowsHookURL(hook.URL) {
					l.warn(fmt.Sprintf("%s: the %s hook %q does not run, as allowedHttpHookUrls does not list it", group.Source, event, hook.URL))
					continue
				}
				hook.AllowedEnvVars = slices.DeleteFunc(hook.AllowedEnvVars, limits.withholdsFromHooks)
				group.Hooks = append(group.Hooks, hook)
			}
			if len(group.Hooks) > 0 || len(written) == 0 {
				kept = append(kept, group)
			}
		}
		l.config.Hooks[event] = kept
	}
}

func (s *Settings) allowsHookURL(address string) bool {
	matches := func(pattern string) bool { return matchesURL(pattern, address) }
	return s.AllowedHTTPHookURLs == nil || slices.ContainsFunc(s.AllowedHTTPHookURLs, matches)
}

func (s *Settings) withholdsFromHooks(variable string) bool {
	return s.HTTPHookAllowedEnvVars != nil && !slices.Contains(s.HTTPHookAllowedEnvVars, variable)
}

// matchesURL compares each part by itself, so that a * in the pattern's host cannot reach into the path.
func matchesURL(pattern, address string) bool {
	target, err := url.Parse(address)
	if err != nil {
		return false
	}
	target = target.ResolveReference(&url.URL{}) // removes . and .. from the path
	defaultPort := map[string]string{"http": "80", "https": "443"}[target.Scheme]

	scheme, rest, hasScheme := strings.Cut(pattern, "://")
	if !hasScheme {
		scheme, rest = "*", pattern
	}
	authority, path, hasPath := strings.Cut(rest, "/")
	host, port, err := net.SplitHostPort(authority)
	if err != nil {
		host, port = strings.Trim(authority, "[]"), defaultPort
	}
	if authority == "*" {
		port = "*"
	}

	plain := func(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }
	sameScheme := matchesWildcard(strings.ToLower(scheme), target.Scheme)
	sameHost := matchesWildcard(plain(host), plain(target.Hostname()))
	samePort := matchesWildcard(port, cmp.Or(target.Port(), defaultPort))
	samePath := !hasPath || matchesWildcard("/"+path, target.Path) || matchesWildcard("/"+path, target.RequestURI())
	return sameScheme && sameHost && samePort && samePath
}

func matchesWildcard(pattern, text string) bool {
	expression := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	matched, _ := regexp.MatchString("^"+expression+"$", text)
	return matched
}
