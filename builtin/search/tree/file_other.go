//go:build !linux

package tree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
)

// File is an open regular file.
type File struct {
	Info
	file *os.File
}

// Open opens the file at a real path, and fails if a link has been put along it.
func Open(path string) (File, error) {
	file, _, err := atomicfile.OpenRegular(fspath.Path{Given: path, Real: path})
	if err != nil {
		return File{}, err
	}
	// If another file takes the name in between, the stamp is too recent to be relied on.
	info, err := Stat(path)
	if err != nil {
		file.Close()
		return File{}, err
	}
	return File{info, file}, nil
}

// Stat looks at a path without following a link at its end.
func Stat(path string) (Info, error) {
	info, err := fspath.Lstat(path)
	if err == nil && !info.Exists {
		err = fs.ErrNotExist
	}
	return infoOf(info), err
}

// Stats looks at many files. Close must follow.
type Stats struct{}

// Stamp is the zero value for a file that cannot be looked at.
func (*Stats) Stamp(dir, name string) Stamp {
	info, _ := Stat(filepath.Join(dir, name))
	return info.Stamp
}

// Close has nothing to let go of here.
func (*Stats) Close() {}

func infoOf(info fspath.Info) Info {
	return Info{Stamp{info.Size, info.Changed, info.Inode}, info.Modified}
}

// readAt returns 0 at the end of the file.
func (f *File) readAt(buffer []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(buffer, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

// Close closes the file.
func (f *File) Close() { f.file.Close() }
