package hooks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/tool"
)

// pipeGrace is how long output is still read after a hook exits, if a child of its holds the pipe.
const pipeGrace = 200 * time.Millisecond

func (h *Hook) execute(ctx context.Context, occasion *Occasion, input json.RawMessage) (reply, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := output{stop: stop}, output{stop: stop}
	status, ending, err := run(ctx, h.argv(occasion.Env), occasion, append(slices.Clip(input), '\n'), &stdout, &stderr)
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	if err != nil {
		return reply{}, err
	}
	switch complaint := strings.TrimSpace(string(stderr.data)); {
	case status == 0:
		return reply{stdout: stdout.data}, nil
	case status == 2:
		return reply{stdout: stdout.data, objection: complaint, blocks: true}, nil
	case status < 0 || status >= 126 || h.MissingScript(occasion.Dir, occasion.Env) != "":
		return reply{}, fmt.Errorf("it could not run (%v): %s", ending, clip(complaint))
	case h.OnFailure == "block":
		return reply{}, fmt.Errorf("%v: %s", ending, clip(complaint))
	default:
		return reply{stdout: stdout.data, objection: fmt.Sprintf("The %s hook %q ended with %v: %s", h.Event, h.Name(), ending, complaint)}, nil
	}
}

// run returns a command's exit status, and the same in words.
func run(ctx context.Context, argv []string, occasion *Occasion, input []byte, stdout, stderr io.Writer) (status int, ending string, err error) {
	if occasion.Profile != nil {
		status, err = sandbox.Run(ctx, occasion.Profile, sandbox.Command{Argv: argv, Env: occasion.Env, Dir: occasion.Dir}, input, stdout, stderr)
		return status, fmt.Sprint("exit status ", status), err
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = occasion.Dir, occasion.Env, pipeGrace
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), stdout, stderr
	process, err := proc.Start(cmd)
	if err != nil {
		return 0, "", err
	}
	_ = process.Wait() // the exit status says it all
	return cmd.ProcessState.ExitCode(), cmd.ProcessState.String(), nil
}

func (h *Hook) argv(env tool.Env) []string {
	switch {
	case h.Args != nil:
		argv := append([]string{h.Command}, h.Args...)
		for i, word := range argv {
			argv[i] = strings.ReplaceAll(word, "${CLAUDE_PROJECT_DIR}", env.Get("CLAUDE_PROJECT_DIR"))
		}
		return argv
	case h.Shell == "powershell":
		return []string{"pwsh", "-NoProfile", "-NonInteractive", "-Command", h.Command}
	case h.Shell == "bash":
		return []string{"bash", "-c", quoteProjectDir(h.Command)}
	default:
		return []string{"sh", "-c", quoteProjectDir(h.Command)}
	}
}

// quoteProjectDir quotes each bare $CLAUDE_PROJECT_DIR, so that a project's path may hold spaces.
func quoteProjectDir(script string) string {
	var bare []*syntax.ParamExp
	for _, word := range commandWords(script) {
		for _, part := range word.Parts {
			if variable, ok := part.(*syntax.ParamExp); ok && variable.Param != nil && variable.Param.Value == "CLAUDE_PROJECT_DIR" && variable.Exp == nil {
				bare = append(bare, variable)
			}
		}
	}
	slices.SortFunc(bare, func(a, b *syntax.ParamExp) int { return int(b.Pos().Offset()) - int(a.Pos().Offset()) })
	for _, variable := range bare {
		start, end := variable.Pos().Offset(), variable.End().Offset()
		script = script[:start] + `"` + script[start:end] + `"` + script[end:]
	}
	return script
}

// commandWords returns the words of every simple command in script.
func commandWords(script string) (words []*syntax.Word) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok {
			words = append(words, call.Args...)
		}
		return true
	})
	return words
}

// Words returns the words of a shell command with their variables filled in, as far as that runs nothing.
func Words(script string, env tool.Env) (words []string) {
	settings := &expand.Config{Env: expand.ListEnviron(env...)}
	for _, word := range commandWords(script) {
		hasProcess := slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool { _, ok := part.(*syntax.ProcSubst); return ok })
		if hasProcess {
			continue
		}
		if text, err := expand.Literal(settings, word); err == nil && text != "" {
			words = append(words, text)
		}
	}
	return words
}

// Words returns the words of a command hook, among which are the files that it names.
func (h *Hook) Words(env tool.Env) []string {
	if h.Args != nil {
		return h.argv(env)
	}
	return Words(h.Command, env)
}

// MissingScript returns the program or script that the hook starts, if it is not there.
// Interpreters report a missing script with the same status as a script's own complaint.
func (h *Hook) MissingScript(dir string, env tool.Env) string {
	for i, word := range h.Words(env) {
		isScript := slices.Contains([]string{".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".ps1"}, filepath.Ext(word))
		if i > 3 || strings.ContainsAny(word, "*?[|\n") || !isScript && (i > 0 || !strings.Contains(word, "/")) {
			continue
		}
		path, err := fspath.Resolve(dir, env.Get("HOME"), word)
		if err != nil {
			continue
		}
		if _, err := os.Stat(path.Real); errors.Is(err, os.ErrNotExist) {
			if _, err := exec.LookPath(word); err != nil {
				return word
			}
		}
	}
	return ""
}

// CannotStart says why the program of a command hook would not start, as far as that shows without running it.
func (h *Hook) CannotStart(dir string, env tool.Env) error {
	words := h.Words(env)
	if len(words) == 0 || h.Shell == "powershell" || strings.ContainsAny(h.Command, ";|&(`\n") || slices.Contains(strings.Fields(". : cd exec exit export set source"), words[0]) {
		return nil
	}
	program := words[0]
	if path, err := fspath.Resolve(dir, env.Get("HOME"), program); err == nil && strings.Contains(program, "/") {
		program = path.Given
	}
	_, err := exec.LookPath(program)
	return err
}
