package undo

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
)

const (
	// maxCompared is the size up to which files are compared by content, where their times leave a doubt.
	maxCompared = 1 << 20
	// maxWriterChecks is how many of a change's first and of its last steps are checked for a process that still writes.
	maxWriterChecks = 64
)

// Seal notes what the steps so far have left behind, and returns what the caller should be told of them.
// The recording can go on.
func (r *Recording) Seal() Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seal()
	return r.report()
}

// Close seals the change for the last time. The command's processes have gone.
func (r *Recording) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil {
		r.timer.Stop()
	}
	r.closed = true
	r.finish()
	r.journal = nil
}

func (r *Recording) seal() {
	if r.journal == nil || r.sealed == len(r.steps) {
		return
	}
	fresh := r.steps[r.sealed:]
	outcomes := findOutcomes(r.progress.asLeft(), r.journalFile, fresh, sealing{hashes: r.header.Path != "", findsWriters: r.header.Command != ""})
	for _, s := range fresh {
		if s.after != nil || s.isMove() {
			continue
		}
		// With no outcome the step is gone, and the next on its path must keep the content anew.
		if node, _ := r.touched.at(string(s.Path)); node.step == s && s.Kept != earlier {
			node.coverage, node.step = nothingYet, nil
		}
	}
	clear(r.shared)
	r.progress.sealed()
	r.sealed = len(r.steps)
	r.writeSeal(outcomes)
}

func (r *Recording) writeSeal(outcomes []outcome) {
	before := r.summary.Bytes
	r.summary = summarize(r.steps)
	r.summary.Lost += r.unrecorded
	// If this fails, the next reader seals it.
	_ = r.journal.add(line{Outcomes: outcomes}, line{Summary: &r.summary})
	r.store.written.Add(r.summary.Bytes - before)
	r.folderTime = r.projectFolderTime()
}

// Discard ends a recording whose steps are known not to have been made, and stores nothing.
func (r *Recording) Discard() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.journal != nil {
		r.journal.file.Close()
		discard(r.journalFile)
	}
	r.journal, r.closed = nil, true
}

// finish seals and closes the journal, and makes room for the next.
func (r *Recording) finish() {
	if r.journal == nil {
		return
	}
	r.seal()
	if outcomes := r.finishedWrites(); outcomes != nil {
		r.writeSeal(outcomes)
	}
	name := r.journalFile
	r.journal.file.Close()
	if r.summary.Steps == 0 && r.header.Undoes == nil {
		discard(name)
		return
	}
	r.store.makeRoom(r.header.Workspace)
}

// finishedWrites returns new outcomes for the files that were open for writing at a seal, and that the command has done with.
// Once it has ended, a process that still has one open is somebody else's, such as a person's server.
func (r *Recording) finishedWrites() (outcomes []outcome) {
	disk, logs := newTree(), filledLogs{}
	for _, s := range slices.Backward(r.steps) {
		if s.after != nil && s.after.Open {
			outcomes = append(outcomes, r.finishWrite(s, disk.at(string(s.Path)), logs)...)
		}
		logs.note(s)
	}
	return outcomes
}

// finishWrite returns the step's new outcome, if it has one. n is the file as it is now.
func (r *Recording) finishWrite(s *step, n *node, logs filledLogs) []outcome {
	path := string(s.Path)
	last, _ := r.touched.at(path)
	isOpen := hasWriter(path)
	if last.step != s || n.err != nil || n.Inode != s.after.Inode || isOpen && !r.closed {
		return nil
	}
	// Even a query writes to the index of a database's log, which its other users keep right.
	isSharedIndex := isOpen && strings.HasSuffix(path, logIndexSuffix) && n.Inode == s.Before.Inode
	if s.Kept != earlier && !logs[path] && (isSharedIndex || isUnchanged(n, r.journalFile, s)) {
		s.after = nil
		removeKept(r.journalFile, s)
		return []outcome{{Step: s.number, Withdrawn: true}}
	}
	*s.after = n.state
	return []outcome{{Step: s.number, After: *s.after}}
}

// sealAbandoned seals a journal whose writer was killed.
func sealAbandoned(name string) (Summary, error) {
	j, err := reopenJournal(name)
	if err != nil {
		return Summary{}, err
	}
	defer j.file.Close()
	if _, last, err := readEnds(name); err == nil && last.Summary != nil {
		return *last.Summary, nil // its writer finished after all
	}
	info, err := j.file.Stat()
	if err != nil {
		return Summary{}, err
	}
	steps, sealed, err := readSteps(name)
	if err != nil {
		return Summary{}, err
	}
	outcomes := findOutcomes(newTree(), name, steps[sealed:], sealing{lastWrite: info.ModTime().Add(2 * heartbeat).UnixNano()})
	summary := summarize(steps)
	summary.Interrupted = true
	if _, err := j.file.WriteString("\n"); err != nil { // the last line may be torn
		return summary, err
	}
	return summary, j.add(line{Outcomes: outcomes}, line{Summary: &summary})
}

// sealing says how outcomes are found.
type sealing struct {
	// hashes has the content hashed, so that a later touch does not count as a change.
	hashes bool
	// findsWriters looks for files that a process still writes.
	findsWriters bool
	// lastWrite, unless 0, is the time after which a change on disk is somebody else's.
	lastWrite int64
	logs      filledLogs
}

