package worktree

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

const (
	// folder holds a workspace's worktrees.
	folder       = ".claude/worktrees"
	branchPrefix = "worktree-"
	maxName      = 64
)

// Worktree is a checkout of its own.
type Worktree struct {
	// Path is its top, as a real path.
	Path string
	// Root is the workspace's counterpart in it: Path, unless the workspace is a subfolder of the repository.
	Root string
	// Branch is "" if there is none, or none is known.
	Branch string

	// base is the ref that it was made from, and start that commit. They are "" unless git made it just now.
	base, start string
	byHook      bool
}

// Create makes a worktree for a running call, with a random name if name is "". The call should have declared a Change.
func (w *Worktrees) Create(ctx context.Context, call *tool.Call, name string) (*Worktree, error) {
	if name == "" {
		name = strings.ToLower(rand.Text()[:8])
	}
	if err := checkName(name); err != nil {
		return nil, err
	}
	if made, err := createByHook(ctx, call, name); made != nil || err != nil {
		return made, err
	}
	git, workspace := w.git(call, call.Conversation.Root()), call.Conversation.Account.Workspace
	prefix, err := git.run(ctx, "rev-parse", "--show-prefix")
	if err != nil {
		return nil, fmt.Errorf("a worktree needs a git repository, or a WorktreeCreate hook: %w", err)
	}
	path := filepath.Join(workspace, folder, name)
	tree := &Worktree{Path: path, Branch: branchPrefix + name}
	tree.base, tree.start, err = chooseBase(ctx, git, w.options.BaseRef(call.Conversation.Account))
	if err != nil {
		return nil, err
	}
	if err := makeRoom(workspace, path); err != nil {
		return nil, err
	}
	if _, err := git.run(ctx, "worktree", "add", "--quiet", "--no-track", "-b", tree.Branch, path, tree.start); err != nil {
		return nil, err
	}
	tree.Root = counterpart(path, prefix)
	return tree, nil
}

func checkName(name string) error {
	isBad := func(part string) bool {
		return part == "" || part[0] == '.' || strings.Contains(part, "..") ||
			strings.Trim(part, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-") != ""
	}
	if len(name) > maxName || slices.ContainsFunc(strings.Split(name, "/"), isBad) {
		return fmt.Errorf("name must be at most %d letters, digits and ._- in parts between slashes, with no .. and no part that starts with a dot", maxName)
	}
	return nil
}

// createByHook returns the worktree that a WorktreeCreate hook made, or nil if none printed anything.
func createByHook(ctx context.Context, call *tool.Call, name string) (*Worktree, error) {
	reaction := call.Events.Raise(ctx, tool.Event{Name: "WorktreeCreate", Fields: rawjson.Object{}.AddText("name", name).Bytes()})
	if reaction.Blocked {
		return nil, fmt.Errorf("a WorktreeCreate hook refused: %s", reaction.Reason)
	}
	if len(reaction.Context) == 0 {
		return nil, nil
	}
	output := strings.Join(reaction.Context, "\n")
	path, err := filepath.EvalSymlinks(output[strings.LastIndexByte(output, '\n')+1:])
	if err != nil || !filepath.IsAbs(path) || !isDir(path) {
		return nil, fmt.Errorf("a WorktreeCreate hook must succeed and end its output with a folder's absolute path: %s", output)
	}
	if err := checkBoundary(call, path); err != nil {
		return nil, err
	}
	return &Worktree{Path: path, Root: path, byHook: true}, nil
}

// chooseBase returns the default branch, or HEAD if there is none or the settings say so.
func chooseBase(ctx context.Context, git git, setting string) (ref, commit string, err error) {
	refs := []string{"refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master", "HEAD"}
	if setting == "head" {
		refs = []string{"HEAD"}
	}
	for _, ref := range refs {
		if commit, err := git.run(ctx, "rev-parse", "--verify", "--quiet", ref+"^{commit}"); err == nil {
			return strings.TrimPrefix(strings.TrimPrefix(ref, "refs/heads/"), "refs/remotes/"), commit, nil
		}
	}
	return "", "", errors.Join(ctx.Err(), errors.New("the repository has no commit to start a worktree from; commit something first"))
}

// makeRoom prepares the folder of worktrees, which keeps itself out of git status.
func makeRoom(workspace, path string) error {
	if !fspath.IsReal(path) {
		return fmt.Errorf("%s leads through a symbolic link, so no worktree is made there", path)
	}
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists already; enter it by its path, or choose another name", path)
	}
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	ignore, err := root.OpenFile(folder+"/.gitignore", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = ignore.WriteString("*\n")
	return errors.Join(err, ignore.Close())
}

// find returns the repository's worktree at a real path.
func (w *Worktrees) find(ctx context.Context, call *tool.Call, path string) (*Worktree, error) {
	git := w.git(call, call.Conversation.Root())
	prefix, err := git.run(ctx, "rev-parse", "--show-prefix")
	if err != nil {
		return nil, err
	}
	listing, err := git.run(ctx, "worktree", "list", "--porcelain", "-z")
	if err != nil {
		return nil, err
	}
	var known []string
	for entry := range strings.SplitSeq(strings.TrimRight(listing, "\x00"), "\x00\x00") {
		top, details, _ := strings.Cut(strings.TrimPrefix(entry, "worktree "), "\x00")
		top = filepath.Clean(top)
		if top == path && isDir(top) {
			_, branch, _ := strings.Cut(details, "\x00branch refs/heads/")
			branch, _, _ = strings.Cut(branch, "\x00")
			return &Worktree{Path: top, Root: counterpart(top, prefix), Branch: branch}, nil
		}
		known = append(known, top)
	}
	return nil, fmt.Errorf("%s is not a worktree of this repository, which has: %s", path, strings.Join(known, ", "))
}

// counterpart returns the worktree's copy of the workspace, which is the subfolder prefix of its repository. Path rules then mean the same in both.
func counterpart(top, prefix string) string {
	if root := filepath.Join(top, prefix); fspath.Within(top, root) && fspath.IsReal(root) && isDir(root) {
		return root
	}
	return top
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
