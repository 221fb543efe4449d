package undo

import (
	"os"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
)

// A command can run for hours, or leave processes behind. This file keeps its changes in order among those of other calls.

// heartbeat is how often a recording shows that it is alive or, in the background, is sealed.
const heartbeat = time.Second

// Detach says that the call has returned. From now on the recording seals itself as it goes.
func (r *Recording) Detach() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.header.Background = true
}

func (r *Recording) sealSoon() {
	if r.timer == nil {
		r.timer = time.AfterFunc(heartbeat, r.tick)
	}
}

func (r *Recording) tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = nil
	switch {
	case r.journal == nil || r.sealed == len(r.steps):
	case r.header.Background && time.Since(r.lastUsed) >= quietTime:
		r.seal()
	default:
		// After a kill, the journal's time tells the command's writes from later ones.
		_ = os.Chtimes(r.journalFile, time.Time{}, time.Now())
		r.progress.settle(time.Now())
		r.sealSoon()
	}
}

// quietTime is long enough for the call that a step announced to have been made.
const quietTime = 100 * time.Millisecond

// resume comes before each step. It starts a new change if, since the last seal, another was made or someone else changed e.
func (r *Recording) resume(e *fspath.Entry) {
	r.lastUsed = time.Now()
	if r.sealed == 0 {
		return
	}
	overtaken := r.sealed == len(r.steps) && r.projectFolderTime() != r.folderTime
	if !overtaken && !r.changedSinceSeal(e) {
		return
	}
	r.finish()
	r.reset()
}

func (r *Recording) changedSinceSeal(e *fspath.Entry) bool {
	node, _ := r.touched.at(e.Path)
	if node.step == nil || node.step.after == nil || node.step.after.Open {
		return false
	}
	return !node.step.after.looksLike(stateOf(e.Info, e.Name))
}

func (r *Recording) projectFolderTime() int64 {
	info, _ := fspath.Lstat(r.store.projectDir(r.header.Workspace))
	return info.Modified
}
