// Package gitrepo finds a git repository's folders and reads its config. It never runs git, because a
// repository's config can make git run any program.
package gitrepo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
)

const maxFileSize = 4 << 20

// Repository is a work tree and the folders in which git keeps its data.
type Repository struct {
	// Top is the work tree's top folder.
	Top string
	// GitDir holds what belongs to this work tree alone, such as HEAD and the index.
	GitDir string
	// CommonDir holds what all work trees share, such as the objects and the config.
	// It differs from GitDir only for a linked worktree.
	CommonDir string
}

// FindTop returns the nearest folder at or above dir that has a .git entry, or "".
func FindTop(dir string) string {
	for {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return ""
		}
		dir = parent
	}
}

// Locate returns the folders that git uses for the work tree at top. read returns a file's text, or "" if it has none.
//
// Like git, it believes a .git file wherever that points, so use [Find] to grant access to a folder.
// The paths may hold links and "..": join names to them with [Join].
func Locate(top string, read func(path string) string) Repository {
	dotGit := filepath.Join(top, ".git")
	target, isPointer := strings.CutPrefix(read(dotGit), "gitdir:")
	if !isPointer {
		return Repository{Top: top, GitDir: dotGit, CommonDir: dotGit}
	}
	gitDir := Join(top, strings.TrimSpace(target))
	commonDir := Join(gitDir, strings.TrimSpace(read(Join(gitDir, "commondir"))))
	return Repository{Top: top, GitDir: gitDir, CommonDir: commonDir}
}

// Join interprets a path from dir. Unlike [filepath.Join] it keeps "link/..", which only the kernel can resolve.
func Join(dir, path string) string {
	switch {
	case path == "":
		return dir
	case filepath.IsAbs(path):
		return path
	}
	return dir + string(filepath.Separator) + path
}

// Find returns the repository whose work tree holds dir, a real path. Its folders are real paths too.
// Anyone who can write the work tree can make .git point anywhere, so a git folder elsewhere must point back.
func Find(dir string) (Repository, bool) {
	top := FindTop(dir)
	if top == "" {
		return Repository{}, false
	}
	dotGit := filepath.Join(top, ".git")
	if info, err := os.Lstat(dotGit); err == nil && info.IsDir() {
		return Repository{Top: top, GitDir: dotGit, CommonDir: dotGit}, true
	}
	gitDir := realPath(top, Locate(top, readText).GitDir)
	if gitDir == "" {
		return Repository{}, false
	}
	repo := Repository{Top: top, GitDir: gitDir, CommonDir: gitDir}
	var pointsBack bool
	if records := filepath.Dir(gitDir); filepath.Base(records) == "worktrees" {
		// The record's place says whose it is. Its commondir file could name any folder.
		repo.CommonDir = filepath.Dir(records)
		pointsBack = WorktreeOf(gitDir) == top
	} else {
		config, _ := repo.Config() // one that cannot be read names no work tree
		pointsBack = realPath(gitDir, config.Get("core.worktree")) == top
	}
	if !pointsBack || readText(filepath.Join(repo.CommonDir, "HEAD")) == "" {
		return Repository{}, false
	}
	return repo, true
}

// WorktreeOf returns the top of the linked worktree that a record, the real path of a folder in .git/worktrees, is for.
// It returns "" if the record names none.
func WorktreeOf(record string) string {
	top, name := filepath.Split(readText(filepath.Join(record, "gitdir")))
	if name != ".git" {
		return ""
	}
	return realPath(record, top)
}

// Config reads the repository's own config file, for a repository from [Find]. See [ParseConfig].
func (r Repository) Config() (Config, error) {
	text, err := atomicfile.ReadWhole(fspath.Path{Real: filepath.Join(r.CommonDir, "config")}, maxFileSize)
	if err != nil {
		return nil, err
	}
	return ParseConfig(string(text))
}

// Included returns the files that the repository's config includes under any condition, however deep, and all that they set.
func (r Repository) Included(home string) (files []string, entries Config) {
	const mostFiles = 100
	var follow func(file string, config Config)
	follow = func(file string, config Config) {
		for _, e := range config {
			isInclude := (e.Section == "include" || e.Section == "includeif") && e.Key == "path"
			if !isInclude || len(files) > mostFiles {
				continue
			}
			path, _ := fspath.Resolve(filepath.Dir(file), home, e.Value)
			inner, _ := ParseConfig(readText(path.Real)) // git does not start with a broken one
			files, entries = append(files, path.Given, path.Real), append(entries, inner...)
			follow(path.Given, inner)
		}
	}
	config, _ := r.Config()
	follow(filepath.Join(r.CommonDir, "config"), config)
	return files, entries
}

// NamedControls returns the real paths that the config has git run or obey, wherever they are: the folder of core.hooksPath, and included files.
func (r Repository) NamedControls(home string) (paths []string) {
	config, _ := r.Config() // git runs no hook with a config that it cannot read
	files, included := r.Included(home)
	for _, name := range append(files, config.Get("core.hookspath"), included.Get("core.hookspath")) {
		path, err := fspath.Resolve(r.Top, home, name)
		// A hooks path that holds the work tree would protect every file in it.
		if err == nil && !fspath.Within(path.Real, r.Top) && !slices.Contains(paths, path.Real) {
			paths = append(paths, path.Real)
		}
	}
	return paths
}

// realPath returns "" for a name that is empty or cannot be resolved.
func realPath(dir, name string) string {
	path, _ := fspath.Resolve(dir, "", name)
	return path.Real
}

// Branch returns the name of the branch that is checked out, or "".
func (r Repository) Branch() string {
	name, isBranch := strings.CutPrefix(readText(filepath.Join(r.GitDir, "HEAD")), "ref: refs/heads/")
	if !isBranch {
		return ""
	}
	return name
}

// readText returns a regular file's text, trimmed, or else "". It follows no link.
func readText(path string) string {
	text, _ := atomicfile.ReadWhole(fspath.Path{Real: path}, maxFileSize)
	return strings.TrimSpace(string(text))
}