// findOutcomes plays steps backwards from the tree as it is, to learn which of them happened and what each left.
// It deletes what was kept for the others.
func findOutcomes(t *tree, journalFile string, steps []*step, how sealing) (outcomes []outcome) {
	how.logs = filledLogs{}
	for i, s := range slices.Backward(steps) {
		nearAnEnd := i < maxWriterChecks || i >= len(steps)-maxWriterChecks
		s.after = how.outcomeOf(t, journalFile, s, nearAnEnd)
		how.logs.note(s)
		if s.after == nil {
			removeKept(journalFile, s)
			continue
		}
		outcomes = append(outcomes, outcome{Step: s.number, After: *s.after})
		if s.Before.Kind != absent {
			t.assumeFolder(filepath.Dir(string(s.Path)))
		}
		t.reverse(journalFile, s)
	}
	separateLinks(journalFile, steps)
	return outcomes
}

// outcomeOf returns nil if the step changed nothing. t is the tree just after it.
func (how sealing) outcomeOf(t *tree, journalFile string, s *step, checkWriter bool) *state {
	if t.at(string(cmp.Or(s.To, s.Path))).isClosedOff() {
		return &state{Kind: unseen}
	}
	if s.isMove() {
		moved := t.at(string(s.To))
		if moved.Kind != s.Before.Kind || moved.Inode != s.Before.Inode {
			return nil
		}
		return new(moved.state)
	}
	n := t.at(string(s.Path))
	after := n.state
	isOnDisk := n.Kind == regular && n.onDisk != ""
	after.Open = how.findsWriters && checkWriter && isOnDisk && s.Action != chmods && hasWriter(n.onDisk)
	switch {
	case s.Action == chmods && (n.Kind != s.Before.Kind || n.Mode == s.Before.Mode):
		return nil
	case !after.Open && !how.logs[string(s.Path)] && isUnchanged(n, journalFile, s):
		return nil
	case how.lastWrite != 0 && isOnDisk && n.changed > how.lastWrite:
		after.Modified = -1 // which no file matches
	case isOnDisk && (how.hashes || gitrepo.IsIndex(string(s.Path))):
		after.Hash = n.hash(string(s.Path))
	}
	return &after
}

// isUnchanged reports whether n is what the step found, as after a call that failed or a file that was only read.
func isUnchanged(n *node, journalFile string, s *step) bool {
	path, before := string(s.Path), keptNode(journalFile, s)
	switch {
	case s.Action == chmods:
		return false
	case n.Kind != regular || before.Kind != regular:
		// A folder that was removed and made again keeps its step, for the sake of its inode.
		return n.looksLike(s.Before) && n.Inode == s.Before.Inode
	case gitrepo.IsIndex(path):
		return n.hash(path) == before.hash(path)
	case !n.looksLike(s.Before) || n.Inode != s.Before.Inode:
		return false
	case n.overtaken:
	case s.Kept == inJournal, s.Kept == copied && s.Before.Size <= maxCompared:
		return n.hash(path) == before.hash(path) // the clock may not have ticked
	}
	return true
}

// separateLinks turns into a copy each kept link to a file that still has a name outside the store, and so could change.
func separateLinks(journalFile string, steps []*step) {
	names := map[uint64]uint64{} // in the store, by inode
	written := map[uint64]bool{}
	for _, s := range steps {
		if s.after != nil && s.Kept == linked {
			names[s.Before.Inode]++
		}
		written[s.Before.Inode] = written[s.Before.Inode] || s.Shared && s.Action == replaces
	}
	for _, s := range steps {
		// Build output is often linked to a package manager's store, which never changes it.
		if s.after == nil || s.Kept != linked || s.Links < 2 || s.Built || written[s.Before.Inode] {
			continue
		}
		name := keptFile(journalFile, s)
		if info, err := fspath.Lstat(name); err == nil && info.Links > names[s.Before.Inode] {
			_ = replaceByCopy(name, s.Before) // the link is still the next best thing
		}
	}
}

func replaceByCopy(name string, like state) error {
	source, err := os.Open(name)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := copyToNew(name+".copy", source); err != nil {
		return err
	}
	if err := setAttributes(name+".copy", like); err != nil {
		return err
	}
	return os.Rename(name+".copy", name)
}

func summarize(steps []*step) Summary {
	summary := Summary{Bytes: blockSize}
	refilled := refilledByMoves(steps)
	for _, s := range steps {
		if s.after == nil {
			continue
		}
		summary.Steps++
		summary.Bytes += s.size()
		if !s.Built {
			summary.Work++
		} else if s.Kept != inJournal {
			summary.BuildBytes += s.size()
		}
		if s.Kept == lost {
			summary.Lost++
		}
		_, inGit := gitrepo.Inside(string(s.Path))
		switch {
		case inGit, s.Kept == earlier, s.Own && s.Before.Kind != absent:
		case s.isMove():
			summary.Moved++
		case s.Before.Kind == folder, s.Before.Kind == absent && s.after.Kind == folder:
		case s.Before.Kind == absent:
			summary.Made++
		case s.after.Kind == absent && !refilled[s]:
			summary.Removed++
		default:
			summary.Overwritten++
		}
	}
	return summary
}
