package fspath

import (
	"os"
	"slices"
)

// FenceVariable names a team member's folder to their processes, and to the analysis of their commands.
const FenceVariable = "TOOLGATE_USER_DIR"

// Boundary is a team member's folder. Work done for them in the server's own process
// must learn nothing of files outside it, not even which exist. The zero value shuts out nothing.
type Boundary string

// SystemFolders hold the programs that every member of a team may run.
func SystemFolders() []string {
	return []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}
}

// Shows reports whether a real path is the member's own, or the system's.
func (f Boundary) Shows(path string) bool {
	return f == "" || Within(string(f), path) || slices.ContainsFunc(SystemFolders(), func(dir string) bool { return Within(dir, path) })
}

// Reaches reports whether an absolute name leads to a place that the fence shows.
func (f Boundary) Reaches(name string) bool {
	if f == "" {
		return true
	}
	path, err := f.Resolve("", "", name)
	return err == nil && f.Shows(path.Real)
}

func (f Boundary) readlink(path string) (string, error) {
	if !f.Shows(path) {
		return "", os.ErrNotExist
	}
	return os.Readlink(path)
}
