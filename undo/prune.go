package undo

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/atomicfile"
)

const (
	// recent is how long a project's changes are safe from other projects.
	recent = 24 * time.Hour
	// forgottenFile lists, in a project's folder, the conversations that have lost a change to the limits.
	forgottenFile     = "forgotten.json"
	forgottenLifetime = 90 * 24 * time.Hour
)

// makeRoom prunes when a sixteenth of a project's limit has been written, or when a stamp
// shared by all processes is some minutes old, so that most changes list no folder.
func (s *Store) makeRoom(workspace string) {
	limits, stamp := s.limits(), filepath.Join(s.dir, ".pruned")
	info, err := os.Stat(stamp)
	isDue := err != nil || time.Since(info.ModTime()) > 10*time.Minute
	if !isDue && s.written.Load() < min(limits.ProjectBytes, limits.TotalBytes)/16 {
		return
	}
	s.written.Store(0)
	_ = os.WriteFile(stamp, nil, 0o600) // without it we only prune more often
	s.prune(s.projectDir(workspace), limits)
}

// prune deletes what has expired, and then what does not fit. own is the folder of the project that needs the room.
func (s *Store) prune(own string, limits Limits) {
	for _, name := range version1Files(s.dir) {
		if info, err := os.Stat(name); err == nil && time.Since(info.ModTime()) > maxAge {
			discard(name)
		}
	}
	var all []*Change
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if !entry.IsDir() {
			s.pruneNews(entry)
			continue
		}
		dir := filepath.Join(s.dir, entry.Name())
		changes := unexpired(dir)
		shrink(changes, limits.ProjectBytes, func(c *Change) bool { return c != changes[len(changes)-1] })
		all = append(all, changes...)
		if dir == own && len(changes) > 0 {
			all = all[:len(all)-1] // the change that has just been made stays
			limits.TotalBytes -= changes[len(changes)-1].Bytes
		}
	}
	slices.SortFunc(all, func(a, b *Change) int { return a.Time.Compare(b.Time) })
	shrink(all, limits.TotalBytes, func(c *Change) bool { return filepath.Dir(c.file) == own || time.Since(c.Time) > recent })
}

// unexpired returns a project's changes, oldest first, and deletes the others.
func unexpired(dir string) (left []*Change) {
	changes, _ := readProject(dir)
	for i := range slices.Backward(changes) {
		if c := &changes[i]; time.Since(c.Time) > maxAge && !c.Running {
			evict(c)
		} else {
			left = append(left, c)
		}
	}
	// A kill can leave a change's folder without its journal.
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		if _, err := os.Lstat(name + journalSuffix); entry.IsDir() && os.IsNotExist(err) {
			_ = os.RemoveAll(name)
		}
	}
	return left
}

// shrink brings changes, which are oldest first, within a limit. Build output goes first, and then whole changes.
func shrink(changes []*Change, limit int64, mayGo func(*Change) bool) {
	var total int64
	for _, c := range changes {
		total += c.Bytes
	}
	for _, giveUp := range []func(*Change){evictBuilt, evict} {
		for _, c := range changes {
			if total > limit && c.Bytes > 0 && !c.Running && !c.isInterruptedRestore() && mayGo(c) {
				total -= c.Bytes
				giveUp(c)
				total += c.Bytes
			}
		}
	}
}

func evictBuilt(c *Change) {
	if c.BuildBytes == 0 {
		return
	}
	j, err := reopenJournal(c.file)
	if err != nil {
		return
	}
	defer j.file.Close()
	steps, _, err := readSteps(c.file)
	if err != nil || dropBuilt(j, steps) != nil {
		return
	}
	unrecorded := max(0, c.Lost-summarize(steps).Lost)
	c.Summary = summarize(steps)
	c.Lost += unrecorded
	_ = j.add(line{Summary: &c.Summary}) // or else the next reader seals it
}

// evict deletes a change, once it is noted that its conversation can no longer be undone whole.
func evict(c *Change) {
	j, err := reopenJournal(c.file)
	if err != nil {
		return // a job of its command still runs
	}
	j.file.Close()
	if !c.IsUndo() && c.Steps > 0 && noteForgotten(c) != nil {
		return
	}
	discard(c.file)
	c.Bytes = 0
}

// forgotten holds, by conversation, the time of a change that is no longer kept.
type forgotten struct {
	Version       int                  `json:"version"`
	Conversations map[string]time.Time `json:"conversations"`
}

func readForgotten(dir string) map[string]time.Time {
	list := forgotten{Conversations: map[string]time.Time{}}
	text, _ := os.ReadFile(filepath.Join(dir, forgottenFile)) // usually there is none
	_ = json.Unmarshal(text, &list)
	return list.Conversations
}

func noteForgotten(c *Change) error {
	dir := filepath.Dir(c.file)
	known := readForgotten(dir)
	ids := strings.Fields(c.Conversation + " " + c.Agent)
	if !slices.ContainsFunc(ids, func(id string) bool { return known[id].IsZero() }) {
		return nil
	}
	for _, id := range ids {
		known[id] = c.Time
	}
	maps.DeleteFunc(known, func(_ string, at time.Time) bool { return time.Since(at) > forgottenLifetime })
	text, _ := json.Marshal(forgotten{Version: formatVersion, Conversations: known})
	return atomicfile.Write(filepath.Join(dir, forgottenFile), text, 0o600)
}
