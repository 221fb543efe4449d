package fspath

import (
	"io/fs"
	"os"
)

// Entry is one name in a folder that is held open, so that no link put in the path later can redirect work on it.
// The name need not exist. Close must follow.
type Entry struct {
	// Path is real, but for its last element, which may be a link.
	Path string
	// Info is what was there when the entry was looked up.
	Info Info

	folder folder
}

// Info is what lstat says of a name. It is the zero value for one that does not exist.
type Info struct {
	Exists bool
	Mode   fs.FileMode
	Size   int64
	// Modified and Changed are the mtime and the ctime, in nanoseconds.
	Modified, Changed int64
	// Device, Inode, Links, User and Group are 0 where the system has none.
	Device, Inode, Links uint64
	User, Group          uint32
}

// Lstat returns the Info of a path, which may be missing.
func Lstat(path string) (Info, error) { return lstatAt(noFolder, path) }

// Open opens the entry itself. It follows no link, and does not wait on a FIFO.
func (e *Entry) Open(flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(e.Name(), flag|openEntryFlags, perm)
}
