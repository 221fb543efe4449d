//go:build !linux

package fspath

import (
	"io/fs"
	"os"
	"path/filepath"
)

// folder holds nothing here: the path is checked once, when the entry is looked up.
type folder int

const (
	noFolder       folder = -1
	openEntryFlags        = 0
)

// Lookup checks the folder of an absolute path. It fails with [ErrLink] if there is a link on the way there.
func Lookup(path string) (*Entry, error) {
	path = filepath.Clean(path)
	dir := filepath.Dir(path)
	if !IsReal(dir) {
		return nil, &fs.PathError{Op: "open", Path: dir, Err: ErrLink}
	}
	if _, err := os.Stat(dir); err != nil {
		return nil, err
	}
	info, err := Lstat(path)
	return &Entry{Path: path, Info: info, folder: noFolder}, err
}

// Close has nothing to let go of.
func (e *Entry) Close() {}

// Name is the entry's path.
func (e *Entry) Name() string { return e.Path }

// LinkAs gives the entry's file another name.
func (e *Entry) LinkAs(path string) error { return os.Link(e.Path, path) }

// LinkFrom makes the entry another name of the file at path.
func (e *Entry) LinkFrom(path string) error { return os.Link(path, e.Path) }

// Itself calls work with the entry's path.
func (e *Entry) Itself(work func(path string) error) error { return work(e.Path) }

// Refresh looks at the name again.
func (e *Entry) Refresh() (err error) {
	e.Info, err = Lstat(e.Path)
	return err
}
