package app

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/sandbox"
	gitrelay "github.com/toolgate/toolgate/sandbox/relay"
	"github.com/toolgate/toolgate/team"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	cloneTimeout = 15 * time.Minute
	// serversFolder cannot clash with a user's folder, since those never start with a dot.
	serversFolder = ".servers"
)

// folderName is a user's name where that is safe on any file system, and else a name that no other user can have.
func folderName(user string) string {
	plain := strings.Map(func(c rune) rune {
		isLetter, isDigit := 'a' <= c && c <= 'z', '0' <= c && c <= '9'
		if isLetter || isDigit || strings.ContainsRune("@._-", c) {
			return c
		}
		return -1
	}, user)
	plain = strings.TrimLeft(plain[:min(len(plain), 64)], ".-")
	if plain != user {
		return plain + "+" + rawjson.Digest(user)[:24]
	}
	return plain
}

// path is a place in the user's folder: work, home, tmp or output.
func (u *teamUser) path(name string) string {
	return filepath.Join(u.team.root, folderName(u.name), name)
}

// privatePath is a place kept for the user's upstream servers and for hooks, which none of their tools can reach.
func (u *teamUser) privatePath(name string) string {
	return filepath.Join(u.team.root, serversFolder, folderName(u.name), name)
}

func (u *teamUser) makeFolders() error {
	err := errors.Join(os.MkdirAll(u.path("work"), 0o700), os.MkdirAll(u.path("output"), 0o700),
		os.MkdirAll(u.path("tmp"), 0o700), os.MkdirAll(u.privatePath("home"), 0o700))
	if err != nil {
		return err
	}
	// Only a new home gets a .gitconfig: in an old one, the user could have put a symbolic link in its place.
	if err := os.Mkdir(u.path("home"), 0o700); err != nil {
		if errors.Is(err, os.ErrExist) {
			return nil
		}
		return err
	}
	return os.WriteFile(filepath.Join(u.path("home"), ".gitconfig"), fmt.Appendf(nil, "[user]\n\tname = %q\n\temail = %[1]q\n", u.name), 0o600)
}

// environment is what the user's processes start with.
func (u *teamUser) environment(base *config.Config) []string {
	boundary := fspath.Boundary{Shared: base.Sandbox.Filesystem.AllowRead}
	visible := slices.DeleteFunc(filepath.SplitList(base.OwnEnv["PATH"]), func(dir string) bool { return !boundary.Shows(dir) })
	return []string{
		"HOME=" + u.path("home"), "PATH=" + strings.Join(visible, string(filepath.ListSeparator)), "LANG=" + cmp.Or(base.Env["LANG"], "C.UTF-8"),
		"CLAUDE_PROJECT_DIR=" + u.path("work"), "TOOLGATE_USER=" + u.name,
	}
}

func (u *teamUser) repositoryURLs() (urls []string) {
	for _, repository := range u.team.repositories() {
		urls = append(urls, repository.URL.String())
	}
	return urls
}

func (u *teamUser) gitLogin(ctx context.Context, host string) (user, password string, err error) {
	credentials, err := u.team.vault.Of(u.name).Named(ctx)
	if err != nil {
		return "", "", errors.New("toolgate could not read your credentials; try again")
	}
	return team.GitLogin(credentials, host)
}

// cloneOnce clones the repositories that the workspace lacks. A failure is tried again when a credential or the settings change.
func (u *teamUser) cloneOnce(ctx context.Context) {
	base := u.app.Config()
	if len(base.Team.Repositories) == 0 || u.clonedFor.Load() == base {
		return
	}
	u.cloning.Lock()
	defer u.cloning.Unlock()
	if u.clonedFor.Load() == base {
		return
	}
	// A client that stops waiting must not leave half a clone.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cloneTimeout)
	defer cancel()
	var failures []string
	for _, repository := range u.team.repositories() {
		if err := u.clone(ctx, repository); err != nil {
			failures = append(failures, fmt.Sprintf("%s was not cloned: %v", repository.URL, err))
		}
	}
	u.cloneNotice.Store(nil)
	if failures != nil {
		u.cloneNotice.Store(new(strings.Join(failures, "\n")))
	}
	u.clonedFor.Store(base)
}

func (u *teamUser) clone(ctx context.Context, repository team.Repository) error {
	rules, err := u.refresh()
	if err != nil {
		return err
	}
	workspace := rules.Config.Places.Workspace
	marker := filepath.Join(workspace, repository.Dir, ".git")
	if u.Account().Boundary.Reaches(marker) {
		if _, err := os.Lstat(marker); err == nil {
			return nil
		}
	}
	var stderr bytes.Buffer
	git := sandbox.Command{Argv: []string{"git", "clone", "--quiet", "--", repository.URL.String(), repository.Dir}, Env: rules.Config.ChildEnv, Dir: workspace}
	guard := rules.Policy.Guard(policy.Request{})
	git.Caller = &gitrelay.Caller{Guard: guard, Seek: func(e effect.Effect, _ string) error { return guard.Check(e) }}
	code, err := sandbox.Run(ctx, rules.Policy.Profile(), git, nil, io.Discard, &stderr)
	if err == nil && code != 0 {
		err = errors.New(termtext.Summary(stderr.String(), 500))
	}
	return err
}

// instructions tell the model where it is.
func (u *teamUser) instructions() string {
	workspace := u.Account().Workspace
	if workspace == "" {
		return ""
	}
	text := fmt.Sprintf("This server's file and shell tools work on a remote machine, in %s's private workspace %s. "+
		"They cannot see the user's own computer, and the user cannot see these files: get work out with git push.", u.name, workspace)
	for _, repository := range u.team.repositories() {
		text += fmt.Sprintf("\n%s is a clone of %s.", filepath.Join(workspace, repository.Dir), repository.URL)
	}
	return text
}
