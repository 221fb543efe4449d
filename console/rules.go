package console

import (
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

type rulesPage struct {
	Tool, Input string
	Decision    *policy.Decision
	Suggested   []string
	Mode        string
	Rules       []listedRule
}

type listedRule struct {
	config.Rule
	Verdict policy.Verdict
	// Saved marks a team user's own "always", which they can take back.
	Saved bool
}

func (c *console) showRules(v *visit) error { return c.rules(v, rulesPage{Tool: "Bash"}) }

func (c *console) testRules(v *visit) error {
	return c.rules(v, rulesPage{Tool: v.field("tool"), Input: strings.ReplaceAll(v.field("input"), "\r\n", "\n"), Decision: &policy.Decision{}})
}

func (c *console) rules(v *visit, t rulesPage) error {
	state, err := c.userState(v)
	if err != nil {
		return err
	}
	if t.Decision != nil {
		*t.Decision, t.Suggested, err = state.Check(v.ctx, t.Tool, t.input(c.RuleFamily(t.Tool)))
		if err != nil {
			t.Decision = nil
			v.setProblem(err)
		}
	}
	settings := state.Config()
	list := func(verdict policy.Verdict, rules ...config.Rule) {
		for _, rule := range rules {
			t.Rules = append(t.Rules, listedRule{rule, verdict, v.Team && rule.Source == config.SourceSaved})
		}
	}
	list(policy.Deny, settings.Permissions.Deny...)
	for _, approver := range settings.Approvers {
		list(policy.Ask, approver.Ask()...)
	}
	list(policy.Ask, settings.Permissions.Ask...)
	list(policy.Allow, settings.Permissions.Allow...)
	t.Mode = settings.Permissions.DefaultMode
	return v.show("rules", "Rules", t)
}

// input lets a shell command be typed as it is.
func (t rulesPage) input(family tool.RuleFamily) []byte {
	isObject := strings.HasPrefix(strings.Join(strings.Fields(t.Input), ""), `{"`)
	if family.TakesCommand() && !isObject {
		return rawjson.Object{}.AddText("command", t.Input).Bytes()
	}
	return []byte(t.Input)
}

func (c *console) forgetRule(v *visit) error {
	if err := c.Directory.ForgetRule(v.ctx, v.Person.Name, v.field("rule")); err != nil {
		return err
	}
	c.Changed(v.Person.Name)
	return v.redirect("/rules")
}
