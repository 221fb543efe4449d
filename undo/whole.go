package undo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/toolgate/toolgate/internal/fspath"
)

// WillWriteTree comes before anything at or under e changes unseen, as when it is moved out of the places that are recorded.
// It keeps a copy of all that is there. arriving, unless "", is what will take its place, whose names are noted too.
func (r *Recording) WillWriteTree(e *fspath.Entry, arriving string) error {
	if err := r.willLoseTree(e, r.keepByCopy); err != nil || arriving == "" {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return filepath.WalkDir(arriving, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == arriving {
			return nil
		}
		return r.record(&fspath.Entry{Path: e.Path + path[len(arriving):]}, &step{}, allKept, nil)
	})
}

// willLoseTree records what is in a folder before the folder itself, as a removal would.
func (r *Recording) willLoseTree(e *fspath.Entry, keep func(*step, *fspath.Entry) error) error {
	if e.Info.Mode.IsDir() {
		entries, err := os.ReadDir(e.Name())
		if err != nil {
			return &NotKeptError{Path: e.Path, Cause: err}
		}
		for _, entry := range entries {
			inner, err := fspath.Lookup(filepath.Join(e.Path, entry.Name()))
			if err != nil {
				return &NotKeptError{Path: e.Path, Cause: err}
			}
			err = r.willLoseTree(inner, keep)
			inner.Close()
			if err != nil {
				return err
			}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.record(e, &step{}, allKept, keep)
}

// WillSave comes before a file is written at a real path, whose folders are made if they are missing.
func (r *Recording) WillSave(path string) error {
	e, err := fspath.Lookup(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := r.WillSave(filepath.Dir(path)); err != nil {
			return err
		}
		return r.WillMake(&fspath.Entry{Path: path})
	}
	if err != nil {
		return err
	}
	defer e.Close()
	return r.WillWrite(e)
}
