package gitrepo

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
)

// indexHook is the one hook that a command such as git status can run.
const indexHook = "post-index-change"

// ReaderRisk names what could make a git command that only reads run a program, when it starts in dir.
// It returns "" if nothing could. The person's own global config is trusted.
func ReaderRisk(dir, home string) string {
	top := FindTop(dir)
	// Git takes any folder with a HEAD for a bare repository, and a clone can bring one along.
	for inner := dir; inner != top && inner != filepath.Dir(inner); inner = filepath.Dir(inner) {
		if exists(filepath.Join(inner, "HEAD")) && filepath.Base(inner) != ".git" {
			return "the bare repository " + inner
		}
	}
	if top == "" {
		return ""
	}
	repo, ok := Find(top)
	if !ok || !exists(filepath.Join(repo.GitDir, "HEAD")) {
		return "a git folder that is not as git makes it, for " + top
	}
	for _, gitDir := range append(submoduleDirs(repo.GitDir), repo.GitDir, repo.CommonDir) {
		if risk := gitDirRisk(gitDir, top, home); risk != "" {
			return risk
		}
	}
	return ""
}

// gitDirRisk is ReaderRisk for the config and the hooks of one git folder.
func gitDirRisk(gitDir, top, home string) string {
	hookDirs := []string{filepath.Join(gitDir, "hooks")}
	for _, name := range []string{"config", "config.worktree"} {
		file := filepath.Join(gitDir, name)
		if !exists(file) {
			continue
		}
		text, err := atomicfile.ReadWhole(fspath.Path{Real: file}, maxFileSize)
		if err != nil {
			return file
		}
		config, _ := ParseConfig(string(text)) // git does not start with a broken one
		for _, entry := range config {
			if entry.Name() == "core.hookspath" {
				folder, _ := fspath.Resolve(top, home, entry.Value)
				hookDirs = append(hookDirs, folder.Real)
			} else if entry.Power() == Runs && !unusedByReaders(entry) {
				return entry.Name() + " in " + file
			}
		}
	}
	for _, dir := range hookDirs {
		if hook := filepath.Join(dir, indexHook); exists(hook) {
			return hook
		}
	}
	return ""
}

// unusedByReaders knows common settings whose programs only other commands run. An alias cannot replace one of git's own commands.
func unusedByReaders(e Entry) bool {
	return e.Section == "alias" || e.Section == "merge" || e.Section == "mergetool" || e.Section == "difftool" || e.Name() == "core.editor"
}

// submoduleDirs lists the git folders of submodules, into which git status descends.
func submoduleDirs(gitDir string) (dirs []string) {
	_ = filepath.WalkDir(filepath.Join(gitDir, "modules"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !exists(filepath.Join(path, "HEAD")) || strings.HasSuffix(path, "/modules") {
			return nil
		}
		dirs = append(append(dirs, path), submoduleDirs(path)...)
		return filepath.SkipDir
	})
	return dirs
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
