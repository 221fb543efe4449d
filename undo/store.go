// Package undo keeps what edits and commands replace, and puts it back.
//
// A change is one call's journal: a step for each thing that it was about to overwrite, remove, move or make,
// written before that happened. When the call ends the journal is sealed with what each step left behind.
// A restore plays the steps backwards, first on a model of the tree to see that nothing has changed since,
// and then on the disk. It is recorded like any other change, so it can be undone, or taken back after a kill.
package undo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// Limits bound a store.
type Limits struct {
	// ProjectBytes is the most that one project keeps, and so the largest change that can be kept.
	ProjectBytes int64
	TotalBytes   int64
}

// LimitsOf returns those that the settings give.
func LimitsOf(settings config.Undo) Limits {
	return Limits{ProjectBytes: int64(settings.MaxProjectMB) << 20, TotalBytes: int64(settings.MaxTotalMB) << 20}
}

// DefaultLimits returns those that hold with no settings.
func DefaultLimits() Limits { return LimitsOf(config.Defaults().Undo) }

// maxAge is how long a change is kept.
const maxAge = 7 * 24 * time.Hour

// Store is a folder with the changes of all projects. It is safe for concurrent use, by several processes too.
type Store struct {
	dir    string
	limits func() Limits
	// written counts the bytes kept since the last pruning.
	written atomic.Int64
}

// New returns the store in dir, which is made on first use, for its owner only.
func New(dir string, limits func() Limits) *Store {
	return &Store{dir: dir, limits: limits}
}

// projectDir is the folder of one workspace's changes.
func (s *Store) projectDir(workspace string) string {
	return filepath.Join(s.dir, rawjson.Digest(workspace)[:16])
}

// List returns a workspace's changes that have not been undone, newest first. Restores are among them.
// It first takes back any restore that was killed halfway.
func (s *Store) List(workspace string) ([]Change, error) {
	changes, err := s.read(workspace)
	if err != nil || !slices.ContainsFunc(changes, Change.isInterruptedRestore) {
		return changes, err
	}
	unlock, err := s.lockProject(workspace)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return s.recover(workspace)
}

// read is List without the recovery.
func (s *Store) read(workspace string) ([]Change, error) {
	changes, err := readProject(s.projectDir(workspace))
	if err != nil {
		return nil, err
	}
	changes = append(changes, readVersion1(s.dir, workspace)...)
	slices.SortStableFunc(changes, func(a, b Change) int { return b.Time.Compare(a.Time) })
	return withoutUndone(changes), nil
}

// readProject returns the changes in a project's folder, newest first.
func readProject(dir string) (changes []Change, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range slices.Backward(entries) {
		if !strings.HasSuffix(entry.Name(), journalSuffix) {
			continue
		}
		// One that is damaged, of a later format or just pruned must not hide the rest.
		if change, err := readChange(filepath.Join(dir, entry.Name())); err == nil {
			changes = append(changes, change)
		}
	}
	return changes, nil
}

// withoutUndone drops what changed nothing, has expired, or has been restored. changes are newest first.
func withoutUndone(changes []Change) (left []Change) {
	undone, restoredPaths := map[string]bool{}, map[string][]Name{}
	for _, change := range changes {
		change.restoredPaths = restoredPaths[change.ID]
		isEmpty := change.Steps == 0 && !change.Running && !change.isInterruptedRestore()
		if !undone[change.ID] && !isEmpty && time.Since(change.Time) <= maxAge {
			left = append(left, change)
		}
		if change.Running || change.Interrupted {
			continue
		}
		for _, id := range change.Undoes {
			undone[id] = undone[id] || change.Paths == nil
		}
		change.addPathsUndone(restoredPaths)
	}
	return left
}

// addPathsUndone adds, by id, the parts of other changes that a finished restore stands for having taken back.
func (c Change) addPathsUndone(byID map[string][]Name) {
	if c.Running || c.Interrupted {
		return
	}
	for id, paths := range c.PathsUndone {
		byID[id] = append(byID[id], paths...)
	}
	if c.Paths == nil {
		return
	}
	for _, id := range c.Undoes {
		byID[id] = append(byID[id], c.Paths...)
	}
}

// lockProject makes restores in one project take turns.
func (s *Store) lockProject(workspace string) (unlock func(), err error) {
	dir := s.projectDir(workspace)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lock(file, true); err != nil {
		file.Close()
		return nil, err
	}
	return func() { file.Close() }, nil
}
