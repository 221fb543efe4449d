package undo

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/internal/ignore"
)

const (
	idLength = 8
	// largeFile is the size from which the length of a file is all that is kept before an append.
	largeFile = 64 << 10
)

// Recording is a change in the making. Each Will method is called before the thing happens, which then may still fail.
// One that returns an error has kept nothing, and the thing must not happen. It is safe for concurrent use.
type Recording struct {
	store *Store
	built *ignore.BuildOutput

	mu     sync.Mutex // guards the fields below
	header Header
	// journal is nil until there is a step, and again once the recording is closed. journalFile stays its name.
	journal     *journal
	journalFile string
	steps       []*step
	// sealed counts the steps that have their outcomes.
	sealed  int
	summary Summary
	touched *touched
	// progress is nil unless each change of a command is announced just before it happens.
	progress *progress
	// shared holds the inodes of files with several names that have been copied.
	shared map[uint64]bool
	space  space
	// unlimited lifts the limit on the size of the change.
	unlimited bool
	// acceptsLoss lets a step go ahead when it cannot be kept. unrecorded counts those that could not even be written down.
	acceptsLoss bool
	unrecorded  int
	// folderTime is the mtime of the project's folder at the last seal. Any other change alters it.
	folderTime int64
	// lastUsed is when a step was last announced, and timer runs while there are steps to seal.
	lastUsed time.Time
	timer    *time.Timer
	closed   bool
}

// Begin starts a change. Nothing is stored until it has a step. user says where git's own ignore rules are.
func (s *Store) Begin(origin Origin, user ignore.User) *Recording {
	r := &Recording{store: s, built: ignore.NewBuildOutput(user), header: Header{Origin: origin}}
	r.reset()
	if origin.Command != "" {
		r.progress = newProgress()
	}
	return r
}

// reset makes the next step the first of a new change.
func (r *Recording) reset() {
	r.journal, r.steps, r.sealed, r.summary = nil, nil, 0, Summary{}
	r.touched, r.shared, r.space = &touched{}, map[uint64]bool{}, space{}
}

// AcceptLoss lets steps go ahead that cannot be kept.
func (r *Recording) AcceptLoss() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.acceptsLoss = true
}

// WillMake comes before a file, a folder or a link is made. If the name exists, that will fail.
func (r *Recording) WillMake(e *fspath.Entry) error {
	if e.Info.Exists {
		return nil
	}
	return r.WillRemove(e)
}

// WillRemove comes before a name is removed, or given to another file.
func (r *Recording) WillRemove(e *fspath.Entry) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.record(e, &step{}, allKept, r.keepByLink)
}

// WillWrite comes before a file is opened for writing, which may make it.
func (r *Recording) WillWrite(e *fspath.Entry) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.Info.Exists && !e.Info.Mode.IsRegular() {
		return nil
	}
	// Through one name, a file changes under all of them.
	if e.Info.Links > 1 && !r.shared[e.Info.Inode] {
		err := r.record(e, &step{Shared: true}, allKept, r.keepByCopy)
		r.shared[e.Info.Inode] = err == nil
		return cmp.Or(err, r.keepOtherNames(e))
	}
	return r.record(e, &step{}, allKept, r.keepByCopy)
}

// WillAppend is WillWrite for a file that can only grow.
func (r *Recording) WillAppend(e *fspath.Entry) error {
	if !e.Info.Mode.IsRegular() || e.Info.Size < largeFile || e.Info.Links > 1 {
		return r.WillWrite(e)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.record(e, &step{Action: appends}, lengthKept, nil)
}

// WillChmod comes before a change of mode.
func (r *Recording) WillChmod(e *fspath.Entry) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !e.Info.Exists {
		return nil
	}
	isShared := e.Info.Mode.IsRegular() && e.Info.Links > 1
	err := r.record(e, &step{Action: chmods, Shared: isShared}, modeKept, nil)
	if err != nil || !isShared {
		return err
	}
	return r.keepOtherNames(e)
}

// WillTouch comes before a file's times are set. Unrecorded, that would look like someone else's change.
func (r *Recording) WillTouch(e *fspath.Entry) error {
	r.mu.Lock()
	isWorthACopy := e.Info.Size <= maxCompared && gitrepo.ObjectStore(e.Path) == "" && !r.built.Holds(e.Path, e.Info.Mode)
	r.mu.Unlock()
	if !isWorthACopy {
		return nil
	}
	return r.WillWrite(e)
}

// WillLink comes before a file gets another name, through which it may then be written.
func (r *Recording) WillLink(from *fspath.Entry) error {
	// On the store's own disk, such a write keeps a link that leads back to every name.
	if r.isOnStoresDisk(from) {
		return nil
	}
	return r.WillWrite(from)
}

