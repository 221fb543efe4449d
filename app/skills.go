package app

import (
	"github.com/toolgate/toolgate/builtin/skill"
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
		Pick:   a.Gateway.Pick,
		Allow:  a.Gateway.Allow,
		Forbid: a.Gateway.Forbid,
	})
}
