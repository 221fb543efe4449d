package undo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/toolgate/toolgate/internal/fspath"
)

const (
	// smallFile is the size up to which a copy goes into the journal itself.
	smallFile = 16 << 10
	// blockSize is the least that a kept file or a journal counts towards the limits.
	blockSize = 4096
	// maxReserve is the most that is left free on a disk. A small disk is left a fiftieth.
	maxReserve = 256 << 20
)

var errDiskFull = errors.New("the disk is nearly full")

// space is what a recording knows of the room that it has.
type space struct {
	// used counts the bytes kept, and built the part that is build output.
	used, built int64
	// free is what the disk had to spare, less the copies made since. measured says that it has been looked up.
	free     int64
	measured bool
	// folder is the one for kept files that was made last.
	folder string
}

// keepByLink gives a file that is about to lose its name another one, in the store. That costs no time and no copy.
func (r *Recording) keepByLink(s *step, e *fspath.Entry) error {
	if err := r.reserve(s, 0); err != nil {
		return err
	}
	if e.LinkAs(r.keptFile(s)) != nil {
		return r.keepByCopy(s, e) // the store is on another disk, or the file is another user's
	}
	s.Kept = linked
	if e.Info.Links > 1 {
		s.Links = e.Info.Links
	}
	r.count(s)
	return nil
}

func (r *Recording) keepByCopy(s *step, e *fspath.Entry) error {
	source, err := e.Open(os.O_RDONLY, 0)
	if err != nil {
		return errors.Unwrap(err) // the path in it would mean nothing
	}
	defer source.Close()
	if s.Before.Size <= smallFile && !s.Shared {
		s.Kept = inJournal
		s.Data, err = io.ReadAll(io.LimitReader(source, s.Before.Size))
		r.count(s)
		return err
	}
	if err := r.reserve(s, s.Before.Size); err != nil {
		return err
	}
	if err := copyToNew(r.keptFile(s), source); err != nil {
		return err
	}
	s.Kept = copied
	s.Shared = s.Shared && e.LinkAs(sharedFile(r.journalFile, s)) == nil
	r.count(s)
	return nil
}

// copyToNew shares the blocks where the filesystem can: io.Copy between files asks for that.
func copyToNew(name string, source *os.File) error {
	target, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	err = errors.Join(err, target.Close())
	if err != nil {
		_ = os.Remove(name)
	}
	return err
}

func (r *Recording) keptFile(s *step) string { return keptFile(r.journalFile, s) }

// reserve makes sure that a file fits the limits, and that the disk can take newBytes more.
// On a full disk even a link is refused, since the removal may be meant to free space.
func (r *Recording) reserve(s *step, newBytes int64) error {
	limits := r.store.limits()
	most := min(limits.ProjectBytes, limits.TotalBytes)
	fits := func() bool { return r.unlimited || r.space.used+s.Before.Size <= most }
	if !fits() && !s.Built && r.space.built > 0 {
		r.dropBuilt()
	}
	if !fits() {
		return fmt.Errorf("with it the change would pass the %d MB that are kept for a project (the setting undo.maxProjectMB)", most>>20)
	}
	if !r.space.measured {
		free, size, err := diskSpace(r.store.dir)
		if err != nil {
			return err
		}
		r.space.free, r.space.measured = free-min(maxReserve, size/50), true
	}
	if r.space.free < newBytes && !r.unlimited {
		return errDiskFull
	}
	r.space.free -= newBytes
	folder := filepath.Dir(r.keptFile(s))
	if folder == r.space.folder {
		return nil
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	r.space.folder = folder
	return nil
}

func (r *Recording) count(s *step) {
	r.space.used += s.size()
	if s.Built && s.Kept != inJournal {
		r.space.built += s.size()
	}
}

// size is what the step's content takes in the store.
func (s *step) size() int64 {
	switch s.Kept {
	case inJournal:
		return s.Before.Size
	case copied, linked:
		return max(s.Before.Size, blockSize)
	}
	return 0
}

// dropBuilt gives up the copies of build output, to make room for work.
func (r *Recording) dropBuilt() {
	if dropBuilt(r.journal, r.steps) == nil {
		r.space.used -= r.space.built
		r.space.built = 0
	}
}

// dropBuilt says so in the journal before it deletes anything.
func dropBuilt(j *journal, steps []*step) error {
	if err := j.add(line{BuildDropped: true}); err != nil {
		return err
	}
	for _, s := range steps {
		if s.Built {
			removeKept(j.file.Name(), s)
		}
	}
	forgetBuilt(steps)
	return nil
}

func removeKept(journalFile string, s *step) {
	if s.Kept == copied || s.Kept == linked {
		_ = os.Remove(keptFile(journalFile, s))
	}
	if s.Shared {
		_ = os.Remove(sharedFile(journalFile, s))
	}
}
