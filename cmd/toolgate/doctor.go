package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/app"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/clients"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/upstream"
)

// severity is how much a finding matters. Only a fault makes doctor exit non-zero.
type severity string

const (
	levelOK   severity = "ok"
	levelWarn severity = "warn"
	levelFail severity = "fail"
)

type finding struct {
	Severity severity `json:"level"`
	Topic    string   `json:"topic"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix,omitempty"`
}

// report is what doctor has found so far.
type report []finding

func (r *report) add(level severity, topic, message, fix string) {
	*r = append(*r, finding{level, topic, message, fix})
}

// addOKUnlessFound says that all is well with a topic, unless something has been found.
func (r *report) addOKUnlessFound(topic, message string) {
	if !slices.ContainsFunc(*r, func(f finding) bool { return f.Topic == topic }) {
		r.add(levelOK, topic, message, "")
	}
}

func doctorCommand(o *options) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor [CLIENT]",
		Short: "Check the settings, trust, hooks, servers and sandbox",
		Long: "Check the settings, trust, hooks, servers and sandbox, and say how to fix each finding. The exit status is 1 only for a fault.\n" +
			"With CLIENT, check what init wrote, and then the rest with the flags and environment that the client gives toolgate.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeClient,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return o.diagnose(cmd.Context()).print(asJSON)
			}
			client, err := clients.Named(args[0])
			if err != nil {
				return err
			}
			return o.diagnoseClient(cmd.Context(), client).print(asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return o.addSettingsFlags(cmd)
}

// print prints the report, and returns the exit status 1 if it holds a fault.
func (r report) print(asJSON bool) error {
	if asJSON {
		if err := printJSON(r); err != nil {
			return err
		}
	} else {
		printText(os.Stdout, r.String())
	}
	if slices.ContainsFunc(r, func(f finding) bool { return f.Severity == levelFail }) {
		return exitStatus(1)
	}
	return nil
}

func (r report) String() string {
	var text strings.Builder
	for _, f := range r {
		fmt.Fprintf(&text, "%-4s  %-9s  %s\n", f.Severity, f.Topic, f.Message)
		if f.Fix != "" {
			fmt.Fprintf(&text, "%17sfix: %s\n", "", f.Fix)
		}
	}
	return text.String()
}

func (o *options) diagnose(ctx context.Context) (r report) {
	a, err := o.open(app.Listing)
	if err != nil {
		r.add(levelFail, "settings", err.Error(), "correct it; toolgate does not start until then")
		return r
	}
	defer a.Close()
	diagnoseSettings(a, &r)
	if !o.flags.TrustProject {
		diagnoseTrust(a, &r)
	}
	diagnoseHooks(a, &r)
	diagnoseServers(ctx, a, &r)
	diagnoseWatches(a.Places().Workspace, &r)
	diagnoseSandbox(a, &r)
	return r
}

func diagnoseSettings(a *app.App, r *report) {
	rules := a.Owner.Rules()
	if a.Places().Workspace == "" {
		r.add(levelWarn, "workspace", "this folder is no project, so the file and shell tools need the client's root", "start toolgate in a project, or with -C DIR")
	}
	r.addOKUnlessFound("workspace", a.Places().Workspace)
	if err := a.Audit.Ready(); err != nil {
		r.add(levelFail, "state", err.Error(), "name a writable folder with --state-dir")
	}
	r.addOKUnlessFound("state", a.Places().StateDir)
	for _, warning := range slices.Concat(rules.Config.Warnings, rules.Policy.Warnings()) {
		r.add(levelWarn, "settings", warning, "edit the file named")
	}
	for _, ignored := range rules.Config.Ignored {
		r.add(levelWarn, "settings", ignored, "move it there, or remove it")
	}
	p := rules.Config.Permissions
	r.addOKUnlessFound("settings", fmt.Sprintf("mode %s; %d allow, %d ask and %d deny rules", p.DefaultMode, len(p.Allow), len(p.Ask), len(p.Deny)))
}

func diagnoseTrust(a *app.App, r *report) {
	if a.Places().Workspace == "" {
		return
	}
	pending, err := findPendingTrust(a.Places())
	if err != nil {
		r.add(levelFail, "trust", err.Error(), "correct or delete that file")
	}
	for _, entry := range pending.Waiting {
		r.add(levelWarn, "trust", "not applied: "+clipCell(entry.String()), "read it, then run `toolgate trust`")
	}
	for _, entry := range pending.Removed {
		r.add(levelWarn, "trust", "removed, but kept by a running server: "+clipCell(entry.String()), "run `toolgate trust`")
	}
	r.addOKUnlessFound("trust", "nothing waits")
}

func diagnoseHooks(a *app.App, r *report) {
	rules := a.Owner.Rules()
	for _, warning := range rules.Hooks.Warnings() {
		r.add(levelWarn, "hooks", warning, "edit the file named")
	}
	all := rules.Hooks.All()
	for _, hook := range all {
		about := fmt.Sprintf("the %s hook %q in %s", hook.Event, clipCell(hook.Name()), hook.Source)
		if missing := hook.MissingScript(a.Places().Workspace, rules.Config.ChildEnv); missing != "" {
			r.add(levelFail, "hooks", about+" cannot run: "+missing+" does not exist", "correct the path, or remove the hook")
		} else if problem := hook.CannotStart(a.Places().Workspace, rules.Config.ChildEnv); problem != nil {
			r.add(levelFail, "hooks", about+" cannot run: "+problem.Error(), "install the program or make it executable, or remove the hook")
		}
		if name := firesTwice(a, hook); name != "" {
			fix := "anchor its matcher, as in ^" + name + "$, or move it to .toolgate/settings.json"
			if hook.Plugin != nil {
				fix = "to leave it to Claude Code, set " + hook.Plugin.ID + " to false in enabledPlugins of toolgate's own settings"
			}
			r.add(levelWarn, "hooks", about+" fires twice behind Claude Code, which matches it as mcp__toolgate__"+name, fix)
		}
	}
	r.addOKUnlessFound("hooks", fmt.Sprintf("%d in force", len(all)))
	for _, plugin := range rules.Config.Plugins {
		r.add(levelOK, "plugins", plugin.ID+" has hooks, in "+plugin.Root, "")
	}
	for _, id := range rules.Config.MissingPlugins {
		r.add(levelWarn, "plugins", id+" is enabled but not installed, so none of its hooks run", "run `claude plugin install "+id+"`")
	}
}

