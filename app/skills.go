package app

import (
	"github.com/toolgate/toolgate/builtin/skill"
	"github.com/toolgate/toolgate/builtin/subagent"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

func (a *App) newSkills() *skill.Skills {
	return skill.New(skill.Options{
		Config: a.configOf,
		Guard: func(account *tool.Account, name string) tool.Guard {
			rules := a.userOf(account).Rules()
			t := rules.Catalog.Builtin(name)
			if t.Unavailable != "" || rules.Policy.Hides(t) {
				return nil
			}
			return rules.Policy.Guard(policy.Request{Tool: t})
		},
		Denies: func(account *tool.Account, name string, e effect.Effect) bool {
			rules := a.userOf(account).rules.Load()
			decision := rules.Policy.DecideEffect(policy.Request{Tool: rules.Catalog.Builtin(name)}, e)
			return decision.Verdict == policy.Deny && decision.Rule != ""
		},
		Pick:     a.Gateway.Pick,
		Allow:    a.Gateway.Allow,
		Forbid:   a.Gateway.Forbid,
		AddHooks: a.Gateway.AddHooks,
	})
}

// hookFiles lists the skills and agents whose hooks could run. On a team's server those in a workspace never do.
func hookFiles(boundary *fspath.Boundary, places config.Places) []config.HookFile {
	if boundary != nil {
		places.Workspace = ""
	}
	return append(skill.HookFiles(places), subagent.HookFiles(boundary, places)...)
}
