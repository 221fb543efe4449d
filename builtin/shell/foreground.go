package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/sandbox/relay"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	progressInterval = 100 * time.Millisecond
	maxProgress      = 2000
)

var errPlaceholder = errors.New("the command did not run: it holds the placeholder of a secret, which a program would take as it stands. " +
	"Programs read the real files and variables, and Edit and Write keep a file's secrets")

// commandResponse is the tool_response that hooks receive.
type commandResponse struct {
	Stdout         string `json:"stdout"`
	Stderr         string `json:"stderr"`
	Interrupted    bool   `json:"interrupted"`
	IsImage        bool   `json:"isImage"`
	TaskID         string `json:"backgroundTaskId,omitempty"`
	TimedOutAfter  int64  `json:"timedOutAfterMs,omitempty"`
	Interpretation string `json:"returnCodeInterpretation,omitempty"`
	SavedPath      string `json:"persistedOutputPath,omitempty"`
	SavedSize      int64  `json:"persistedOutputSize,omitempty"`
}

// start starts the command, and returns what the model should know about where it runs.
func (c *command) start(ctx context.Context, out *capture) (run *running, notes []string, err error) {
	if c.call.Secrets != nil && c.call.Secrets.HasPlaceholder(c.Command) {
		return nil, nil, errPlaceholder
	}
	profile := c.call.Guard.Profile()
	started := sandbox.Command{Argv: c.interpreter.argv, Env: c.env, Dir: c.dir}
	c.watch, err = c.beginWatch(ctx)
	if err != nil {
		return nil, nil, err
	}
	started.Caller = &relay.Caller{Guard: c.call.Guard, Seek: func(e effect.Effect, what string) error { return c.seek(ctx, e, what) }}
	if c.watch != nil && c.watch.supervisor != nil {
		started.Supervisor, started.Caller.Seek = c.watch.supervisor, c.watch.supervisor.Seek
	}
	c.learnLoginSecrets()
	run, err = start(c.session.launcher, profile, started, c.script(), c.withConsole(out), c.call.Secrets)
	if err != nil {
		c.watch.abandon()
		return nil, nil, err
	}
	c.call.Conversation.SetTemp(c.session.launcher.Temp())
	c.call.Conversation.SetCacheLayers(c.session.launcher.CacheLayers())
	if c.lostDir != "" {
		c.call.Conversation.SetDir(c.dir)
		notes = append(notes, fmt.Sprintf("%s no longer exists, so the command ran in %s.", c.lostDir, c.dir))
	}
	for _, caveat := range []string{sandbox.Caveat(profile), sandbox.Level().WatchCaveat(), c.session.login().caveat} {
		if _, wasSaid := c.session.caveats.LoadOrStore(caveat, true); !wasSaid {
			notes = append(notes, caveat)
		}
	}
	return run, notes, nil
}

func (c *command) runInForeground(ctx context.Context) (*tool.Result, error) {
	out := newCapture(c.call.Conversation, c.shell.inlineLimit(c.call.Env))
	run, notes, err := c.start(ctx, out)
	if err != nil {
		return nil, err
	}
	stopProgress := streamProgress(out, 0, c.call.Progress)
	end := run.wait(ctx, c.timeout())
	stopProgress()
	out.close()
	changeNotes := c.watch.finish()
	if run.supervisor != nil && run.supervisor.IsStopped() {
		end.killed = errRefused
	}

	response := commandResponse{Stdout: strings.TrimRight(out.take(), "\n"), Interrupted: end.killed != nil}
	response.SavedPath, response.SavedSize = out.savedAs()
	var status string
	switch {
	case errors.Is(end.killed, errTimedOut):
		response.TimedOutAfter = end.timeout.Milliseconds()
		status = end.status() + ". Raise timeout, or use run_in_background."
	case end.killed != nil || end.code != 0:
		status = end.status()
		if end.killed == nil && end.code == 1 {
			response.Interpretation = meaningOfOne(c.effects, response.Stdout)
		}
	}
	failed := status != "" && response.Interpretation == ""
	if response.Interpretation != "" {
		status += " (" + response.Interpretation + ")"
	}
	if end.killed == nil {
		notes = append(notes, c.carryDir(end.report))
	}
	notes = slices.Concat(notes, run.process.Notes(response.Stdout), c.withheldNotes(run.process.Withheld, response.Stdout), changeNotes)

	c.tellConsole(end, notes)
	result := tool.Text(withNotes(cmp.Or(joinLines(status, response.Stdout), "(no output)"), notes))
	result.IsError, result.Response = failed, tool.Respond(func() commandResponse { return response })
	return result, nil
}

