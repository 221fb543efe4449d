package shell

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool/effect"
)

// This file lists a push's commits for a person who is asked before the command starts. A push that asks as it runs is described by the relay.

const (
	surveyTimeout = 3 * time.Second
	maxCommits    = 15
	maxSurvey     = 64 << 10
)

// unpushed lists the commits that the command's `git push` would send if it ran now. It is "" where that is not plain from the text.
func (c *command) unpushed(ctx context.Context, profile *confine.Profile) string {
	remote, sources := pushOf(c.effects, c.dir)
	// Nobody has allowed anything yet, so git runs only where the sandbox holds in full.
	if sources == nil || !profile.Enabled || sandbox.Caveat(profile) != "" {
		return ""
	}
	known := "--remotes"
	if remote != "" {
		known += "=" + remote
	}
	log := []string{"git", "--no-replace-objects", "log", "--no-show-signature", "--format=  %h %<(100,trunc)%s", fmt.Sprint("-", maxCommits+1)}
	git := sandbox.Command{Argv: slices.Concat(log, sources, []string{"--not", known, "--"}), Env: c.env, Dir: c.dir}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	output := proc.Buffer{Limit: maxSurvey}
	code, err := c.session.launcher.Run(ctx, profile.ForCommand(confine.Limits{Offline: true, ReadOnly: true}, nil), git, &output, io.Discard)
	if err != nil || code != 0 || len(output.Data) == 0 {
		return ""
	}
	var commits []string
	for line := range strings.Lines(string(output.Data)) {
		commits = append(commits, strings.TrimRight(line, " \n"))
	}
	if len(commits) > maxCommits {
		commits = append(commits[:maxCommits], "  and more")
	}
	return "\n\nUnpushed commits, as they stand before the command runs:\n" + strings.Join(commits, "\n")
}

// plainPushOptions neither choose what is pushed nor take a value.
var plainPushOptions = []string{"-u", "--set-upstream", "-f", "--force", "--force-with-lease", "-q", "--quiet", "-v", "--verbose", "--no-verify"}

// pushOf reads the remote, which may be "", and the revisions from a command's `git push`, if all of its git commands work in dir.
func pushOf(effects []effect.Effect, dir string) (remote string, sources []string) {
	var argv []string
	for _, e := range effects {
		if e.How == effect.AsRepository && e.Path.Given != dir {
			return "", nil
		}
		isPush := e.Kind == effect.Run && len(e.Command.Argv) > 1 && e.Command.Argv[0] == "git" && e.Command.Argv[1] == "push"
		if isPush && argv != nil {
			return "", nil
		}
		if isPush {
			argv = e.Command.Argv
		}
	}
	if argv == nil {
		return "", nil
	}
	operands := slices.DeleteFunc(slices.Clone(argv[2:]), func(word string) bool { return slices.Contains(plainPushOptions, word) })
	for i, word := range operands {
		source, _, _ := strings.Cut(strings.TrimPrefix(word, "+"), ":")
		switch {
		case source == "", strings.HasPrefix(source, "-"), strings.Contains(word, effect.Gap):
			return "", nil
		case i == 0:
			remote = word
		default:
			sources = append(sources, source)
		}
	}
	if sources == nil {
		sources = []string{"HEAD"}
	}
	return remote, sources
}
