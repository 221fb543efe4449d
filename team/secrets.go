package team

import (
	"cmp"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/secret"
)

// AdminSecrets lists what an entry gives its server that users must not see repeated, longest first.
func AdminSecrets(cfg *config.Config, server config.Server) []string {
	var found []string
	consider := func(name, value string) { found = append(found, secret.InSetting(name, value)...) }
	written := string(server.Written)
	for name, value := range cfg.OwnEnv {
		if strings.Contains(written, "${"+name+"}") || strings.Contains(written, "${"+name+":-") {
			consider(name, value)
		}
	}
	for _, named := range []map[string]string{server.Env, server.Headers} {
		for name, value := range named {
			consider(name, value)
		}
	}
	found = append(found, secretsInArguments(server.Args)...)
	consider("", server.URL)
	if server.OAuth != nil {
		consider("clientSecret", server.OAuth.ClientSecret)
	}
	if server.Shared && server.Command != "" {
		for _, pair := range cfg.ChildEnv { // it inherits them all
			name, value, _ := strings.Cut(pair, "=")
			if secret.IsName(name) {
				consider(name, value)
			}
		}
	}
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(found)
}

// secretsInArguments takes a value's name from name=value, from "Header: value", or from the flag before it.
func secretsInArguments(args []string) (found []string) {
	previousFlag := ""
	for _, arg := range args {
		name, value, hasEquals := strings.Cut(arg, "=")
		header, headerValue, isHeader := strings.Cut(arg, ": ")
		isFlag := strings.HasPrefix(arg, "-")
		switch {
		case hasEquals && !strings.Contains(name, ":"):
			found = append(found, secret.InSetting(name, value)...)
		case isHeader:
			found = append(found, secret.InSetting(header, headerValue)...)
		case !isFlag:
			found = append(found, secret.InSetting(previousFlag, arg)...)
		}
		previousFlag = ""
		if isFlag && !hasEquals {
			previousFlag = arg
		}
	}
	return found
}
