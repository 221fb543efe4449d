package index

import (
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

// A workspace that is small, too large or cannot be watched is tried again after a wait that doubles.
const (
	firstRetry = 2 * time.Second
	lastRetry  = 10 * time.Minute
)

// Index is one workspace's. It is safe for concurrent use.
type Index struct {
	minFiles int
	// spare is the memory that the index may use. It must be called without mu.
	spare  func() int
	size   atomic.Int64
	closed atomic.Bool

	mu sync.Mutex // guards the fields below
	// While ready is set, mirror is current and searches may use it. Otherwise only the worker may.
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
}

func newIndex(root string, user ignore.User, quota *watch.Quota, minFiles int, spare func() int) *Index {
	return &Index{mirror: newMirror(root, user, quota), minFiles: minFiles, spare: spare, retry: firstRetry, leastRoom: 1 << 20}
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
	x.mu.Lock()
	defer x.mu.Unlock()
	for x.due() {
		if x.ready {
			x.mirror.changed = false
			x.unlocked(x.summarizeAll)
			continue
		}
		var loaded bool
		x.unlocked(func() { loaded = x.load() })
		x.ready = loaded
		if loaded {
			x.retry = firstRetry
		} else {
			x.retryAt = time.Now().Add(x.retry)
			x.retry = min(2*x.retry, lastRetry)
			x.free()
		}
	}
	if x.closed.Load() {
		x.free()
	}
	close(x.working)
	x.working = nil
}

func (x *Index) unlocked(do func()) {
	x.mu.Unlock()
	defer x.mu.Lock()
	do()
}

// load watches and lists the workspace, if it is of a size to be worth it.
func (x *Index) load() bool {
	// The list may take most of the memory: it is all that Glob needs.
	x.mirror.maxEntries = x.spare() * 3 / 4 / bytesPerEntry
	return hasFiles(x.mirror.root.Path, x.minFiles) && x.mirror.load(&x.closed)
}

func hasFiles(root string, least int) bool {
	walker := tree.Walker{
		Enter: func(*tree.Entry) bool { return true },
		Visit: func(_ *tree.Folder, files []*tree.Entry) bool {
			least -= len(files)
			return least > 0
		},
	}
	return !walker.Walk(tree.Scan(root, nil))
}

// close leaves the freeing to the worker, if there is one.
func (x *Index) close() {
	x.closed.Store(true)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.working == nil {
		x.free()
	}
}

func (x *Index) free() {
	x.mirror.clear()
	if x.signatures != nil {
		offheap.Free(x.signatures.memory)
	}
	x.ready, x.signatures, x.weights = false, nil, nil
	x.size.Store(0)
}
