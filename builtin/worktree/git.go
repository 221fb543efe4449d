package worktree

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/tool"
)

const (
	gitTimeout   = 10 * time.Minute
	maxGitOutput = 64 << 20
	maxWarnings  = 2000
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

// status lists changed and new files as "XY name". The sandbox has git ignore the files that it hides, by way of core.excludesFile, but they count too.
func (g git) status(ctx context.Context, more ...string) (entries []string, warnings string, err error) {
	args := []string{"-c", "core.excludesFile=" + os.DevNull, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=none"}
	output, warnings, err := g.runWithWarnings(ctx, append(args, more...)...)
	return strings.FieldsFunc(output, func(c rune) bool { return c == 0 }), warnings, err
}

func (g git) runWithWarnings(ctx context.Context, args ...string) (output, warnings string, err error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	// Nobody was asked about the repository's hooks, so they do not run even in the sandbox.
	argv := slices.Concat([]string{"git", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "--no-optional-locks"}, args)
	stdout, stderr := proc.Buffer{Limit: maxGitOutput}, proc.Buffer{Limit: 2 * maxWarnings}
	code, err := g.launcher.Run(ctx, g.call.Guard.Profile(), sandbox.Command{Argv: argv, Env: withoutRepository(g.call.Env), Dir: g.dir}, &stdout, &stderr)
	warnings, _ = termtext.Clip(strings.TrimSpace(string(stderr.Data)), maxWarnings)
	switch {
	case err != nil:
		return "", "", fmt.Errorf("running git: %w", err)
	case code != 0:
		return "", "", fmt.Errorf("git failed: %s", warnings)
	case len(stdout.Data) == maxGitOutput:
		return "", "", fmt.Errorf("git printed more than %d MiB", maxGitOutput>>20)
	}
	return strings.TrimSuffix(string(stdout.Data), "\n"), warnings, nil
}

// withoutRepository drops the variables that would tie git to one checkout, whatever its directory.
func withoutRepository(env tool.Env) tool.Env {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE" || name == "GIT_COMMON_DIR"
	})
}