// withheldNotes names the variables that the command has had to do without, if it or its output speaks of them.
func (c *command) withheldNotes(withheld []string, output string) []string {
	missed := slices.DeleteFunc(slices.Clone(withheld), func(name string) bool { return !strings.Contains(c.Command, name) && !strings.Contains(output, name) })
	if len(missed) == 0 {
		return nil
	}
	return []string{"Commands do not inherit " + strings.Join(missed, ", ") + ", as a secret. Unless sandbox.credentials lists it, a person can name it in the setting passEnv."}
}

// reportedDir returns the directory in which the interpreter says it ended, or "".
func reportedDir(report string) string {
	return strings.TrimSuffix(report[strings.LastIndexByte(report, 0)+1:], "\n")
}

// carryDir makes the directory in which the command ended that of the conversation, and says so.
func (c *command) carryDir(report string) (note string) {
	dir := reportedDir(report)
	if dir == "" || dir == c.dir || c.call.KeepsDir {
		return ""
	}
	conversation := c.call.Conversation
	// The command wrote the report, so it is resolved like any other input.
	path, err := c.call.PathFrom(c.dir, dir)
	inside := func(workdir string) bool { return fspath.Within(workdir, path.Real) }
	switch {
	case err != nil:
		return ""
	case isOn(c.call.Env, "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR"):
		return fmt.Sprintf("The current directory stays %s.", c.dir)
	case inside(conversation.Root()) || slices.ContainsFunc(c.call.Guard.Profile().Workdirs, inside):
		conversation.SetDir(path.Real)
		return fmt.Sprintf("The current directory is now %s.", path.Real)
	}
	conversation.SetDir(conversation.Root())
	return fmt.Sprintf("%s is outside the working directories, so the current directory is back at %s.", path.Real, conversation.Root())
}

// meaningOfOne explains an exit code of 1 that is an answer, not a failure. It
// speaks only where the code must be the last command's: alone, or ending a pipeline.
func meaningOfOne(effects []effect.Effect, output string) string {
	var commands []*effect.Command
	for _, e := range effects {
		switch {
		case e.Kind == effect.Unknown:
			return ""
		case e.Kind != effect.Run || len(e.Command.Argv) == 0:
		case e.Command.Argv[0] == "cd" && output == "": // with no output the cd worked, so the code is not its own
		case commands != nil && (e.Command.After == nil || e.Command.After.Op != "|"):
			return ""
		default:
			commands = append(commands, e.Command)
		}
	}
	// A failed redirect also gives 1.
	if commands == nil || strings.HasPrefix(output, "bash: ") {
		return ""
	}
	argv := commands[len(commands)-1].Argv
	if argv[0] == "git" && len(argv) > 1 {
		argv = argv[1:]
	}
	switch argv[0] {
	case "grep", "egrep", "fgrep", "rg":
		return "no matches"
	case "diff", "cmp":
		return "they differ"
	case "test", "[":
		return "the condition is false"
	case "find":
		return "some paths could not be searched"
	}
	return ""
}

// streamProgress sends output past the offset from as it comes, at a bounded rate, until stop is called.
func streamProgress(out *capture, from int64, progress func(string)) (stop func()) {
	if progress == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	var sender sync.WaitGroup
	sender.Go(func() {
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for {
			select {
			case <-stopped:
				return
			case <-ticker.C:
			}
			var text string
			text, from = out.since(from, maxProgress)
			if text != "" {
				progress(text)
			}
		}
	})
	return func() {
		close(stopped)
		sender.Wait()
	}
}

func joinLines(lines ...string) string {
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

// withNotes sets toolgate's own remarks apart from the command's output.
func withNotes(text string, notes []string) string {
	for _, note := range notes {
		if note != "" {
			text += "\n[" + note + "]"
		}
	}
	return text
}
