package relay

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
)

// helperTimeout leaves a person the time to unlock a keyring.
const helperTimeout = 2 * time.Minute

// host starts programs outside the sandbox. None comes from a folder that a command can write.
type host struct {
	env tool.Env
	// dir is for their files. No command can change it.
	dir string
	// isWritable reports whether a command can change what is at a path.
	isWritable func(path string) bool
}

func newHost(profile *confine.Profile, env tool.Env, dir string) host {
	writable := slices.Concat(profile.Workdirs, profile.Writable)
	isWritable := func(path string) bool {
		return slices.ContainsFunc(writable, func(place string) bool { return fspath.Within(place, path) }) || profile.TempClaims.MayChange(path)
	}
	isUnsafe := func(dir string) bool {
		target, err := filepath.EvalSymlinks(dir)
		return err != nil || !filepath.IsAbs(dir) || isWritable(dir) || isWritable(target)
	}
	safe := slices.DeleteFunc(filepath.SplitList(env.Get("PATH")), isUnsafe)
	return host{dir: dir, isWritable: isWritable, env: env.With("PATH="+strings.Join(safe, string(filepath.ListSeparator)), "GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never")}
}

// find returns a program's path, or "".
func (h host) find(name string) string {
	path, _ := h.env.LookPath(name)
	return path
}

// command prepares a program, to run in the root folder.
func (h host) command(name string, args ...string) *exec.Cmd {
	return &exec.Cmd{Path: h.find(name), Args: append([]string{name}, args...), Env: h.env, Dir: string(filepath.Separator), WaitDelay: time.Second}
}

// run returns once the program has exited, or has been killed with all that it started because ctx ended.
func run(ctx context.Context, cmd *exec.Cmd) error {
	if cmd.Path == "" {
		return fmt.Errorf("%s is not on PATH outside the sandbox", cmd.Args[0])
	}
	process, err := proc.Start(cmd)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, process.Kill)()
	return process.Wait()
}

// output returns what a program prints, or "" if it fails.
func (h host) output(ctx context.Context, input, name string, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	var printed bytes.Buffer
	cmd := h.command(name, args...)
	cmd.Stdin, cmd.Stdout = strings.NewReader(input), &printed
	if run(ctx, cmd) != nil {
		return ""
	}
	return strings.TrimSuffix(printed.String(), "\n")
}
