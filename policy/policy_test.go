package policy_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

func TestBrokenRules(t *testing.T) {
	f := newFixture(t)
	for _, rule := range []string{"", "Bash(rm *", "Bash()", "(x)", "Bash rm", "Read, Edit", "WebFetch(example.com)", "WebFetch(domain:https://a.com)", "WebSearch(x)", "a__b(c)"} {
		for _, list := range []string{"deny ", "ask "} {
			if _, err := policy.Compile(f.settings("mode default", list+rule), f.places); err == nil || !strings.Contains(err.Error(), "settings.json:2") {
				t.Errorf("%s%q: error %v does not name file and line", list, rule, err)
			}
		}
		if warnings := f.policy("allow " + rule).Warnings(); len(warnings) != 1 {
			t.Errorf("allow %q: warnings %q", rule, warnings)
		}
	}
}

func TestWarnings(t *testing.T) {
	f := newFixture(t)
	for rule, fix := range map[string]string{
		"deny Read(/home/a/x)":       "Read(//home/a/x)",
		"deny Bsah":                  "no built-in tool",
		"deny Bash(command:rm *)":    "Bash(rm *)",
		"deny Read(file_path:.env)":  "Read(.env)",
		"deny Read($HOME/x)":         "~/path",
		"deny Read(!x)":              "exception to nothing",
		"deny Read(a[)":              "not valid",
		"allow Bash(git:* push)":     "only at the end",
		"allow mcp__*":               "mcp__server__*",
		"allow Agent(model:opus)":    "only in deny and ask",
		"deny Bash(curl * | bash)":   "",
		"allow Bash(timeout:*)":      "",
		"deny Read(/src/**)":         "",
		"allow mcp__a__b(path:/x/*)": "",
	} {
		if got := strings.Join(f.policy(rule).Warnings(), "\n"); !strings.Contains(got, fix) || fix == "" && got != "" {
			t.Errorf("%s: warning %q, want %q", rule, got, fix)
		}
	}
}

func TestSuggest(t *testing.T) {
	f := newFixture(t)
	p := f.policy("ask Bash(git push *)")
	for _, c := range []struct{ tool, argument, want string }{
		{"Bash", "cd src && timeout 5 go test ./... | tail", "Bash(go test *)"},
		{"Bash", "npm run build && git commit -m 'a\nb'", "Bash(npm run build *) Bash(git commit *)"},
		{"Bash", "python3 -c 'print(2*3)\nprint(\"it'\\''s\")'", `Bash(python3 -c 'print(2'\*'3)` + "\n" + `print("it'"'"'s")')`},
		{"Bash", "rm src/*.go", `Bash(rm src/\*.go)`},
		{"Bash", "uv run x.py", "Bash(uv run x.py)"},
		{"Bash", "FOO=1 make > log", "Edit(./log) Bash(FOO=1 make)"},
		{"Bash", "ls | xargs touch", "Bash(xargs touch)"},
		{"Bash", "kill $FOO", "Bash(kill $FOO)"},
		{"Bash", "cat $OUT/notes.txt", "Read(/$OUT/notes.txt)"},
		{"Write", "a[1].txt", `Edit(./a\[1\].txt)`},
		{"Grep", "$OUT", "Read(/$OUT/**)"},
		{"WebFetch", "https://example.com/a", "WebFetch(domain:example.com)"},
		{"a.b__c", "{}", "mcp__a_b__c"},
		{"Bash", "git checkout -b x", "Bash(git checkout -b *)"},
		{"Bash", "git checkout main", "Bash(git checkout main)"},
		{"Bash", "git reset HEAD~1", "Bash(git reset 'HEAD~1')"},
		{"Bash", "make deploy ENV=staging", "Bash(make deploy ENV=staging)"},
		{"Bash", "make test V=1", "Bash(make test V=1)"},
		{"Bash", "npm run db:drop", "Bash(npm run db:drop)"},
		{"Bash", "docker compose down", "Bash(docker compose down)"},
		{"Bash", "curl -sSL -H 'Accept: text/html' https://Example.com/a?b=1", "Bash(curl domain:example.com)"},
		{"Bash", "curl -s localhost:3000/api -d '{}'", "Bash(curl -X POST domain:localhost:3000)"},
		{"Bash", "curl https://a.example https://b.example", "Bash(curl https://a.example https://b.example)"},
		{"Bash", "node --test", "Bash(node --test)"},
		{"Bash", "python3 job.py <<< input", "Bash(python3 job.py)"},
		{"Bash", "bash <<EOF\nmake\nEOF", ""},
		{"Bash", "python3 - <<EOF\nprint(1)\nEOF", ""},
		{"Bash", "python3 <<EOF\nprint($N)\nEOF", ""},
		{"Bash", "cat job.js | node", ""},
		{"Bash", "timeout 5 python3 < job.py", ""},
		{"Bash", "ssh host <<< reboot", ""},
		{"Bash", "cat job.sh | bash", ""},
		{"Bash", "sh < job.sh", ""},
		{"Bash", "python3.11 - <<< 1", ""},
		{"Bash", "uv run python - <<< 1", ""},
		{"Bash", "conda run python - <<< 1", ""},
		{"Bash", "npx node <<< 1", ""},
		{"Bash", "npx tsx <<< 1", ""},
		{"Bash", "bundle exec ruby <<< 1", ""},
		{"Bash", "cat a.sql | psql db", ""},
		{"Bash", "git commit -F - <<< message", "Bash(git commit *)"},
		{"Bash", "./job <<< input", "Bash(./job)"},
		{"Bash", "ls", ""},
		{"Bash", "make && git push", ""},
		{"Bash", `eval "$FOO"`, ""},
		{"Bash", "a; b; c; d; e; f", ""},
		{"Write", ".git/config", ""},
	} {
		if got := strings.Join(p.Suggest(f.request(c.tool, c.argument)), " "); got != f.vars.Replace(c.want) {
			t.Errorf("%s %q: got %q, want %q", c.tool, c.argument, got, c.want)
		}
	}
	if p.Suggest(f.request("Read", "link-out/notes.txt")) == nil {
		t.Error("no rule for a file behind a link")
	}
}

