// Package spool keeps a folder of temporary files within a size and an age.
package spool

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Lifetime is how long a file stays after it was last written.
const Lifetime = 7 * 24 * time.Hour

// Folder is a tree of files in which the oldest make room for new ones.
type Folder struct {
	Dir string
	// MaxBytes, unless 0, is how much is kept.
	MaxBytes int64
}

// Create makes room, and then a new file. The last * in the relative path pattern becomes a random string.
func (f Folder) Create(pattern string) (*os.File, error) {
	if f.Dir == "" {
		return nil, errors.New("there is no folder for it")
	}
	f.Trim()
	dir, name := filepath.Split(filepath.Join(f.Dir, pattern))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, name)
}

type entry struct {
	path string
	fs.FileInfo
}

// Trim removes what is past its lifetime, and the oldest files beyond MaxBytes.
// What cannot be removed now is tried again the next time.
func (f Folder) Trim() {
	var kept int64
	for _, e := range f.newestFirst() {
		expired := time.Since(e.ModTime()) > Lifetime
		if !e.IsDir() {
			kept += e.Size()
		}
		overflows := !e.IsDir() && f.MaxBytes > 0 && kept > f.MaxBytes
		if expired || overflows {
			_ = os.Remove(e.path) // a folder goes only if it is empty
		}
	}
}

func (f Folder) newestFirst() (entries []entry) {
	_ = filepath.WalkDir(f.Dir, func(path string, found fs.DirEntry, err error) error {
		if err != nil || path == f.Dir {
			return nil
		}
		if info, err := found.Info(); err == nil {
			entries = append(entries, entry{path, info})
		}
		return nil
	})
	slices.SortFunc(entries, func(a, b entry) int { return b.ModTime().Compare(a.ModTime()) })
	return entries
}
