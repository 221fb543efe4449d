package sandbox

import (
	"os"
	"path/filepath"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
)

// hookFolders lists where core.hooksPath leads.
func hookFolders(repo gitrepo.Repository) []string {
	config, _ := repo.Config()  // git runs no hook with a config that it cannot read
	home, _ := os.UserHomeDir() // with none, a path from ~ leads nowhere
	folder, err := fspath.Resolve(repo.Top, home, config.Get("core.hookspath"))
	if err != nil || fspath.Within(folder.Real, repo.Top) {
		return nil
	}
	return []string{folder.Real}
}

// gitOwner is the git folder that a control file belongs to. A .git file stands for itself.
func gitOwner(path string) string {
	if filepath.Base(path) == ".git" {
		return path
	}
	return filepath.Dir(path)
}

// resolve returns the real path of name, or "" if there is none.
func resolve(dir, name string) string {
	path, _ := fspath.Resolve(dir, "", name)
	return path.Real
}