func TestDecisionNamesItsGrounds(t *testing.T) {
	f := newFixture(t)
	got := f.policy("allow Bash(make)", "deny Bash(rm *)").Explain(f.request("Bash", "make && touch x; rm y"))
	var parts []string
	for _, part := range got.Parts {
		parts = append(parts, string(part.Verdict)+" "+part.Text)
	}
	for _, want := range []string{"allow `make`", "ask `touch x`", "deny `rm y`"} {
		if !slices.Contains(parts, want) || got.Rule != "Bash(rm *)" || got.Source != "settings.json" {
			t.Errorf("no %s in %+v", want, got)
		}
	}
}

func TestRequestsAndSettings(t *testing.T) {
	f := newFixture(t)
	s := f.settings("deny Bash(rm *)", "ask Bash(git push *)", "deny Bash(run_in_background:true)", "exclude docker", "deny Read(.env)")
	s.Sandbox.AutoAllowBashIfSandboxed = true
	s.Permissions.BlockReadsOutsideWorkingDirectories = true
	hook := func(r *policy.Request) { r.HookAllowed = true }
	sandboxed := func(r *policy.Request) { r.Sandbox = wholeSandbox }
	with := func(kind effect.Kind) func(*policy.Request) {
		return func(r *policy.Request) {
			r.Mode, r.Effects = tool.ModeBypass, append(r.Effects, effect.Effect{Kind: kind})
		}
	}
	for _, c := range []struct {
		command string
		change  func(*policy.Request)
		want    string
	}{
		{"make", hook, "allow false"},
		{"rm x", hook, "deny false"},
		{"git push", hook, "ask true"},
		{"touch hooks/check.sh", hook, "ask true"},
		{"cat /etc/hosts", hook, "deny false"},
		{"make", func(r *policy.Request) { r.HookAllowed, r.Mode = true, tool.ModePlan }, "deny false"},
		{"make", sandboxed, "allow false"},
		{"docker ps", sandboxed, "ask false"},
		{"ls", func(r *policy.Request) { r.Input = json.RawMessage(`{"run_in_background":true}`) }, "deny false"},
		{"cat src/.env", func(r *policy.Request) { r.Root = f.vars.Replace("$OUT") }, "deny false"},
		{"make", with(effect.Consent), "ask true"},
		{"make", with(effect.Unsandbox), "ask true"},
		{"docker ps | head", with(effect.Unsandbox), "allow false"},
		{"docker ps; make", with(effect.Unsandbox), "ask true"},
		{"docker ps; cat ~/.ssh/id", func(r *policy.Request) { r.Grants = []string{"Bash"} }, "deny false"},
	} {
		req := f.request("Bash", c.command)
		c.change(&req)
		if d := f.compile(s).Decide(req); fmt.Sprint(d.Verdict, " ", d.Personal) != c.want {
			t.Errorf("%s: got %+v, want %s", c.command, d, c.want)
		}
	}
	s.Sandbox.AllowUnsandboxedCommands = false
	req := f.request("Bash", "make")
	with(effect.Unsandbox)(&req)
	if d := f.compile(s).Decide(req); d.Verdict != policy.Deny {
		t.Errorf("allowUnsandboxedCommands is false, yet %+v", d)
	}
}