// WillMove comes before a rename. With exchange, the two swap places.
func (r *Recording) WillMove(from, to *fspath.Entry, exchange bool) error {
	sameFile := from.Info.Inode != 0 && from.Info.Inode == to.Info.Inode
	if !from.Info.Exists || sameFile {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resume(from)
	r.resume(to)
	r.progress.forget(from.Path, from.Info.Mode.IsDir() || exchange)
	r.progress.forget(to.Path, from.Info.Mode.IsDir() || exchange)
	if !exchange {
		if err := r.record(to, &step{}, allKept, r.keepByLink); err != nil {
			return err
		}
	}
	source, own := r.touched.at(from.Path)
	isRecorded := source.coverage == allKept && source.step.number >= r.sealed
	if isRecorded && !exchange && !from.Info.Mode.IsDir() {
		return nil // as for a temp file that takes another's place: both names have their steps
	}
	move := &step{Action: moves, Path: Name(from.Path), To: Name(to.Path), Before: stateOf(from.Info, from.Name), Own: own}
	if exchange {
		move.Action = exchanges
	}
	if err := r.add(move, nil); err != nil {
		return err
	}
	// Whether or not the rename works, nothing is known any more of what stands at either name.
	target, _ := r.touched.at(to.Path)
	*source, *target = touched{}, touched{own: own && !to.Info.Exists}
	return nil
}

// record adds s as the step on an entry, unless the recording has that much of it already. keep saves a file's content.
func (r *Recording) record(e *fspath.Entry, s *step, wanted coverage, keep func(*step, *fspath.Entry) error) error {
	r.resume(e)
	node, own := r.touched.at(e.Path)
	s.Path, s.Before, s.Own = Name(e.Path), stateOf(e.Info, e.Name), own
	s.Built = r.built.Holds(e.Path, e.Info.Mode)
	if s.Built {
		r.progress.forget(e.Path, false)
	} else {
		r.progress.announce(e.Path, r.lastUsed)
	}
	if s.Shared {
		r.progress = nil // the file changes under names that are not announced
	}
	if node.coverage >= wanted && !s.Shared {
		if node.step.number >= r.sealed {
			return nil
		}
		// The step has been sealed, so the new outcome needs one of its own.
		if s.Action == replaces {
			s.Kept, keep = earlier, nil
		}
	}
	var save func() error
	if keep != nil && s.Before.Kind == regular {
		save = func() error { return keep(s, e) }
	}
	if err := r.add(s, save); err != nil {
		return err
	}
	node.coverage, node.step = max(node.coverage, wanted), s
	node.own = node.own || !e.Info.Exists
	return nil
}

// add saves a step's content, if save is not nil, and then writes the step down.
func (r *Recording) add(s *step, save func() error) error {
	if r.closed {
		return errors.New("the change has ended")
	}
	s.number = len(r.steps)
	err := r.open()
	if err == nil && save != nil {
		err = save()
		// Build output is not worth a question.
		if err != nil && (r.acceptsLoss || s.Built) {
			s.Kept, s.Shared, err = lost, false, nil
		}
	}
	if err == nil {
		err = r.journal.add(line{Step: s})
	}
	switch {
	case err == nil:
		r.steps = append(r.steps, s)
		r.sealSoon()
	case r.acceptsLoss:
		r.unrecorded++
	default:
		r.endTornLine()
		return &NotKeptError{Path: string(s.Path), Cause: err}
	}
	return nil
}

// endTornLine keeps what a full disk has left of a line from running into the next.
func (r *Recording) endTornLine() {
	if r.journal != nil {
		_, _ = r.journal.file.WriteString("\n")
	}
}

// open makes the journal, if there is none yet.
func (r *Recording) open() error {
	if r.journal != nil {
		return nil
	}
	if r.store.dir == "" {
		return errors.New("there is no state folder (--state-dir names one)")
	}
	r.header.ID, r.header.Time = strings.ToLower(rand.Text()[:idLength]), time.Now().UTC()
	dir := r.store.projectDir(r.header.Workspace)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// The names sort by time.
	name := filepath.Join(dir, fmt.Sprintf("%020d-%s%s", r.header.Time.UnixNano(), r.header.ID, journalSuffix))
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	opened := &journal{file: file}
	// No reader takes the journal for an abandoned one before it has a header.
	if err := errors.Join(lock(file, true), opened.add(line{Version: formatVersion, Header: &r.header})); err != nil {
		file.Close()
		discard(name)
		return err
	}
	r.journal, r.journalFile = opened, name
	return nil
}

// NotKeptError means that something was about to be changed that could not be put back.
type NotKeptError struct {
	Path  string
	Cause error
}

func (e *NotKeptError) Error() string {
	return fmt.Sprintf("%s cannot be kept for undo: %v", e.Path, e.Cause)
}

func (e *NotKeptError) Unwrap() error { return e.Cause }
