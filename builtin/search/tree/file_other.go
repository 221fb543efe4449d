//go:build !linux

package tree

import (
	"errors"
	"io"
	"io/fs"
	"os"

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
	file, info, err := atomicfile.OpenRegular(fspath.Path{Given: path, Real: path})
	if err != nil {
		return File{}, err
	}
	return File{infoOf(info), file}, nil
}

// Stat looks at a path without following a link at its end.
func Stat(path string) (Info, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return Info{}, err
	}
	return infoOf(info), nil
}

func infoOf(info fs.FileInfo) Info {
	modified := info.ModTime().UnixNano()
	return Info{Stamp: Stamp{Size: info.Size(), Changed: modified}, ModTime: modified}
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
