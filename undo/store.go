// Package undo keeps what files held before tools changed them, and puts it back.
//
// Each change is one file, which appears whole or not at all, so processes share
// a store with no lock. It holds a line of JSON and then the bytes that the change
// replaced: a restore is refused unless the file is as the change left it, so the
// unchanged head and tail need no copy.
package undo

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
)

const (
	formatVersion = 1
	suffix        = ".change"
	// pendingSuffix follows suffix until the change is known to have been made.
	pendingSuffix = ".tmp"
	idLength      = 8
	// blockSize is the least that a change counts towards the cap.
	blockSize = 4096

	defaultMaxBytes = 256 << 20
	defaultMaxAge   = 7 * 24 * time.Hour
)

// Store is a folder of changes. It is safe for concurrent use.
type Store struct {
	// MaxBytes and MaxAge cap the store: the oldest changes go first. Set them before use.
	MaxBytes int64
	MaxAge   time.Duration

	dir     string
	mu      sync.Mutex // guards written
	written int64      // since the last pruning
}

// New returns the store in dir, which is made on first use, for its owner only.
func New(dir string) *Store {
	return &Store{MaxBytes: defaultMaxBytes, MaxAge: defaultMaxAge, dir: dir}
}

// Change is one tool call's change to one file.
type Change struct {
	ID           string    `json:"id"`
	Time         time.Time `json:"time"`
	Workspace    string    `json:"workspace"`
	Conversation string    `json:"conversation"`
	Tool         string    `json:"tool"`
	// Path is the file's real path.
	Path string `json:"path"`
	// Created is set if there was no file before, so that restoring removes it.
	Created bool `json:"created,omitempty"`
}

type record struct {
	Version int `json:"version"`
	Change
	// Head and Tail count the bytes at each end that the change left alone.
	Head   int    `json:"head"`
	Tail   int    `json:"tail"`
	Before uint64 `json:"before,string"`
	After  uint64 `json:"after,string"`
}

// Keep records a change that is about to be made, and fills in its ID and Time. Call Confirm or Forget after it.
func (s *Store) Keep(change Change, before, after []byte) (Change, error) {
	change.ID, change.Time = strings.ToLower(rand.Text()[:idLength]), time.Now().UTC()
	head, tail := CommonEnds(before, after)
	header, err := json.Marshal(record{formatVersion, change, head, tail, xxhash.Sum64(before), xxhash.Sum64(after)})
	if err != nil {
		return change, err
	}
	data := slices.Concat(header, []byte("\n"), before[head:len(before)-tail])
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return change, err
	}
	s.makeRoom(int64(len(data)))
	err = os.WriteFile(s.fileOf(change)+pendingSuffix, data, 0o600)
	if err != nil {
		s.Forget(change)
	}
	return change, err
}

// Confirm notes that a kept change has been made.
func (s *Store) Confirm(change Change) {
	_ = os.Rename(s.fileOf(change)+pendingSuffix, s.fileOf(change)) // if it stays pending, List looks at the file
}

// Forget drops a change: one that was restored, or that was not made after all.
func (s *Store) Forget(change Change) {
	_ = os.Remove(s.fileOf(change) + pendingSuffix)
	_ = os.Remove(s.fileOf(change)) // if it stays, restoring it is refused
}

// List returns the changes made in a workspace, or with "" in any, newest first.
func (s *Store) List(workspace string) ([]Change, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var changes []Change
	next := map[string]record{} // by path, the change that followed the one in hand
	for _, entry := range slices.Backward(entries) {
		name, pending := strings.CutSuffix(entry.Name(), pendingSuffix)
		if !strings.HasSuffix(name, suffix) {
			continue
		}
		// One that is damaged, of a later format or just pruned must not hide the rest.
		found, err := readRecord(filepath.Join(s.dir, entry.Name()), io.Discard, 0)
		if err != nil || workspace != "" && found.Workspace != workspace || time.Since(found.Time) > s.MaxAge {
			continue
		}
		if pending {
			if !wasMade(found, next) {
				continue
			}
			s.Confirm(found.Change)
		}
		next[found.Path] = found
		changes = append(changes, found.Change)
	}
	return changes, nil
}

// wasMade reports whether a change whose process was killed reached its file: the next change, or else the disk, shows its result.
func wasMade(change record, next map[string]record) bool {
	if later, ok := next[change.Path]; ok {
		return !later.Created && later.Before == change.After
	}
	data, err := atomicfile.ReadWhole(fspath.Path{Given: change.Path, Real: change.Path}, atomicfile.MaxSize)
	return err == nil && xxhash.Sum64(data) == change.After
}

// fileOf names changes so that they sort by time.
func (s *Store) fileOf(change Change) string {
	return filepath.Join(s.dir, fmt.Sprintf("%020d-%s%s", change.Time.UnixNano(), change.ID, suffix))
}

// readRecord also copies up to limit of the replaced bytes to body.
func readRecord(name string, body io.Writer, limit int64) (record, error) {
	var found record
	file, err := os.Open(name)
	if err != nil {
		return found, err
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	header, _ := reader.ReadBytes('\n')
	if json.Unmarshal(header, &found) != nil || found.Version != formatVersion {
		return found, fmt.Errorf("%s is damaged, or from another version of toolgate", name)
	}
	_, err = io.Copy(body, io.LimitReader(reader, limit))
	return found, err
}

// makeRoom prunes when a sixteenth of the cap has been written, or when a stamp
// shared by all processes is a minute old, so that most changes list no folder.
func (s *Store) makeRoom(size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size = max(size, blockSize)
	s.written += size
	stamp := filepath.Join(s.dir, ".pruned")
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()) < min(time.Minute, s.MaxAge) && s.written < s.MaxBytes/16 {
		return
	}
	s.written = 0
	_ = os.WriteFile(stamp, nil, 0o600) // without it we only prune more often
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range slices.Backward(entries) {
		info, err := entry.Info()
		if err != nil || !strings.Contains(entry.Name(), suffix) {
			continue
		}
		if size += max(info.Size(), blockSize); size > s.MaxBytes || time.Since(info.ModTime()) > s.MaxAge {
			_ = os.Remove(filepath.Join(s.dir, entry.Name())) // another process may have been first
		}
	}
}

// CommonEnds counts the bytes that a and b share at their start and, of the rest, at their end.
func CommonEnds(a, b []byte) (head, tail int) {
	most := min(len(a), len(b))
	for _, step := range []int{4096, 1} {
		for head+step <= most && bytes.Equal(a[head:head+step], b[head:head+step]) {
			head += step
		}
	}
	for _, step := range []int{4096, 1} {
		for head+tail+step <= most && bytes.Equal(a[len(a)-tail-step:len(a)-tail], b[len(b)-tail-step:len(b)-tail]) {
			tail += step
		}
	}
	return head, tail
}

// Describe says what a change was, in a few words.
func (change Change) Describe(workspace string) string {
	path, verb := change.Path, "changed"
	if fspath.Within(workspace, path) {
		path, _ = filepath.Rel(workspace, path)
	}
	if change.Created {
		verb = "created"
	}
	return change.Tool + " " + verb + " " + path
}