// firesTwice returns a tool for which a hook that both programs read would run in each.
func firesTwice(a *app.App, hook *hooks.Hook) string {
	if !hook.Shared || !hooks.IsToolEvent(hook.Event) || hook.If != "" {
		return ""
	}
	var names []string
	for _, builtin := range a.Builtins() {
		names = append(names, builtin.Name)
	}
	for _, server := range a.Config().Servers {
		names = append(names, server.Name+"__tool")
	}
	for _, name := range names {
		isUpstreams := strings.Contains(name, "__")
		firesHere := hook.Matches(name) || (isUpstreams && hook.Matches("mcp__"+name))
		if firesHere && hook.Matches("mcp__toolgate__"+name) {
			return name
		}
	}
	return ""
}

func diagnoseServers(ctx context.Context, a *app.App, r *report) {
	for _, server := range a.Config().Servers {
		if server.State == config.ServerBlocked {
			r.add(levelWarn, "servers", server.Name+" is not started: "+server.Problem, "change that list, or remove the server from "+server.Source)
		}
	}
	statuses, _ := a.Owner.Servers.Statuses(ctx, true) // it fails only when asked for one server by name
	for _, s := range statuses {
		switch s.Health {
		case upstream.Connected:
			r.add(levelOK, "servers", fmt.Sprintf("%s: %d tools", s.Name, len(s.Tools)), "")
		case upstream.NeedsLogin:
			r.add(levelFail, "servers", s.Name+" wants a login", "run `toolgate mcp login "+s.Name+"`")
		case upstream.Untrusted, upstream.Disabled:
		default:
			r.add(levelFail, "servers", s.Name+": "+s.Error, "correct its entry in "+s.Source+"; `toolgate mcp get "+s.Name+"` shows more")
		}
		if len(s.Changed) > 0 {
			r.add(levelWarn, "servers", s.Name+" has changed "+strings.Join(s.Changed, ", ")+", which will ask", "run `toolgate mcp accept "+s.Name+"`")
		}
	}
}

func diagnoseSandbox(a *app.App, r *report) {
	if runtime.GOOS == "windows" {
		r.add(levelWarn, "shell", "there are no shell tools on Windows", "run toolgate in WSL")
	} else if _, err := exec.LookPath("bash"); err != nil {
		r.add(levelFail, "shell", "bash is not on PATH", "install bash, or leave the shell out with --tools")
	}
	profile := a.Owner.Rules().Policy.Profile()
	credentials := a.Config().Sandbox.Credentials
	if len(credentials.Files)+len(credentials.EnvVars) > 0 {
		r.diagnoseCredentials(credentials, profile.Enabled)
	}
	level := sandbox.Level()
	switch {
	case !profile.Enabled:
		r.add(levelWarn, "sandbox", "it is switched off, so only the rules bind commands", "remove --no-sandbox or sandbox.enabled")
	case level.Why != "":
		severity := levelWarn
		if sandbox.Shortfall(profile) != nil {
			severity = levelFail
		}
		r.add(severity, "sandbox", fmt.Sprintf("level %s: %s", level.Kind, cmp.Or(sandbox.Caveat(profile), level.Why)), sandbox.Remedy())
	default:
		r.add(levelOK, "sandbox", "level "+string(level.Kind), "")
	}
	r.diagnoseMode(a)
	if caveat := level.WatchCaveat(); caveat != "" {
		r.add(levelWarn, "undo", caveat, "commit before you let scripts run; docs/undo.md says what is kept")
	} else {
		r.add(levelOK, "undo", "commands are watched, and what they change is kept", "")
	}
	if !profile.Enabled || a.Places().Workspace == "" {
		return
	}
	launcher := sandbox.New()
	defer launcher.Close()
	committed, _ := launcher.Committed(profile, a.Config().ChildEnv) // with no git, nothing is committed
	for _, path := range committed {
		r.add(levelWarn, "sandbox", path+" is denied, but git has committed it, so a command can still read it", "take it out of git with `git rm --cached`, and change the secrets that it held")
	}
}

func (r *report) diagnoseCredentials(credentials config.Credentials, sandboxEnabled bool) {
	switch {
	case !sandboxEnabled:
		r.add(levelWarn, "sandbox", "sandbox.credentials withholds nothing while the sandbox is off", "switch the sandbox on")
	case len(credentials.Files) > 0 && sandbox.Level().Kind == sandbox.None:
		r.add(levelWarn, "sandbox", "sandbox.credentials hides no file, as this machine offers no sandbox", "add a Read deny rule for each file")
	default:
		r.add(levelOK, "sandbox", fmt.Sprintf("credentials: %d files and %d variables are withheld from commands", len(credentials.Files), len(credentials.EnvVars)), "")
	}
}
