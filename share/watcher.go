package share

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/watch"
)

// smallTreeIdle is how long an unused watcher of small trees keeps its inotify instance. A user has about 128 of those,
// a client that has left does not say so, and to scan such a tree again takes milliseconds.
const smallTreeIdle = time.Minute

// WatchOptions choose what a [Watcher] follows.
type WatchOptions struct {
	Dialer Dialer
	// Rationed is as in a [Tree].
	Rationed bool
	// Descend reports whether to look inside a folder below a root. With a Dialer that has a
	// server, it must refuse the folders in .git that [gitrepo.MayHoldControls] does.
	Descend func(dir string) bool
	// Matters returns a test for the names of a folder's files. A scan may leave out those that fail it.
	Matters func(dir string) func(name string) bool
}

// Watcher is a [watch.Watcher] of names that leaves its large trees to the server.
type Watcher struct {
	roots   []string
	options WatchOptions

	mu sync.Mutex // guards the fields below, against idle
	// idle calls release. It is nil until the first Scan.
	idle  *time.Timer
	feeds []*feed
	// own follows the other trees. It is nil until the first Scan.
	own *watch.Watcher
	// keepsLarge is set if one of those is large.
	keepsLarge bool
	// stalled is set once the server has left a request unanswered.
	stalled bool
	// outgrown is set once trees that seemed small have had too many folders.
	outgrown bool
}

// NewWatcher returns a watcher of roots, which are real paths. It does nothing until Scan.
func NewWatcher(roots []string, options WatchOptions) *Watcher {
	return &Watcher{roots: watch.Outermost(roots), options: options}
}

// Scan is [watch.Watcher.Scan], but may visit an entry twice.
func (w *Watcher) Scan(visit func(watch.Entry)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.scan(visit)
	w.idle = time.AfterFunc(smallTreeIdle, w.release)
}

func (w *Watcher) scan(visit func(watch.Entry)) {
	// The old connections keep the trees watched until the new ones do.
	defer closeFeeds(w.feeds)
	w.feeds = nil
	w.close()
	var rest []string
	w.keepsLarge = false
	for _, root := range w.roots {
		isLarge := w.outgrown || HasEntries(root, LargeTree)
		if !isLarge || !w.follow(root, visit) {
			rest = append(rest, root)
			w.keepsLarge = w.keepsLarge || isLarge
		}
	}
	options := watch.Options{NamesOnly: true, Descend: w.options.Descend}
	// A small tree that grows past this ends the watching, and so comes to be shared.
	if !w.keepsLarge || w.options.Rationed {
		options.MaxFolders = LargeTree * len(rest)
	}
	w.own = watch.New(rest, options)
	if len(rest) > 0 {
		w.own.Scan(visit)
	}
	if w.own.Starved() && !w.keepsLarge && !w.outgrown {
		w.outgrown = true
		w.scan(visit)
	}
}

// follow scans a tree through the server, if that can be done.
func (w *Watcher) follow(root string, visit func(watch.Entry)) bool {
	hasWatches := watch.UserLimit() > 0
	if !hasWatches || w.stalled || filepath.Dir(root) == root {
		return false
	}
	// The first try can meet a server that is just leaving.
	for range 2 {
		conn, err := w.options.Dialer.dial(hello{Tree: Tree{Root: root, Rationed: w.options.Rationed}})
		if err != nil {
			continue
		}
		f := &feed{root: root, options: &w.options, conn: conn}
		err = f.scan(visit)
		if err == nil {
			w.feeds = append(w.feeds, f)
			return true
		}
		conn.Close()
		w.stalled = errors.Is(err, os.ErrDeadlineExceeded)
		if w.stalled || errors.Is(err, errUntrusted) {
			break
		}
	}
	return false
}

// Drain is [watch.Watcher.Drain], but may report writes to files too.
func (w *Watcher) Drain(visit func(watch.Entry)) (trusted bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.own == nil {
		return false
	}
	w.idle.Reset(smallTreeIdle)
	for _, f := range w.feeds {
		if !f.drain(visit) {
			return false
		}
	}
	return len(w.feeds) == len(w.roots) || w.own.Drain(visit)
}

// Starved reports whether a large tree goes unwatched, for want of watches or of an inotify instance.
func (w *Watcher) Starved() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.own == nil {
		return false
	}
	return w.own.Starved() || w.keepsLarge && w.own.Refused()
}

// Close releases the watches. Scan starts again.
func (w *Watcher) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.close()
}

// release is Close, if all the trees are small.
func (w *Watcher) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.feeds == nil && !w.keepsLarge {
		w.close()
	}
}

func (w *Watcher) close() {
	if w.idle != nil {
		w.idle.Stop()
	}
	closeFeeds(w.feeds)
	if w.own != nil {
		w.own.Close()
	}
	w.feeds, w.own = nil, nil
}

func closeFeeds(feeds []*feed) {
	for _, f := range feeds {
		f.conn.Close()
	}
}
