package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/team"
)

const (
	cloneTimeout = 15 * time.Minute
	// serversFolder can be no user's, whose names never start with a dot.
	serversFolder = ".servers"
)

// folderName is a user's name where that is safe on any file system, and else a name that no other user can have.
func folderName(user string) string {
	plain := strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || strings.ContainsRune("@._-", c) {
			return c
		}
		return -1
	}, user)
	if plain = strings.TrimLeft(plain[:min(len(plain), 64)], ".-"); plain != user {
		return plain + "+" + rawjson.Digest(user)[:24]
	}
	return plain
}

// path is a place in the user's folder: work, home or output.
func (m *member) path(name string) string {
	return filepath.Join(m.roster.root, folderName(m.name), name)
}

// serverPath is a place kept for the user's upstream servers, which none of their tools can reach.
func (m *member) serverPath(name string) string {
	return filepath.Join(m.roster.root, serversFolder, folderName(m.name), name)
}

func (m *member) makeFolders() error {
	err := errors.Join(os.MkdirAll(m.path("work"), 0o700), os.MkdirAll(m.path("output"), 0o700), os.MkdirAll(m.serverPath("home"), 0o700))
	if err != nil {
		return err
	}
	// Only a home that is new can hold no link.
	if err := os.Mkdir(m.path("home"), 0o700); err != nil {
		if errors.Is(err, os.ErrExist) {
			return nil
		}
		return err
	}
	return os.WriteFile(filepath.Join(m.path("home"), ".gitconfig"), fmt.Appendf(nil, "[user]\n\tname = %q\n\temail = %[1]q\n", m.name), 0o600)
}

// environment is what the user's processes start with.
func (m *member) environment(base *config.Config) []string {
	visible := slices.DeleteFunc(filepath.SplitList(base.OwnEnv["PATH"]), func(dir string) bool {
		return !slices.ContainsFunc(slices.Concat(fspath.SystemFolders(), base.Sandbox.Filesystem.AllowRead), func(shown string) bool { return fspath.Within(shown, dir) })
	})
	env := []string{
		"HOME=" + m.path("home"), "PATH=" + strings.Join(visible, string(filepath.ListSeparator)), "LANG=" + cmp.Or(base.Env["LANG"], "C.UTF-8"),
		"CLAUDE_PROJECT_DIR=" + m.path("work"), "TOOLGATE_USER=" + m.name, fspath.FenceVariable + "=" + m.path(""),
	}
	return append(env, team.GitEnv(m.roster.repositories())...)
}

func (m *member) relayGit(w http.ResponseWriter, req *http.Request) {
	team.RelayGit(w, req, m.roster.repositories(), m.roster.vault.Of(m.name).Named)
}

// cloneOnce clones the repositories that the workspace lacks. A failure is tried again when a credential or the settings change.
func (m *member) cloneOnce(ctx context.Context) {
	base := m.roster.app.config()
	if len(base.Team.Repositories) == 0 || m.clonedFor.Load() == base {
		return
	}
	m.cloning.Lock()
	defer m.cloning.Unlock()
	if m.clonedFor.Load() == base {
		return
	}
	// A client that tires of waiting must not leave half a clone.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cloneTimeout)
	defer cancel()
	var failures []string
	for _, repository := range m.roster.repositories() {
		if err := m.clone(ctx, repository); err != nil {
			failures = append(failures, fmt.Sprintf("%s was not cloned: %v", repository.URL, err))
		}
	}
	m.cloneNotice.Store(nil)
	if failures != nil {
		m.cloneNotice.Store(new(strings.Join(failures, "\n")))
	}
	m.clonedFor.Store(base)
}

func (m *member) clone(ctx context.Context, repository team.Repository) error {
	rules, err := m.current()
	if err != nil {
		return err
	}
	workspace := rules.Config.Places.Workspace
	if marker := filepath.Join(workspace, repository.Dir, ".git"); fspath.Boundary(m.path("")).Reaches(marker) {
		if _, err := os.Lstat(marker); err == nil {
			return nil
		}
	}
	var said bytes.Buffer
	git := sandbox.Command{Argv: []string{"git", "clone", "--quiet", "--", repository.URL.String(), repository.Dir}, Env: rules.Config.ChildEnv, Dir: workspace}
	code, err := sandbox.Run(ctx, m.realm.shellProfile(), git, nil, io.Discard, &said)
	if err == nil && code != 0 {
		err = errors.New(termtext.Summary(said.String(), 500))
	}
	return err
}

// instructions tell the model where it is.
func (m *member) instructions() string {
	workspace := m.realm.account.Load().Workspace
	if workspace == "" {
		return ""
	}
	text := fmt.Sprintf("This server's file and shell tools work on a remote machine, in %s's private workspace %s. "+
		"They cannot see the user's own computer, and the user cannot see these files: get work out with git push.", m.name, workspace)
	for _, repository := range m.roster.repositories() {
		text += fmt.Sprintf("\n%s is a clone of %s.", filepath.Join(workspace, repository.Dir), repository.URL)
	}
	return text
}
