package undo

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/toolgate/toolgate/internal/fspath"
)

// This file serves a command that no supervisor watches. All that is known of it is which paths its text names.

// Named is a real path that a command's text says it will change.
type Named struct {
	Path string
	// Tree is set if all under the path changes too, and Removed if it only loses its name.
	Tree, Removed bool
}

// WillChange comes before the command.
func (r *Recording) WillChange(named Named) error {
	r.mu.Lock()
	r.progress = nil // the change may come at any time
	r.mu.Unlock()
	e, err := fspath.Lookup(named.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return r.WillSave(named.Path)
	}
	if err != nil {
		return nil // the command cannot reach it either
	}
	defer e.Close()
	switch {
	case named.Removed:
		return r.willLoseTree(e, r.keepByLink)
	case named.Tree || !e.Info.Mode.IsDir():
		return r.willLoseTree(e, r.keepByCopy)
	}
	return r.WillRemove(e)
}

// HasChanged comes after the command. It records as made whatever has appeared under a path that was kept whole, or was missing.
func (r *Recording) HasChanged(named Named) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if top, _ := r.touched.at(named.Path); top.step == nil || !named.Tree && !top.own {
		return
	}
	_ = filepath.WalkDir(named.Path, func(path string, _ fs.DirEntry, _ error) error {
		return r.record(&fspath.Entry{Path: path}, &step{}, allKept, nil)
	})
}
