package sandbox

import (
	"path/filepath"

	"github.com/toolgate/toolgate/internal/fspath"
)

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
