package undo

import (
	"io/fs"
	"path/filepath"

	"github.com/toolgate/toolgate/internal/fspath"
)

func (r *Recording) isOnStoresDisk(e *fspath.Entry) bool {
	store, err := fspath.Lstat(r.store.dir)
	return err == nil && store.Device == e.Info.Device
}

// keepOtherNames comes before a file with several names is changed in place. A link in the store leads back to them all,
// but none can be made to another disk. Only then is the workspace searched for them.
func (r *Recording) keepOtherNames(e *fspath.Entry) error {
	if r.isOnStoresDisk(e) || r.built.Holds(e.Path, e.Info.Mode) {
		return nil
	}
	left := e.Info.Links - 1
	return filepath.WalkDir(r.header.Workspace, func(path string, entry fs.DirEntry, err error) error {
		if left == 0 {
			return filepath.SkipAll
		}
		if err != nil || !entry.Type().IsRegular() || path == e.Path {
			return nil
		}
		other, err := fspath.Lookup(path)
		if err != nil {
			return nil // it has just gone
		}
		defer other.Close()
		if other.Info.Inode != e.Info.Inode || other.Info.Device != e.Info.Device {
			return nil
		}
		left--
		return r.record(other, &step{}, allKept, r.keepByCopy)
	})
}
