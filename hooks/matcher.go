package hooks

import (
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/toolgate/toolgate/policy"
)

// matcher is a list of exact names or a JavaScript regular expression. The zero value matches everything.
type matcher struct {
	names   []string
	pattern *regexp2.Regexp
}

func compileMatcher(text string, builtins *policy.Builtins) (matcher, error) {
	text = strings.TrimSpace(text)
	if text == "" || text == "*" {
		return matcher{}, nil
	}
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 _-,|"
	if strings.Trim(text, plain) == "" {
		names := strings.FieldsFunc(text, func(r rune) bool { return r == '|' || r == ',' || r == ' ' })
		for _, name := range names {
			names = append(names, builtins.Canonical(name))
		}
		return matcher{names: names}, nil
	}
	pattern, err := regexp2.Compile(text, regexp2.ECMAScript)
	if err != nil {
		return matcher{}, err
	}
	pattern.MatchTimeout = time.Second
	return matcher{pattern: pattern}, nil
}

func (m matcher) matches(subjects []string) bool {
	matchesAll := m.names == nil && m.pattern == nil
	if len(subjects) == 0 || matchesAll {
		return true
	}
	return slices.ContainsFunc(subjects, func(subject string) bool {
		if m.pattern != nil {
			matched, err := m.pattern.MatchString(subject)
			return matched || err != nil // after a timeout, the hook runs
		}
		return slices.ContainsFunc(m.names, func(name string) bool {
			namesServer := strings.HasPrefix(name, "mcp__") && strings.HasPrefix(subject, strings.TrimSuffix(name, "__")+"__")
			return namesServer || name == subject
		})
	})
}

// Matches reports whether the hook's matcher accepts a name.
func (h *Hook) Matches(name string) bool {
	return h.matcher.matches([]string{name})
}
