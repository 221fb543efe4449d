// Package cachestore keeps what a project's commands add to the build caches, from one conversation to the next.
package cachestore

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

// A part is a folder of a store. Beside it lie its lock and, once it is to be dropped, a mark.
const (
	sharedPart  = "shared"
	layerPrefix = "layer-"
	trashPrefix = "trash-"
	lockSuffix  = ".lock"
	dropSuffix  = ".drop"
)

// Store is one project's folder. Its siblings are those of other projects. Several processes can share it, and it is safe to delete.
type Store string

// Lease is the use of one part of a store. Nothing drops the part until it is released.
type Lease struct {
	Dir  string
	lock *flock.Flock
}

// Shared returns the part that tools use directly, in all conversations at once. They do their own locking.
func (s Store) Shared() (*Lease, error) {
	lease, err := s.open(sharedPart)
	if err != nil {
		return nil, err
	}
	if err := lease.lock.RLock(); err != nil {
		return nil, err
	}
	return lease.withFolder()
}

// Layer returns the first free part for an overlay's changes. The kernel lets only one overlay use it at a time.
func (s Store) Layer() (*Lease, error) {
	for n := 1; ; n++ {
		lease, err := s.open(layerPrefix + strconv.Itoa(n))
		if err != nil {
			return nil, err
		}
		isFree, err := lease.lock.TryLock()
		if err != nil {
			return nil, err
		}
		if isFree {
			lease.dropIfUnsynced()
			return lease.withFolder()
		}
	}
}

func (s Store) open(name string) (*Lease, error) {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return nil, err
	}
	dir := filepath.Join(string(s), name)
	dropIfMarked(dir)
	return &Lease{Dir: dir, lock: flock.New(dir + lockSuffix)}, nil
}

func (l *Lease) withFolder() (*Lease, error) {
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

// dropIfUnsynced drops a layer that was in use when the machine went down, since an overlay's files are not synced.
// While a layer is in use, its lock file names the boot.
func (l *Lease) dropIfUnsynced() {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	last, _ := os.ReadFile(l.lock.Path())
	if len(last) > 0 && string(last) != string(boot) {
		moveToTrash(l.Dir)
	}
	_ = os.WriteFile(l.lock.Path(), boot, 0o600) // on a full disk, the layer is of no use either
}

// Release ends the lease. It does nothing for nil.
func (l *Lease) Release() {
	if l == nil {
		return
	}
	if l.lock.Locked() {
		_ = os.Truncate(l.lock.Path(), 0) // the store may have been deleted
	}
	l.lock.Close()
}

// dropIfMarked drops a part that is marked for it, unless it is in use.
func dropIfMarked(dir string) {
	if _, err := os.Lstat(dir + dropSuffix); err != nil {
		return
	}
	lock := flock.New(dir + lockSuffix)
	defer lock.Close()
	if isFree, _ := lock.TryLock(); isFree {
		moveToTrash(dir)
		os.Remove(dir + dropSuffix)
	}
}

// moveToTrash takes a part away whole, so that no tool finds half a cache. Trim deletes it.
func moveToTrash(dir string) {
	_ = os.Rename(dir, filepath.Join(filepath.Dir(dir), trashPrefix+rand.Text())) // it may not exist
}

// folders lists a store's parts, and its trash.
func (s Store) folders() (parts, trash []string) {
	entries, _ := os.ReadDir(string(s)) // what cannot be listed cannot be trimmed
	for _, entry := range entries {
		path := filepath.Join(string(s), entry.Name())
		if strings.HasPrefix(entry.Name(), trashPrefix) {
			trash = append(trash, path)
		} else if entry.IsDir() {
			parts = append(parts, path)
		}
	}
	return parts, trash
}

// RemoveAll removes as much as it can of a tree that may have read-only folders, as Go's module cache does.
func RemoveAll(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	MakeRemovable(dir)
	os.RemoveAll(dir)
}

// MakeRemovable gives the owner all rights on as many of a tree's folders as it can.
func MakeRemovable(dir string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(path, 0o700)
		}
		return nil
	})
}
