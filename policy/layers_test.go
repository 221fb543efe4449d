package policy_test

import (
	"slices"
	"testing"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

func TestTheStrictestLayerDecides(t *testing.T) {
	f := newFixture(t)
	base := f.policy("allow Bash", "ask Bash(git push *)")
	skill, err := base.Forbid(policy.Prohibition{Rules: []config.Rule{{Text: "Bash(curl *)"}}, Note: "A skill says so."})
	must(t, err)
	lapsing, err := base.Forbid(policy.Prohibition{Rules: []config.Rule{{Text: "Bash(make *)"}}, Lapsing: true})
	must(t, err)
	stored, err := base.Within(f.settings("allow Bash(git *)", "allow Bash(make *)", "allow Bash(curl *)"))
	must(t, err)
	agent := base.KeepTo("agent", func(*tool.Tool) []string {
		return []string{"Bash(git *)", "Bash(make *)", "Bash(curl *)", "Bash(npm *)"}
	})
	layers := []policy.Layer{skill, lapsing, stored, agent}
	for range 2 {
		for command, want := range map[string]policy.Verdict{
			"git commit": policy.Allow, "git push": policy.Ask, "curl x": policy.Deny, "make all": policy.Ask, "npm test": policy.Ask, "cargo build": policy.Deny,
		} {
			if got := base.With(layers...).Decide(f.request("Bash", command)); got.Verdict != want {
				t.Errorf("%s: got %+v, want %s", command, got, want)
			}
		}
		slices.Reverse(layers)
	}
	loose, err := f.policy("deny Bash(rm *)").Within(f.settings("mode bypassPermissions"))
	must(t, err)
	if got := f.policy("deny Bash(rm *)").With(loose).Decide(f.request("Bash", "rm x")); got.Verdict != policy.Deny {
		t.Errorf("a layer loosened the settings: %+v", got)
	}
}

func TestADecisionKeepsEveryRuleThatMatched(t *testing.T) {
	f := newFixture(t)
	s := f.settings("ask Bash(git *)", "ask Bash(npm *)", "ask Edit(log)")
	s.Approvers = []config.Approver{{Rules: []string{"Bash(git push *)"}, Group: "leads"}, {Rules: []string{"Bash(terraform *)"}, Group: "ops"}}
	decision := f.compile(s).Decide(f.request("Bash", "git push > log"))
	var rules []string
	for _, match := range decision.Matches {
		rules = append(rules, match.Rule)
	}
	if !slices.Equal(rules, []string{"Bash(git *)", "Edit(log)", "Bash(git push *)"}) {
		t.Errorf("the matches are %q", rules)
	}
	if approvers := decision.Approvers(); len(approvers) != 1 || approvers[0].Group != "leads" {
		t.Errorf("the approvers are %+v", approvers)
	}
}

func TestAnEffectIsJudgedWithNoTool(t *testing.T) {
	f := newFixture(t)
	p := f.policy("deny Read(.env)", "ask mcp__docs", "deny mcp__db")
	read := func(name string) effect.Effect { return f.request("Read", name).Effects[0] }
	server := func(name string) effect.Effect { return effect.Effect{Kind: effect.UseServer, Name: name} }
	for want, effects := range map[policy.Verdict][]effect.Effect{
		policy.Allow: {read("README.md"), server("other")},
		policy.Ask:   {read("$OUT/notes.txt"), server("docs")},
		policy.Deny:  {read("link-to-env"), read("$STATE/token"), server("db")},
	} {
		for _, e := range effects {
			if got := p.DecideEffect(policy.Request{}, e); got.Verdict != want {
				t.Errorf("%+v: got %+v, want %s", e, got, want)
			}
		}
	}
}
