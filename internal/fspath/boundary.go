package fspath

import (
	"io/fs"
	"os"
	"slices"
)

// Boundary is the part of the disk that exists for one account. Work done for the account
// in toolgate's own process learns nothing of the files outside it, not even which exist.
// A nil boundary is the whole disk, as for the local user.
type Boundary struct {
	// Own is the folder that holds all of the account's files.
	Own string
	// Shared are further folders that it may read, besides the [SystemFolders].
	Shared []string
	// Temp, if set, is the folder in Own to which /tmp leads, as a link would.
	Temp string
}

// SystemFolders hold the programs that every account may run.
func SystemFolders() []string {
	return []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}
}

// Shows reports whether a real path is inside the boundary.
func (b *Boundary) Shows(path string) bool {
	if b == nil || Within(b.Own, path) {
		return true
	}
	holds := func(dir string) bool { return Within(dir, path) }
	return slices.ContainsFunc(b.Shared, holds) || slices.ContainsFunc(SystemFolders(), holds)
}

// Reaches reports whether an absolute name leads to a place inside the boundary.
func (b *Boundary) Reaches(name string) bool {
	if b == nil {
		return true
	}
	path, err := b.Resolve("", "", name)
	return err == nil && !path.outside
}

func (b *Boundary) readlink(path string) (string, error) {
	if b != nil && b.Temp != "" && path == "/tmp" {
		return b.Temp, nil
	}
	if !b.Shows(path) {
		return "", fs.ErrNotExist
	}
	return os.Readlink(path)
}
