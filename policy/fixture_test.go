package policy_test

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// fixture is a workspace, a folder outside it, a home and a state folder.
type fixture struct {
	testing.TB
	places policy.Places
	vars   *strings.Replacer
}

// builtins stand for the catalog's tools, as rules see them.
var builtins = func() (tools []*tool.Tool) {
	for _, spec := range []tool.Spec{
		{Name: "Read", Aliases: []string{"FileRead"}, Rules: tool.ReadRules},
		{Name: "Glob", Aliases: []string{"Find"}, Rules: tool.ReadRules},
		{Name: "Grep", Rules: tool.ReadRules},
		{Name: "Edit", Aliases: []string{"FileEdit", "MultiEdit"}, Rules: tool.EditRules},
		{Name: "Write", Aliases: []string{"FileWrite"}, Rules: tool.EditRules},
		{Name: "NotebookEdit", Rules: tool.EditRules},
		{Name: "Bash", Rules: tool.BashRules},
		{Name: "Monitor", Rules: tool.BashRules},
		{Name: "PowerShell", Rules: tool.PowerShellRules},
		{Name: "WebFetch", Rules: tool.WebFetchRules},
		{Name: "WebSearch"},
		{Name: "Agent", Aliases: []string{"Task"}, Rules: tool.AgentRules},
		{Name: "Skill", Rules: tool.SkillRules},
	} {
		tools = append(tools, &tool.Tool{Spec: spec})
	}
	return tools
}()

// wholeSandbox is what Linux with user namespaces enforces.
var wholeSandbox = confine.Enforcement{Writes: true, Masks: true}

// watchedSandbox has a supervisor too.
var watchedSandbox = confine.Enforcement{Writes: true, Masks: true, Watches: true}

func newFixture(t testing.TB) *fixture {
	if runtime.GOOS == "windows" {
		t.Skip("the cases use Unix paths")
	}
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, name := range strings.Fields(`ws/src/main.go ws/README.md ws/package.json ws/.env ws/secrets/key.pem ws/hooks/check.sh
		ws/vendor/lib/.git/config out/notes.txt home/.ssh/id home/state/token home/state/output/1.txt bin/gate`) {
		must(t, os.MkdirAll(filepath.Join(top, filepath.Dir(name)), 0o755))
		must(t, os.WriteFile(filepath.Join(top, name), nil, 0o644))
	}
	ws, home := top+"/ws", top+"/home"
	must(t, os.Symlink(".env", ws+"/link-to-env"))
	must(t, os.Symlink(top+"/out", ws+"/link-out"))
	must(t, os.Symlink(top+"/bin/gate", ws+"/vendor/tg"))
	return &fixture{
		TB:   t,
		vars: strings.NewReplacer("$WS", ws, "$OUT", top+"/out", "$STATE", home+"/state", "$BIN", top+"/bin/gate"),
		places: policy.Places{
			Workspace: ws, Home: home, StateDir: home + "/state", OutputDir: home + "/state/output", ConfigDir: home + "/.config/toolgate",
			Builtins: policy.NewBuiltins(builtins),
			Binary:   top + "/bin/gate", Guarded: []string{ws + "/.toolgate/settings.json", ws + "/.claude/settings.json", ws + "/hooks/check.sh"},
		},
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// settings reads lines such as "deny Bash(rm *)" and "mode plan".
func (f *fixture) settings(lines ...string) *config.Settings {
	s := config.Defaults()
	for i, line := range lines {
		key, text, _ := strings.Cut(f.vars.Replace(line), " ")
		rule := config.Rule{Text: text, Source: "settings.json", Line: i + 1}
		switch key {
		case "allow":
			s.Permissions.Allow = append(s.Permissions.Allow, rule)
		case "ask":
			s.Permissions.Ask = append(s.Permissions.Ask, rule)
		case "deny":
			s.Permissions.Deny = append(s.Permissions.Deny, rule)
		case "mode":
			s.Permissions.DefaultMode = text
		case "dir":
			s.Permissions.AdditionalDirectories = append(s.Permissions.AdditionalDirectories, text)
		case "exclude":
			s.Sandbox.ExcludedCommands = append(s.Sandbox.ExcludedCommands, text)
		default:
			f.Fatalf("unknown setting %q", line)
		}
	}
	return &s
}

func (f *fixture) compile(s *config.Settings) *policy.Policy {
	p, err := policy.Compile(s, f.places)
	must(f, err)
	return p
}

func (f *fixture) policy(lines ...string) *policy.Policy { return f.compile(f.settings(lines...)) }

// request builds a call from its main argument: a command, a path, a URL, a name, or an upstream's input.
func (f *fixture) request(name, argument string) policy.Request {
	argument = f.vars.Replace(argument)
	ws := f.places.Workspace
	req := policy.Request{Tool: &tool.Tool{Spec: tool.Spec{Name: name}}, Input: json.RawMessage("{}"), Root: ws, Dir: ws}
	for _, builtin := range builtins {
		if builtin.Name == name {
			req.Tool.Spec = builtin.Spec
		}
	}
	switch name {
	case "Bash", "Monitor":
		req.Effects = cmdline.Analyze(argument, ws, tool.Env{"HOME=" + f.places.Home, "PATH=/usr/bin", "EDITOR=vi"}, nil)
	case "PowerShell":
		req.Effects = []effect.Effect{{Kind: effect.Run, Command: &effect.Command{Argv: strings.Fields(argument), FoldCase: true}}}
	case "Read", "Grep", "Glob", "Edit", "Write", "NotebookEdit":
		path, err := fspath.Resolve(ws, f.places.Home, argument)
		must(f, err)
		req.Effects = []effect.Effect{effect.Reads(path)}
		if name == "Write" || strings.HasSuffix(name, "Edit") {
			req.Effects[0].Kind = effect.Write
		}
	case "WebFetch":
		address, err := url.Parse(argument)
		must(f, err)
		req.Effects = []effect.Effect{{Kind: effect.Reach, Name: strings.TrimSuffix(strings.ToLower(address.Hostname()), ".")}}
	case "Agent":
		req.Effects = []effect.Effect{{Kind: effect.StartAgent, Name: argument}}
	case "Skill":
		req.Effects = []effect.Effect{{Kind: effect.Use, Name: argument}}
	default:
		server, own, _ := strings.Cut(name, "__")
		req.Tool.Upstream = &tool.Upstream{Server: server, Name: own, Local: server == "local"}
		req.Tool.ReadOnly = strings.HasPrefix(own, "get")
		req.Input, req.Effects = json.RawMessage(argument), []effect.Effect{{Kind: effect.Use}}
	}
	return req
}
