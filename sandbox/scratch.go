package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const scratchPrefix = "toolgate-sandbox-"

// scratch is a launcher's folder on the host. Commands can write only its temp folder.
type scratch struct {
	dir  string
	lock *flock.Flock // held for as long as the folder is in use
}

func newScratch() (*scratch, error) {
	parent, err := filepath.EvalSymlinks(os.TempDir())
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, scratchPrefix)
	if err != nil {
		return nil, err
	}
	s := scratchAt(dir)
	if err := errors.Join(s.lock.Lock(), os.Mkdir(s.temp(), 0o700)); err != nil {
		s.remove()
		return nil, err
	}
	go sweep(parent)
	return s, nil
}

func scratchAt(dir string) *scratch {
	return &scratch{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
}

func (s *scratch) temp() string { return filepath.Join(s.dir, "tmp") }

// intact is false once somebody has cleaned the host's temp folder.
func (s *scratch) intact() bool {
	_, err := os.Lstat(s.temp())
	return err == nil
}

func (s *scratch) remove() {
	defer s.lock.Close()
	if os.RemoveAll(s.dir) == nil {
		return
	}
	// Go's module cache, for one, is made of read-only folders.
	root, err := os.OpenRoot(s.dir)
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
	os.RemoveAll(s.dir)
}

// sweep removes the folders that killed processes left behind.
func sweep(parent string) {
	locks, _ := filepath.Glob(filepath.Join(parent, scratchPrefix+"*", "lock"))
	for _, lock := range locks {
		// A new folder's owner may be about to lock it.
		s := scratchAt(filepath.Dir(lock))
		if info, err := os.Lstat(s.dir); err != nil || !info.IsDir() || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if free, _ := s.lock.TryLock(); free {
			s.remove()
		}
	}
}
