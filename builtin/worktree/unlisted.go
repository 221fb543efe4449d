package worktree

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// unlistedWork finds what git status passes over, in lines like its own.
func unlistedWork(ctx context.Context, git git) ([]string, error) {
	edits, err := maskedEdits(ctx, git)
	if err != nil {
		return nil, err
	}
	repositories, err := nestedWork(ctx, git)
	return append(edits, repositories...), err
}

// maskedEdits lists the changed files that are marked assume-unchanged or skip-worktree.
func maskedEdits(ctx context.Context, git git) (lines []string, err error) {
	listing, err := git.run(ctx, "ls-files", "-z", "-v", "--stage")
	if err != nil {
		return nil, err
	}
	var masked []string
	staged := map[string]string{}
	for entry := range strings.SplitSeq(listing, "\x00") {
		about, name, _ := strings.Cut(entry, "\t")
		// The fields are a tag, the mode, the content's hash and the stage.
		if fields := strings.Fields(about); len(fields) == 4 && strings.ContainsAny(fields[0], "hSs") {
			if info, err := os.Lstat(filepath.Join(git.dir, name)); err == nil && info.Mode().IsRegular() {
				masked = append(masked, name)
				staged[name] = fields[2]
			}
		}
	}
	for names := range slices.Chunk(masked, 100) {
		hashes, err := git.run(ctx, append([]string{"hash-object", "--"}, names...)...)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			var hash string
			hash, hashes, _ = strings.Cut(hashes, "\n")
			if hash != staged[name] {
				lines = append(lines, "M "+name)
			}
		}
	}
	return lines, nil
}

// nestedWork lists the checkouts within, in ignored folders too, that hold changes or commits that no remote or tag has.
func nestedWork(ctx context.Context, git git) (lines []string, err error) {
	err = fs.WalkDir(os.DirFS(git.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != ".git" || name == ".git" {
			return err
		}
		inner := git
		inner.dir = filepath.Join(git.dir, filepath.Dir(name))
		if holdsWork(ctx, inner) {
			lines = append(lines, "the repository "+filepath.Dir(name))
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return ctx.Err()
	})
	return lines, err
}

func holdsWork(ctx context.Context, git git) bool {
	// Package managers leave an empty .git in their caches, to keep git out.
	if info, err := os.Lstat(filepath.Join(git.dir, ".git")); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		return false
	}
	if status, _, err := git.status(ctx); err != nil || len(status) > 0 {
		return true
	}
	commits, err := git.run(ctx, "rev-list", "-1", "--ignore-missing", "HEAD", "refs/stash", "--branches", "--not", "--remotes", "--tags", "--")
	return err != nil || commits != ""
}
