package policy

import (
	"strings"
	"sync"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
)

// Parsed lets the policies of a team's members hold one copy of the rules that they have in common. The zero value is ready.
type Parsed struct {
	rules sync.Map // parsedKey to *rule
}

type parsedKey struct {
	config.Rule
	verdict Verdict
}

// parse is parseRule. A member's own rules are not kept, nor those that may name the home or the workspace's parent.
func (p *Parsed) parse(written config.Rule, verdict Verdict, places Places) (*rule, error) {
	if p == nil || written.Source == config.SourceSaved || fspath.Within(places.Workspace, written.Source) ||
		strings.ContainsAny(written.Text, "~$") || strings.Contains(written.Text, "..") {
		return parseRule(written, verdict, places)
	}
	key := parsedKey{written, verdict}
	if known, ok := p.rules.Load(key); ok {
		return known.(*rule), nil
	}
	places.Home, places.Workspace = "", ""
	r, err := parseRule(written, verdict, places)
	if err == nil {
		p.rules.Store(key, r)
	}
	return r, err
}
