package policy_test

import (
	"fmt"
	"testing"

	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/policy/cmdline"
)

// mixedRules returns n rules, with those that allow the benchmarks' calls last.
func mixedRules(n int) []string {
	kinds := []string{
		"allow Bash(tool%d run *)", "allow Bash(npm run job%d:*)", "allow Bash(git sub%d *)", "allow Edit(./dir%d/**)", "allow mcp__server%d__*",
		"allow WebFetch(domain:host%d.example.com)", "ask Bash(git push remote%d *)", "deny Bash(danger%d -rf *)", "deny Read(**/*.secret%d)", "deny mcp__github__delete%d",
	}
	var rules []string
	for i := range n - 3 {
		rules = append(rules, fmt.Sprintf(kinds[i%len(kinds)], i))
	}
	return append(rules, "allow Bash(go test *)", "allow mcp__github", "allow mcp__local")
}

// The target is 50 µs with 100 rules, parsing included, and no worse than linear growth.
func BenchmarkCompoundCommand(b *testing.B) {
	for _, n := range []int{100, 1000} {
		b.Run(fmt.Sprint(n, " rules"), func(b *testing.B) {
			f := newFixture(b)
			p, req := f.policy(mixedRules(n)...), f.request("Bash", "")
			for b.Loop() {
				req.Effects = cmdline.Analyze("git status --short && cd src && go test ./... 2>&1 | tail -n 40", req.Dir, nil, nil)
				if d := p.Decide(req); d.Verdict != policy.Allow {
					b.Fatal(d)
				}
			}
		})
	}
}

func BenchmarkUpstreamCall(b *testing.B) {
	for _, name := range []string{"github__echo", "local__echo"} {
		b.Run(name, func(b *testing.B) {
			f := newFixture(b)
			p, req := f.policy(mixedRules(100)...), f.request(name, `{"message":"hello there"}`)
			for b.Loop() {
				if d := p.Decide(req); d.Verdict != policy.Allow {
					b.Fatal(d)
				}
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	f := newFixture(b)
	settings := f.settings(mixedRules(100)...)
	for b.Loop() {
		f.compile(settings)
	}
}

func BenchmarkGuardHides(b *testing.B) {
	f := newFixture(b)
	name := f.places.Workspace + "/drivers/net/ethernet/intel/main.c"
	for label, rules := range map[string][]string{"no rules": nil, "three rules": {"deny Read(.env)", "deny Read(secrets/**)", "deny Read(*.pem)"}} {
		b.Run(label, func(b *testing.B) {
			guard := f.policy(rules...).Guard(f.request("Grep", "."))
			for b.Loop() {
				guard.Hides(name, false)
			}
		})
	}
}
