package policy

import (
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/tool/effect"
)

// Condition is a hook's "if": one rule, tested against a call.
type Condition struct {
	rules *ruleset
}

// ParseCondition parses a hook's "if".
func ParseCondition(rule string, places Places) (*Condition, error) {
	settings := config.Settings{Permissions: config.Permissions{Ask: []config.Rule{{Text: rule, Source: "if"}}}}
	rules, err := compile(&settings, places)
	if err != nil {
		return nil, err
	}
	return &Condition{rules}, nil
}

// Matches reports whether the rule matches, or might match, any part of the call.
func (c *Condition) Matches(req Request) bool {
	j := c.rules.judge(req)
	if j.callRule(&j.ask) != nil {
		return true
	}
	// A rule on paths binds other tools too, but a hook expects the input of the tools that the rule names.
	if len(c.rules.rules) == 0 || !c.rules.rules[0].concerns(req.Tool) {
		return false
	}
	return slices.ContainsFunc(req.Effects, func(e effect.Effect) bool {
		r, _ := j.restriction(&j.ask, &e)
		return r != nil
	})
}
