package team

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway/audit"
)

const (
	// minSecretBytes is the least that is masked: anything shorter would turn up in ordinary text.
	minSecretBytes = 8
	// minRandomBytes is the shortest run of letters and digits that is taken for a key whatever its name.
	minRandomBytes = 16
)

// AdminSecrets lists what an entry gives its server that users must not see repeated, longest first.
// Settings such as a region or a host are left out, since masking them would spoil results.
func AdminSecrets(cfg *config.Config, server config.Server) []string {
	var found secrets
	for name, value := range cfg.OwnEnv {
		if written := string(server.Written); strings.Contains(written, "${"+name+"}") || strings.Contains(written, "${"+name+":-") {
			found.consider(name, value)
		}
	}
	for _, named := range []map[string]string{server.Env, server.Headers} {
		for name, value := range named {
			found.consider(name, value)
		}
	}
	flag := ""
	for _, arg := range server.Args {
		if name, value, paired := strings.Cut(arg, "="); paired && !strings.Contains(name, ":") {
			found.consider(name, value)
		} else if name, value, paired := strings.Cut(arg, ": "); paired { // a header
			found.consider(name, value)
		} else if !strings.HasPrefix(arg, "-") {
			found.consider(flag, arg)
		}
		if flag = ""; strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			flag = arg
		}
	}
	found.consider("", server.URL)
	if server.OAuth != nil {
		found.add(server.OAuth.ClientSecret)
	}
	if server.Shared && server.Command != "" {
		for _, pair := range cfg.ChildEnv { // it inherits them all
			if name, value, _ := strings.Cut(pair, "="); audit.IsSecretName(name) {
				found.consider(name, value)
			}
		}
	}
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(found)
}

type secrets []string

// consider adds what is secret in a value, going by its name and its shape.
func (s *secrets) consider(name, value string) {
	if strings.HasPrefix(value, "/") && !audit.IsSecretName(name) {
		return
	}
	if address, err := url.Parse(value); err == nil && address.Host != "" {
		password, _ := address.User.Password()
		s.add(password)
		for key, values := range address.Query() {
			s.consider("-"+key, values[0])
		}
		s.addRandom(address.User.Username() + "/" + address.Path)
		if !audit.IsSecretName(name) {
			return
		}
	}
	if !audit.IsSecretName(name) && !strings.HasSuffix(strings.ToLower(name), "auth") && !strings.EqualFold(name, "key") {
		s.addRandom(value)
		return
	}
	s.add(value)
	if scheme, credential, _ := strings.Cut(value, " "); slices.Contains([]string{"bearer", "basic", "token", "apikey"}, strings.ToLower(scheme)) {
		s.add(credential)
	}
}

// add takes a secret, and its random parts too, which stay as they are when a server escapes the rest.
func (s *secrets) add(secret string) {
	if len(secret) >= minSecretBytes {
		*s = append(*s, secret)
		s.addRandom(secret)
	}
}

func (s *secrets) addRandom(text string) {
	for run := range strings.FieldsFuncSeq(text, func(c rune) bool { return c > unicode.MaxASCII || !unicode.IsLetter(c) && !unicode.IsDigit(c) }) {
		if len(run) >= minRandomBytes && strings.ContainsFunc(run, unicode.IsDigit) && strings.ContainsFunc(run, unicode.IsLetter) {
			*s = append(*s, run)
		}
	}
}
