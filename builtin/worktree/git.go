package worktree

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/sandbox"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/internal/tool"
)

const (
	gitTimeout   = 10 * time.Minute
	stopGrace    = time.Second
	maxGitOutput = 16 << 20
)

// git runs git for an allowed call. It does so in the call's sandbox, because a repository's
// config can name programs, such as filters, and a sandboxed command may have written it.
type git struct {
	launcher *sandbox.Launcher
	call     *tool.Call
	dir      string
}

func (w *Worktrees) git(call *tool.Call, dir string) git {
	return git{w.options.Launcher(call.Conversation), call, dir}
}

// run returns git's output less the final newline.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	output, _, err := g.runWithWarnings(ctx, args...)
	return output, err
}

// status lists changed and new files. The sandbox has git ignore the files that it hides, by way of core.excludesFile, but they count too.
func (g git) status(ctx context.Context) (output, warnings string, err error) {
	return g.runWithWarnings(ctx, "-c", "core.excludesFile="+os.DevNull, "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none")
}

func (g git) runWithWarnings(ctx context.Context, args ...string) (output, warnings string, err error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	stdout, readStdout, err := capture()
	if err != nil {
		return "", "", err
	}
	stderr, readStderr, err := capture()
	if err != nil {
		readStdout()
		return "", "", err
	}
	// Nobody was asked about the repository's hooks, so they do not run even in the sandbox.
	argv := slices.Concat([]string{"git", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "--no-optional-locks"}, args)
	process, err := g.launcher.Start(g.call.Guard.Profile(), sandbox.Command{Argv: argv, Env: withoutRepository(g.call.Env), Dir: g.dir, Stdout: stdout, Stderr: stderr})
	if err == nil {
		select {
		case <-process.Done():
		case <-ctx.Done():
			process.Stop(stopGrace)
			err = ctx.Err()
		}
	}
	output = strings.TrimSuffix(readStdout(), "\n")
	warnings, _ = termtext.Clip(strings.TrimSpace(readStderr()), 2000)
	switch {
	case err != nil:
		return "", "", fmt.Errorf("running git: %w", err)
	case process.Wait() != 0:
		return "", "", fmt.Errorf("git failed: %s", warnings)
	}
	return output, warnings, nil
}

// capture returns a pipe to write to, and a function that closes it and returns what was written.
func capture() (*os.File, func() string, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	text := make(chan string, 1)
	go func() {
		defer r.Close()
		data, _ := io.ReadAll(io.LimitReader(r, maxGitOutput)) // past the limit the writer dies, which its exit code shows
		text <- string(data)
	}()
	return w, func() string {
		w.Close()
		_ = r.SetReadDeadline(time.Now().Add(stopGrace)) // a filter may have left a process holding the pipe
		return <-text
	}, nil
}

// withoutRepository drops the variables that would tie git to one checkout, whatever its directory.
func withoutRepository(env tool.Env) tool.Env {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE" || name == "GIT_COMMON_DIR"
	})
}
