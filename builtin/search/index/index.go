package index

import (
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/builtin/search/offheap"
	"github.com/toolgate/toolgate/builtin/search/pattern"
	"github.com/toolgate/toolgate/builtin/search/tree"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/internal/watch"
)

// A workspace that is too large or cannot be watched is read again after a wait that doubles.
const (
	firstRetry = 2 * time.Second
	lastRetry  = 10 * time.Minute
)

// Index is one workspace's. It is safe for concurrent use.
type Index struct {
	spec Spec
	// spare is the memory that the index may use. It must be called without mu.
	spare  func() int
	size   atomic.Int64
	closed atomic.Bool
	// restore reads the saved index, the first time. It must be called without mu.
	restore func()

	mu sync.Mutex // guards the fields below
	// While ready is set, mirror is current and searches may use it. Otherwise they may only look up summaries in it.
	mirror  *mirror
	ready   bool
	retryAt time.Time
	retry   time.Duration
	// working is closed when the worker ends, and nil while there is none.
	working chan struct{}

	signatures *signatures // nil until the worker has taken a sample
	weights    *weights
	// bitsPerHash is the length of a signature for each bit that is set in it.
	bitsPerHash float64
	serial      uint64
	// leastRoom is the memory for signatures that is set aside however small the tree.
	leastRoom float64
	// unsaved counts the summaries made since savedAt.
	unsaved int
	savedAt time.Time
}

func newIndex(spec Spec, watcher *watch.Shared, spare func() int) *Index {
	x := &Index{spec: spec, spare: spare, retry: firstRetry, leastRoom: 1 << 20}
	x.mirror = &mirror{root: &tree.Folder{Path: spec.Root}, user: spec.User, changes: watcher.Reader(), stop: &x.closed}
	x.restore = sync.OnceFunc(x.readSaved)
	return x
}

// Folder returns the folder at a real path as it is now, or nil if the caller must scan.
func (x *Index) Folder(path string) *tree.Folder {
	x.mu.Lock()
	defer x.mu.Unlock()
	folder, _ := x.current(path)
	return folder
}

// Search is Folder for a search of files' text, which also gets the blocks that may match.
func (x *Index) Search(path string, p *pattern.Pattern) (*tree.Folder, *Candidates) {
	x.mu.Lock()
	defer x.mu.Unlock()
	folder, ignored := x.current(path)
	switch {
	case folder == nil || ignored:
		return nil, nil
	case x.signatures == nil:
		return folder, nil
	}
	return folder, x.signatures.candidates(p, x.weights, x.serial)
}

// Remembers reports whether Recall may be of use for a search of a folder. Only one of the whole tree is worth reading the saved index for.
func (x *Index) Remembers(path string) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.signatures != nil || path == x.spec.Root && x.spec.IsSaved()
}

// Recall is for a search that lists the tree itself. It returns the tree as it once was, and the blocks
// that may match. A summary in that tree holds only for a file that it [tree.Summary.Describes].
func (x *Index) Recall(p *pattern.Pattern) (*tree.Folder, *Candidates) {
	x.restore()
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.signatures == nil {
		return x.mirror.root, nil
	}
	return x.mirror.root, x.signatures.candidates(p, x.weights, x.serial)
}

// current returns the up-to-date folder at a path. ignored reports that rules from above leave it out: a search that names it must then scan.
func (x *Index) current(path string) (folder *tree.Folder, ignored bool) {
	if !x.ready || x.closed.Load() || !fspath.Within(x.mirror.root.Path, path) {
		return nil, false
	}
	x.ready = x.mirror.catchUp()
	if !x.ready {
		return nil, false
	}
	folder = x.mirror.root
	for name := range strings.FieldsFuncSeq(ignore.Relative(folder.Path, path), func(r rune) bool { return r == '/' }) {
		listing := folder.Listing()
		entry := listing.Find(name)
		if entry == nil || entry.Folder == nil {
			return nil, false
		}
		folder = entry.Folder
		ignored = ignored || entry.Ignored || listing.Rules.IgnoresAll(folder.Path)
	}
	return folder, ignored
}

// Improve starts whatever building is due, in the background. A search calls it
// when it has its answer, so that the two do not compete.
func (x *Index) Improve() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.working == nil && x.due() {
		x.working = make(chan struct{})
		go x.work()
	}
}

// Wait returns when no building is under way.
func (x *Index) Wait() {
	x.mu.Lock()
	working := x.working
	x.mu.Unlock()
	if working != nil {
		<-working
	}
}

func (x *Index) due() bool {
	if x.ready {
		return !x.closed.Load() && x.mirror.changed
	}
	return !x.closed.Load() && time.Now().After(x.retryAt)
}

func (x *Index) work() {
	lowerPriority()
	x.restore()
	x.mu.Lock()
	defer x.mu.Unlock()
	for x.due() {
		if x.ready {
			x.mirror.changed = false
			x.unlocked(x.summarizeAll)
		} else {
			x.load()
		}
		if time.Since(x.savedAt) > saveInterval {
			x.saveIfWorthwhile()
		}
	}
	close(x.working)
	x.working = nil
}

func (x *Index) unlocked(do func()) {
	x.mu.Unlock()
	defer x.mu.Lock()
	do()
}

// load lists the workspace, and watches it if it can. It is called with mu, which it lets go meanwhile.
func (x *Index) load() {
	var listed, watched bool
	x.unlocked(func() {
		// The list may take most of the memory: it is all that Glob needs.
		listed, watched = x.mirror.load(x.spare() * 3 / 4 / bytesPerEntry)
		if listed && !watched {
			x.summarizeAll()
		}
		debug.FreeOSMemory()
	})
	x.ready = watched
	if watched {
		x.retry = firstRetry
		return
	}
	x.retryAt = time.Now().Add(x.retry)
	x.retry = min(2*x.retry, lastRetry)
	if !listed && !x.closed.Load() {
		x.free()
	}
}

// close is for when no search uses the index any more.
func (x *Index) close() {
	x.closed.Store(true)
	x.Wait()
	x.mu.Lock()
	defer x.mu.Unlock()
	x.saveIfWorthwhile()
	x.free()
}

func (x *Index) free() {
	x.mirror.clear()
	if x.signatures != nil {
		offheap.Free(x.signatures.memory)
	}
	x.ready, x.signatures, x.weights, x.unsaved = false, nil, nil, 0
	x.size.Store(0)
}
