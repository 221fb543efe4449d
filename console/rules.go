package console

import (
	"bytes"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/policy"
)

type tester struct {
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

func (c *console) showRules(v *visit) error { return c.rules(v, tester{Tool: "Bash"}) }

func (c *console) testRules(v *visit) error {
	return c.rules(v, tester{Tool: v.field("tool"), Input: strings.ReplaceAll(v.field("input"), "\r\n", "\n"), Decision: &policy.Decision{}})
}

func (c *console) rules(v *visit, t tester) error {
	state, err := c.UserState(v.ctx, v.Person)
	if err != nil {
		return err
	}
	if t.Decision != nil {
		if *t.Decision, t.Suggested, err = state.Check(v.ctx, t.Tool, t.input()); err != nil {
			t.Decision = nil
			v.complain(err)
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
func (t tester) input() []byte {
	input := []byte(t.Input)
	if slices.Contains([]string{"bash", "powershell"}, strings.ToLower(t.Tool)) && !bytes.HasPrefix(bytes.Join(bytes.Fields(input), nil), []byte(`{"`)) {
		return rawjson.Object{}.AddText("command", t.Input).Bytes()
	}
	return input
}

func (c *console) forgetRule(v *visit) error {
	if err := c.Directory.ForgetRule(v.ctx, v.Person.Name, v.field("rule")); err != nil {
		return err
	}
	c.Changed(v.Person.Name)
	return v.redirect("/rules")
}
