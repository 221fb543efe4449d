package policy

import (
	"strings"
	"sync"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
)

// Parsed lets the policies of a team's users hold one copy of the rules that they have in common. The zero value is ready.
type Parsed struct {
	rules sync.Map // parsedKey to *rule
}

type parsedKey struct {
	config.Rule
	verdict Verdict
}

// parse is parseRule, once for all accounts where the rule means the same to each.
func (p *Parsed) parse(written config.Rule, verdict Verdict, places Places) (*rule, error) {
	usersOwn := written.Source == config.SourceSaved || fspath.Within(places.Workspace, written.Source)
	namesOwnFolders := strings.ContainsAny(written.Text, "~$") || strings.Contains(written.Text, "..")
	if p == nil || usersOwn || namesOwnFolders {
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