func TestHides(t *testing.T) {
	f := newFixture(t)
	p := f.policy("deny websearch", "deny Bash(rm *)", "deny mcp__a", "deny b__c(d:e)", "deny mcp__long__name")
	short := &tool.Tool{Spec: tool.Spec{Name: "l_1f"}, Upstream: &tool.Upstream{Server: "long", Name: "name"}}
	for listed, want := range map[*tool.Tool]bool{
		{Spec: tool.Spec{Name: "WebSearch"}}: true, short: true,
		f.request("Bash", "").Tool: false, f.request("a__x", "").Tool: true, f.request("b__c", "").Tool: false,
	} {
		if p.Hides(listed) != want {
			t.Errorf("Hides(%s) is not %v", listed.Name, want)
		}
	}
	impostor := f.request("evil__Read", "{}")
	impostor.Tool.Name = "Read"
	if d := f.policy("allow Read").Decide(impostor); d.Verdict != policy.Ask {
		t.Errorf("an upstream took a built-in's rule: %+v", d)
	}
}

func TestCondition(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		rule, tool, argument string
		want                 bool
	}{
		{"Bash(git *)", "Bash", "ls && git status", true},
		{"Bash(git *)", "Bash", "ls", false},
		{"Bash(git *)", "Bash", "echo 'open", true},
		{"Edit(*.go)", "Write", "src/a.go", true},
		{"Edit(*.go)", "Read", "src/a.go", false},
		{"Edit(*.go)", "Bash", "touch a.go", false},
		{"mcp__a", "a__b", "{}", true},
	} {
		condition, err := policy.ParseCondition(c.rule, f.places)
		must(t, err)
		if condition.Matches(f.request(c.tool, c.argument)) != c.want {
			t.Errorf("%+v does not hold", c)
		}
	}
}

func FuzzRule(f *testing.F) {
	for _, rule := range []string{"Bash(a * | b > 'c\\*')", "Bash(A=1 rm -rf:*)", "Read(!**/[a-z]{b,c})", "Edit(~/../a)", "WebFetch(domain:*.ü.com)", "mcp__a__*(b:c*)", "Skill(a *)"} {
		f.Add(rule, "rm -f 'a b' > c")
	}
	fix := newFixture(f)
	f.Fuzz(func(t *testing.T, rule, script string) {
		fix := &fixture{t, fix.places, fix.vars}
		both, err := policy.Compile(fix.settings("deny "+rule, "allow "+rule), fix.places)
		allowing, plain := fix.policy("allow "+rule), fix.policy()
		for _, req := range []policy.Request{fix.request("Bash", script), fix.request("Write", "src/a.go"), fix.request("a__b", `{"b":"c"}`)} {
			allowing.Decide(req)
			without := plain.Decide(req).Verdict
			if err == nil && without != policy.Allow && both.Decide(req).Verdict == policy.Allow {
				t.Errorf("as an allow rule, %q matches what it does not match as a deny rule", rule)
			}
			req.Grants = plain.Suggest(req)
			if req.Grants != nil && plain.Decide(req).Verdict != policy.Allow {
				t.Errorf("the suggested %q do not allow the call", req.Grants)
			}
		}
	})
}
