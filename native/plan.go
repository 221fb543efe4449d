package native

import (
	"path/filepath"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool"
)

// followPlanMode puts the conversation in mode plan for as long as the client is in its own, which a hook's allow would override.
// The client's plan is a file, and writing that is left to the client.
func (s *Session) followPlanMode(c *call) {
	if !c.Plans {
		s.conversation.SetMode("")
		return
	}
	s.conversation.SetMode(tool.ModePlan)
	if c.meaning != nil && s.isPlan(c.text(c.subject)) && c.action != runs {
		c.meaning = nil
	}
}

func (s *Session) isPlan(name string) bool {
	path, err := fspath.Resolve("/", "", name)
	plans, plansErr := fspath.Resolve("/", "", s.options.PlansDir)
	return err == nil && plansErr == nil && filepath.Dir(path.Real) == plans.Real && filepath.Ext(path.Real) == ".md"
}
