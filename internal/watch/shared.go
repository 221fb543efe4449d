package watch

import (
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
)

const (
	// maxPending is the most changes that wait for one reader. Past it, the reader has to start again.
	maxPending = 20_000
	// A tree that cannot be watched is tried again after a wait that doubles.
	firstRetry = 2 * time.Second
	lastRetry  = 10 * time.Minute
)

// Shared is one Watcher of one tree, with any number of readers. Each learns of
// every change, as if the Watcher were its own. It is safe for concurrent use.
type Shared struct {
	root string

	mu      sync.Mutex // guards the fields below, and those of the readers
	watcher *Watcher
	// rootWas tells when a folder above the root has been moved, which raises no event.
	rootWas fspath.Info
	// top is the root's folder, and snapshotSize the length of its last snapshot.
	top          *folder
	snapshotSize int
	// following holds the readers that have missed nothing since they started.
	following map[*Reader]bool
	// scans counts the Watcher's fresh starts.
	scans   int
	retryAt time.Time
	retry   time.Duration
}

// NewShared returns the shared watcher of a real path. It does nothing until a reader starts.
func NewShared(root string, options Options) *Shared {
	s := &Shared{root: root, following: map[*Reader]bool{}}
	descend := options.Descend
	// Once the watching has failed, the rest of a scan is of no use to anyone.
	options.Descend = func(dir string) bool { return s.watching() && (descend == nil || descend(dir)) }
	options.remember = true
	s.watcher = New([]string{root}, options)
	return s
}

// Root is the tree's path.
func (s *Shared) Root() string { return s.root }

// Collect empties the kernel's queue into the readers'. Calling it now and then keeps the former from overflowing.
func (s *Shared) Collect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.collect()
}

// Close releases the watches.
func (s *Shared) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
}

func (s *Shared) watching() bool { return s.watcher.queue != nil }

func (s *Shared) stop() {
	s.watcher.Close()
	for r := range s.following {
		r.drop()
	}
}

func (s *Shared) collect() {
	trusted := s.watcher.Drain(func(e Entry) {
		for r := range s.following {
			r.pending = append(r.pending, e)
			if len(r.pending) > maxPending {
				r.drop()
			}
		}
	})
	now, _ := fspath.Lstat(s.root) // what cannot be looked at differs too
	rootMoved := now.Device != s.rootWas.Device || now.Inode != s.rootWas.Inode
	if !trusted || rootMoved {
		s.stop()
	}
}

// catchUp reports whether the tree is being watched, and starts that if it can.
func (s *Shared) catchUp() bool {
	s.collect()
	if s.watching() || time.Now().Before(s.retryAt) {
		return s.watching()
	}
	s.scans++
	s.rootWas, _ = fspath.Lstat(s.root) // a missing root gets no watch
	s.watcher.Scan(nil)
	for _, f := range s.watcher.folders {
		if f.isRoot && s.watching() {
			s.top, s.retry = f, 0
			return true
		}
	}
	s.stop()
	s.retry = min(max(2*s.retry, firstRetry), lastRetry)
	s.retryAt = time.Now().Add(s.retry)
	return false
}

// Reader is one party's place in a Shared watcher's changes. It is safe for concurrent use.
type Reader struct {
	shared  *Shared
	pending []Entry
	// watchedFilesIn is the last scan after which it was given a watch on a file.
	watchedFilesIn int
}

// Reader returns a reader that has not started. Close must follow.
func (s *Shared) Reader() *Reader { return &Reader{shared: s} }

// Start has Drain report the changes from now on. It returns false if the tree cannot be watched.
// The watches that the reader had on files end.
func (r *Reader) Start() bool {
	r.shared.mu.Lock()
	defer r.shared.mu.Unlock()
	return r.start()
}

func (r *Reader) start() bool {
	s := r.shared
	r.close()
	if !s.catchUp() {
		return false
	}
	s.following[r] = true
	return true
}

// Snapshot is Start, and also returns what the tree holds now.
func (r *Reader) Snapshot() (_ Snapshot, ok bool) {
	s := r.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	for range 2 {
		if !r.start() {
			break
		}
		packed, ok := s.top.appendList(make([]byte, 0, s.snapshotSize+s.snapshotSize/16))
		if ok {
			s.snapshotSize = len(packed)
			return Snapshot(packed), true
		}
		s.stop()
	}
	return "", false
}

// Drain is [Watcher.Drain]. After it has returned false, the reader must start again.
func (r *Reader) Drain() (changes []Entry, trusted bool) {
	r.shared.mu.Lock()
	defer r.shared.mu.Unlock()
	r.shared.collect()
	changes, r.pending = r.pending, nil
	return changes, r.shared.following[r]
}

// WatchFile is [Watcher.WatchFile].
func (r *Reader) WatchFile(dir, name string) bool {
	s := r.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.following[r] {
		return false
	}
	r.watchedFilesIn = s.scans
	return s.watcher.WatchFile(dir, name)
}

// Close stops the reader, which can start again.
func (r *Reader) Close() {
	r.shared.mu.Lock()
	defer r.shared.mu.Unlock()
	r.close()
}

// close ends the reader's watches on files by ending all. The other readers then start again.
func (r *Reader) close() {
	r.drop()
	if r.watchedFilesIn == r.shared.scans {
		r.shared.stop()
	}
}

func (r *Reader) drop() {
	delete(r.shared.following, r)
	r.pending = nil
}
