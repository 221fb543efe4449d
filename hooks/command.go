package hooks

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
)

// pipeGrace is how long output is still read after a hook exits, if a child of its holds the pipe.
const pipeGrace = 200 * time.Millisecond

func (h *Hook) execute(ctx context.Context, trigger *Trigger, input json.RawMessage) (reply, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := output{stop: stop}, output{stop: stop}
	if h.Plugin != nil {
		_ = os.MkdirAll(h.Plugin.Data, 0o700) // a hook that needs the folder reports its absence
	}
	env := h.environ(trigger.Env)
	command := sandbox.Command{Argv: h.argv(env), Env: env, Dir: trigger.Dir}
	status, exitText, err := run(ctx, command, trigger.Profile, append(slices.Clip(input), '\n'), &stdout, &stderr)
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	if err != nil {
		return reply{}, err
	}
	errorText := strings.TrimSpace(string(stderr.data))
	neverRan := status < 0 || status >= 126 // killed, or the shell could not start it
	switch {
	case status == 0:
		return reply{stdout: stdout.data}, nil
	case status == 2:
		return reply{stdout: stdout.data, message: errorText, blocks: true}, nil
	case neverRan || h.MissingScript(trigger.Dir, trigger.Env) != "":
		return reply{}, fmt.Errorf("it could not run (%v): %s", exitText, clip(errorText))
	case h.OnFailure == "block":
		return reply{}, fmt.Errorf("%v: %s", exitText, clip(errorText))
	default:
		return reply{stdout: stdout.data, message: fmt.Sprintf("The %s hook %q ended with %v: %s", h.Event, h.Name(), exitText, errorText)}, nil
	}
}

// run returns a command's exit status, and the same in words. With no profile, the command is not sandboxed.
func run(ctx context.Context, command sandbox.Command, profile *confine.Profile, input []byte, stdout, stderr io.Writer) (status int, exitText string, err error) {
	if profile != nil {
		status, err = sandbox.Run(ctx, profile, command, input, stdout, stderr)
		return status, fmt.Sprint("exit status ", status), err
	}
	cmd := exec.CommandContext(ctx, command.Argv[0], command.Argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = command.Dir, command.Env, pipeGrace
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), stdout, stderr
	process, err := proc.Start(cmd)
	if err != nil {
		return 0, "", err
	}
	_ = process.Wait() // the exit status says it all
	return cmd.ProcessState.ExitCode(), cmd.ProcessState.String(), nil
}

// environ adds the variables of the hook's plugin, if it has one.
func (h *Hook) environ(env tool.Env) tool.Env {
	if h.Plugin == nil {
		return env
	}
	pairs := []string{"CLAUDE_PLUGIN_ROOT=" + h.Plugin.Root, "CLAUDE_PLUGIN_DATA=" + h.Plugin.Data}
	for name, value := range h.Plugin.Options {
		pairs = append(pairs, "CLAUDE_PLUGIN_OPTION_"+strings.ToUpper(name)+"="+value)
	}
	return env.With(pairs...)
}

func (h *Hook) argv(env tool.Env) []string {
	switch {
	case h.Args != nil:
		placeholders := h.placeholders(env)
		argv := append([]string{h.Command}, h.Args...)
		for i, word := range argv {
			argv[i] = placeholders.Replace(word)
		}
		return argv
	case h.Shell == "powershell":
		script := h.Command
		for _, name := range pathVariables {
			script = strings.ReplaceAll(script, "${"+name+"}", "${env:"+name+"}")
		}
		return []string{"pwsh", "-NoProfile", "-NonInteractive", "-Command", script}
	case h.Shell == "bash":
		return []string{"bash", "-c", quotePathVariables(h.Command)}
	default:
		return []string{"sh", "-c", quotePathVariables(h.Command)}
	}
}

// placeholders fills in the words of a hook that runs with no shell.
func (h *Hook) placeholders(env tool.Env) *strings.Replacer {
	var pairs []string
	for _, name := range pathVariables {
		pairs = append(pairs, "${"+name+"}", env.Get(name))
	}
	if h.Plugin != nil {
		for name, value := range h.Plugin.Options {
			pairs = append(pairs, "${user_config."+name+"}", value)
		}
	}
	return strings.NewReplacer(pairs...)
}
