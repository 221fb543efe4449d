package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

// ErrHoldsWork means that a worktree was kept because removing it could lose something.
var ErrHoldsWork = errors.New("the worktree was not removed")

// Work is what exists only in a worktree.
type Work struct {
	// Files are lines of git status. Those that the repository ignores count, unless they are among Built.
	Files []string
	// Built are the ignored files and folders that a build makes again. They are no reason to keep a worktree.
	Built []string
	// Commits counts those on no other branch or tag, local or remote.
	Commits int
}

func (w Work) exists() bool { return len(w.Files) > 0 || w.Commits > 0 }

func (w Work) String() string {
	text := fmt.Sprintf("%d unmerged commit(s) and %d uncommitted file(s)", w.Commits, len(w.Files))
	if len(w.Files) > 0 {
		text += " (" + nameSome(w.Files) + ")"
	}
	return text
}

func nameSome(names []string) string { return termtext.Line(strings.Join(names, ", "), 400) }

// Remove deletes a worktree and the branch made for it, and returns the work that went with them.
// Unless discard is set, it refuses with [ErrHoldsWork] if there is any, or if it cannot tell.
func (w *Worktrees) Remove(ctx context.Context, call *tool.Call, tree *Worktree, discard bool) (Work, error) {
	workspace := call.Conversation.Account.Workspace
	name, isOurs := nameOf(workspace, tree.Path)
	if !isOurs && !tree.byHook {
		return Work{}, fmt.Errorf("only worktrees in %s are removed; leave this one with action keep", folder)
	}
	work, err := w.findWork(ctx, call, tree, branchPrefix+name)
	switch {
	case discard:
	case err != nil:
		return work, fmt.Errorf("%w, since what it holds could not be checked: %w", ErrHoldsWork, err)
	case work.exists():
		return work, fmt.Errorf("%w: it holds %s", ErrHoldsWork, work)
	}
	reaction := call.Events.Raise(ctx, tool.Event{Name: "WorktreeRemove", Fields: rawjson.Object{}.AddText("worktree_path", tree.Path).Bytes()})
	switch {
	case reaction.Blocked:
		return work, fmt.Errorf("a WorktreeRemove hook refused: %s", reaction.Reason)
	case !isDir(tree.Path) && tree.byHook:
		return work, nil
	case tree.byHook:
		return work, fmt.Errorf("a hook made this worktree, and no WorktreeRemove hook removed it; leave it with action keep. %s", strings.Join(reaction.Context, "\n"))
	}
	git := w.git(call, workspace)
	common, err := git.run(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return work, err
	}
	if err := removeFolders(workspace, common, name); err != nil {
		return work, err
	}
	// Deleting a branch that another worktree has since checked out would break that one.
	ref := "refs/heads/" + branchPrefix + name
	if user, err := git.run(ctx, "for-each-ref", "--format=%(worktreepath)", ref); err != nil || user != "" {
		return work, err
	}
	_, err = git.run(ctx, "update-ref", "-d", ref)
	return work, err
}

// nameOf returns the name of a worktree in the workspace's own folder of them.
func nameOf(workspace, path string) (string, bool) {
	name, ok := strings.CutPrefix(path, filepath.Join(workspace, folder)+string(filepath.Separator))
	if !ok {
		return "", false
	}
	return filepath.ToSlash(name), true
}

func (w *Worktrees) findWork(ctx context.Context, call *tool.Call, tree *Worktree, branch string) (Work, error) {
	var work Work
	git := w.git(call, tree.Path)
	// If its .git file were gone, git would report on the repository around it.
	top, err := git.run(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		return work, err
	}
	if filepath.Clean(top) != tree.Path {
		return work, errors.New("it is not a git worktree")
	}
	status, warnings, err := git.status(ctx, "--ignored=matching")
	if err != nil {
		return work, err
	}
	edited, err := w.options.Edited(call.Conversation.Account.Workspace)
	if err != nil {
		return work, err
	}
	for _, entry := range status {
		work.addStatus(tree.Path, entry, edited)
	}
	unlisted, err := unlistedWork(ctx, git)
	if err != nil {
		return work, err
	}
	work.Files = append(work.Files, unlisted...)
	work.Commits, err = countOwnCommits(ctx, git, tree, branch)
	if err != nil {
		return work, err
	}
	if warnings != "" && !work.exists() {
		return work, errors.New(warnings) // such as a folder that git could not open
	}
	return work, nil
}

// addStatus takes in one entry of git status for the worktree at top.
func (w *Work) addStatus(top, entry string, edited []string) {
	name, ignored := strings.CutPrefix(entry, "!! ")
	if !ignored {
		w.Files = append(w.Files, strings.TrimSpace(entry))
		return
	}
	path := firstWorkIn(filepath.Join(top, name), edited)
	if path == "" {
		w.Built = append(w.Built, name)
		return
	}
	description := "ignored " + name
	if example, _ := filepath.Rel(filepath.Join(top, name), path); example != "." {
		description += " with " + filepath.ToSlash(example)
	}
	w.Files = append(w.Files, description)
}

// countOwnCommits counts the commits that only the worktree and its branch lead to.
func countOwnCommits(ctx context.Context, git git, tree *Worktree, branch string) (int, error) {
	if tree.byHook {
		branch, _ = git.run(ctx, "symbolic-ref", "--quiet", "--short", "HEAD") // with none, all branches stay
	}
	args := []string{"rev-list", "--count", "--ignore-missing", "HEAD", "refs/heads/" + branch, "--glob=refs/worktree", "--not", "--exclude=" + branch, "--branches", "--remotes", "--tags"}
	if tree.start != "" {
		args = append(args, tree.start)
	}
	count, err := git.run(ctx, append(args, "--")...)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(count)
}

// removeFolders does the work of git worktree remove, which cannot run in the sandbox: that guards the files that tie a worktree
// to its repository. A command may have misled git about common, so only a record there that points back at the worktree is removed.
func removeFolders(workspace, common, name string) error {
	path := filepath.Join(workspace, folder, name)
	if !fspath.IsReal(path) {
		return fmt.Errorf("%s now leads through a symbolic link, so it was not removed", path)
	}
	records, err := os.OpenRoot(filepath.Join(common, "worktrees"))
	if err != nil {
		return err
	}
	defer records.Close()
	record, err := findRecord(records, path)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.RemoveAll(filepath.Join(folder, name)); err != nil {
		return err
	}
	return records.RemoveAll(record)
}

func findRecord(records *os.Root, path string) (string, error) {
	entries, err := os.ReadDir(records.Name())
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		if gitrepo.WorktreeOf(filepath.Join(records.Name(), entry.Name())) != path {
			continue
		}
		if _, err := records.Lstat(filepath.Join(entry.Name(), "locked")); err == nil {
			return "", errors.New("the worktree is locked; leave it with action keep, or run git worktree unlock")
		}
		return entry.Name(), nil
	}
	return "", fmt.Errorf("git has no record of a worktree at %s; leave it with action keep", path)
}
