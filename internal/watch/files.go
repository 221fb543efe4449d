package watch

import (
	"path/filepath"
	"sync"
)

// Quota limits the watches of some Watchers together, since all of a user's programs draw on one supply.
// Folders get theirs regardless, and files what is left. The zero value is ready, and safe for concurrent use.
type Quota struct {
	mu          sync.Mutex // guards the fields below
	known       bool
	limit, used int
}

// NewQuota returns a quota of so many watches, instead of a share of the system's limit.
func NewQuota(limit int) *Quota { return &Quota{known: true, limit: limit} }

func (q *Quota) take() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.known {
		// Most are left to the user's editor.
		q.known, q.limit = true, UserLimit()*45/100
	}
	if q.used >= q.limit {
		return false
	}
	q.used++
	return true
}

func (q *Quota) takeAnyway() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.used++
}

func (q *Quota) giveBack(count int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.used -= count
}

// halve is for when the user's supply has run out.
func (q *Quota) halve() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.known, q.limit = true, q.used/2
}

// link is a name of a watched file. Its two parts share memory with the caller's strings.
type link struct {
	dir, name string
	next      *link
}

// WatchFile makes Drain report the next change to a file, whichever of its hard links
// that comes through, even one made later. It returns false if there is no watch to spare.
// Scan ends the watch too.
func (w *Watcher) WatchFile(dir, name string) bool {
	if w.queue == nil || !w.options.Quota.take() {
		return false
	}
	id, err := w.queue.addOnce(filepath.Join(dir, name))
	first, known := w.files[id]
	if err != nil || known {
		w.options.Quota.giveBack(1)
	}
	switch {
	case err != nil:
		w.yieldIfExhausted(err)
		return false
	case known && !first.has(dir, name):
		w.files[id] = link{dir, name, new(first)}
	case !known:
		w.files[id] = link{dir: dir, name: name}
	}
	if w.folders[id] != nil {
		w.Close() // a folder has taken the file's place, and its own watch was just replaced
	}
	return w.queue != nil
}

func (l *link) has(dir, name string) bool {
	for ; l != nil; l = l.next {
		if l.name == name && l.dir == dir {
			return true
		}
	}
	return false
}

// yieldIfExhausted gives up every watch, so that other programs can have some, and takes fewer next time.
func (w *Watcher) yieldIfExhausted(err error) {
	if isExhausted(err) {
		w.options.Quota.halve()
		w.starved = true
		w.Close()
	}
}

// revisitFile reports all names of a file whose watch has fired, and thereby ended.
func (w *Watcher) revisitFile(id int, visit func(Entry)) {
	first, ok := w.files[id]
	if !ok {
		return
	}
	delete(w.files, id)
	w.options.Quota.giveBack(1)
	for l := &first; l != nil; l = l.next {
		entry := w.look(filepath.Join(l.dir, l.name))
		entry.Linked = true
		visit(entry)
	}
}
