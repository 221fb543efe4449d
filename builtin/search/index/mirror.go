package index

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/toolgate/toolgate/builtin/search/tree"
	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/internal/watch"
)

const (
	// bytesPerEntry is what a file costs on the heap, with its watch and the collector's slack.
	bytesPerEntry = 420
	// maxCatchUp is the most changes that a search takes in itself. More are left to the worker.
	maxCatchUp = 20_000
)

// mirror is a workspace's folders, ignored ones too, kept in step with the disk.
// The watcher only says where to look again; what is there is always read from disk.
type mirror struct {
	root    *tree.Folder
	inode   uint64
	user    ignore.User
	loader  *ignore.Loader
	watcher *watch.Watcher
	quota   *watch.Quota
	// entries is counted at each load and each round of summaries, and only grows between them.
	entries, maxEntries int
	// changed is set when there may be files without a summary.
	changed bool
}

// touched holds the names in a folder that something happened to, and for each whether it was removed.
type touched map[string]bool

// refreshLevel says how much a refresh reads again: the touched names, also the ignore rules below, or all.
type refreshLevel uint8

const (
	touchedOnly refreshLevel = iota
	allRules
	everything
)

func newMirror(root string, user ignore.User, quota *watch.Quota) *mirror {
	return &mirror{root: &tree.Folder{Path: root}, user: user, quota: quota}
}

func (m *mirror) clear() {
	if m.watcher != nil {
		m.watcher.Close()
	}
	m.root, m.watcher = &tree.Folder{Path: m.root.Path}, nil
}

// load starts watching and then reads the tree, keeping the summaries of unchanged files.
func (m *mirror) load(stop *atomic.Bool) bool {
	if m.watcher != nil {
		m.watcher.Close()
	}
	info, err := tree.Stat(m.root.Path)
	m.inode = info.Inode
	m.entries = 0
	m.loader = ignore.NewLoader(m.user)
	fits := func() bool { return m.entries <= m.maxEntries && !stop.Load() }
	m.watcher = watch.New([]string{m.root.Path}, watch.Options{Files: m.quota, Descend: func(dir string) bool {
		return fits() && !ignore.IsRepositoryData(filepath.Base(dir))
	}})
	m.watcher.Scan(func(watch.Entry) { m.entries++ })
	if err != nil || !fits() || !m.watcher.Drain(func(watch.Entry) {}) {
		return false
	}
	m.entries, m.changed = 0, true
	m.refresh(m.root, nil, everything)
	return m.catchUp()
}

// catchUp takes in every change so far, and reports whether the mirror can be trusted.
func (m *mirror) catchUp() bool {
	dirty, count := map[string]touched{}, 0
	trusted := m.watcher.Drain(func(e watch.Entry) {
		count++
		dir, name := filepath.Dir(e.Path), filepath.Base(e.Path)
		if dirty[dir] == nil {
			dirty[dir] = touched{}
		}
		dirty[dir][name] = dirty[dir][name] || e.Gone
		if e.Type.IsDir() && dirty[e.Path] == nil {
			dirty[e.Path] = touched{}
		}
	})
	// Moving a folder above the root raises no event.
	info, err := tree.Stat(m.root.Path)
	rootMoved := err != nil || info.Inode != m.inode
	if !trusted || count > maxCatchUp || rootMoved {
		return false
	}
	for _, dir := range slices.Sorted(maps.Keys(dirty)) {
		if folder := m.find(dir); folder != nil {
			m.refresh(folder, dirty[dir], touchedOnly)
		}
	}
	if m.loader.Stale() {
		m.refresh(m.root, nil, allRules)
	}
	return m.entries <= m.maxEntries
}

func (m *mirror) find(path string) *tree.Folder {
	if path == m.root.Path {
		return m.root
	}
	if strings.HasPrefix(path, m.root.Path) {
		if parent := m.find(filepath.Dir(path)); parent != nil {
			if entry := parent.Listing().Find(filepath.Base(path)); entry != nil {
				return entry.Folder
			}
		}
	}
	return nil
}

func (m *mirror) refresh(folder *tree.Folder, names touched, level refreshLevel) {
	for name := range names {
		if ignore.Affects(name) {
			level = max(level, allRules)
		}
	}
	if folder.Parent == nil {
		m.relist(folder, m.loader.Above(folder.Path), names, level)
	} else {
		m.relist(folder, folder.Parent.Listing().Rules, names, level)
	}
}

// relist publishes a folder's new listing only when all beneath it is ready for a walk.
func (m *mirror) relist(folder *tree.Folder, above ignore.Rules, names touched, level refreshLevel) {
	before, listing := folder.Listing(), folder.List(above, m.loader)
	m.changed = true
	for _, entry := range listing.Entries {
		old := before.Find(entry.Name)
		removed, wasTouched := names[entry.Name]
		if old == nil || level == everything {
			m.entries++
		}
		if old != nil && (removed || !sameKind(old, entry)) {
			old = nil
		}
		switch {
		case entry.Folder != nil && old == nil:
			m.relist(entry.Folder, listing.Rules, nil, level)
		case entry.Folder != nil:
			entry.Folder = old.Folder
			// A folder whose mode changed may have become readable, or ceased to be.
			if wasTouched {
				m.relist(entry.Folder, listing.Rules, nil, max(level, allRules))
			} else if level > touchedOnly {
				m.relist(entry.Folder, listing.Rules, nil, level)
			}
		case old != nil && !wasTouched && level < everything:
			entry.ModTime = old.ModTime
			entry.Summary.Store(old.Summary.Load())
		default:
			m.restat(folder, entry, old, wasTouched)
		}
	}
	folder.Keep(listing)
}

func sameKind(a, b *tree.Entry) bool {
	return a.IsLink == b.IsLink && (a.Folder == nil) == (b.Folder == nil)
}

// restat reads a file's status, and keeps its old summary if that still describes it.
func (m *mirror) restat(folder *tree.Folder, entry, old *tree.Entry, wasTouched bool) {
	var kept *tree.Summary
	if old != nil && !wasTouched {
		kept = old.Summary.Load()
	}
	if kept != nil {
		// This is a new load, and the file's watch ended with the last.
		kept = new(*kept)
		kept.Watched = m.watcher.WatchFile(folder.Path, entry.Name)
	}
	info, _ := tree.Stat(folder.Join(entry.Name)) // if it has gone, an event is on its way
	entry.ModTime = info.ModTime
	if kept != nil && kept.Describes(info) {
		entry.Summary.Store(kept)
	}
}

// eachFile visits regular files until told to stop.
func eachFile(root *tree.Folder, ignoredToo bool, visit func(*tree.Folder, *tree.Entry) bool) {
	wanted := func(entry *tree.Entry) bool { return !entry.IsLink && (ignoredToo || !entry.Ignored) }
	walker := tree.Walker{Enter: wanted, Visit: func(folder *tree.Folder, entries []*tree.Entry) bool {
		return !slices.ContainsFunc(entries, func(entry *tree.Entry) bool { return wanted(entry) && !visit(folder, entry) })
	}}
	walker.Walk(root)
}
