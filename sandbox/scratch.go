package sandbox

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox/cachestore"
	"github.com/toolgate/toolgate/sandbox/sharedtmp"
)

const (
	// The names are short, since the whole path of a socket in the temp folder must fit in about 100 bytes.
	scratchPrefix = "toolgate."
	scratchLock   = "sandbox.lock"
	// maxParentLength is that of the longest $TMPDIR that leaves such a socket enough room.
	maxParentLength = 32
)

// scratch is a launcher's folder on the host. Commands can write only its temp folder.
type scratch struct {
	dir  string
	lock *flock.Flock // held for as long as the folder is in use
}

// newScratch makes the folder outside /tmp, where every conversation's commands can write. It takes lastResort if nothing else will do.
func newScratch(lastResort string) (*scratch, error) {
	parents := []string{"/var/tmp", lastResort}
	chosen := resolve("/", os.TempDir())
	if len(chosen) <= maxParentLength && !fspath.Within(sharedtmp.Dir(), chosen) {
		parents = slices.Insert(parents, 0, chosen)
	}
	var failures []error
	for _, parent := range parents {
		s, err := newScratchIn(resolve("/", parent))
		if err == nil {
			return s, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func newScratchIn(parent string) (*scratch, error) {
	s := scratchAt(filepath.Join(parent, scratchPrefix+rand.Text()[:7]))
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return nil, err
	}
	if err := errors.Join(s.lock.Lock(), os.Mkdir(s.temp(), 0o700)); err != nil {
		s.remove()
		return nil, err
	}
	go sweep(parent)
	return s, nil
}

func scratchAt(dir string) *scratch {
	return &scratch{dir: dir, lock: flock.New(filepath.Join(dir, scratchLock))}
}

func (s *scratch) temp() string { return filepath.Join(s.dir, "tmp") }

// intact is false once somebody has cleaned the host's temp folder.
func (s *scratch) intact() bool {
	_, err := os.Lstat(s.temp())
	return err == nil
}

func (s *scratch) remove() {
	defer s.lock.Close()
	cachestore.RemoveAll(s.dir)
}

// sweep removes the folders that killed processes left behind.
func sweep(parent string) {
	locks, _ := filepath.Glob(filepath.Join(parent, scratchPrefix+"*", scratchLock))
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
