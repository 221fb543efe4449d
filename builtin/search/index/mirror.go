package index

import (
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/toolgate/toolgate/builtin/search/tree"
	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/internal/watch"
)

const (
	// bytesPerEntry is what a file costs on the heap, with its watch and the collector's slack.
	bytesPerEntry = 420
)

// mirror is a workspace's folders, ignored ones too, kept in step with the disk.
// The watcher only says where to look again; what is there is always read from disk.
type mirror struct {
	root    *tree.Folder
	user    ignore.User
	loader  *ignore.Loader
	changes *watch.Reader
	// stop ends a load early.
	stop *atomic.Bool
	// entries is counted at each load and each round of summaries, and only grows between them.
	entries, maxEntries int
	// files is how many were to be searched at the last round of summaries.
	files int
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

func (m *mirror) clear() {
	m.changes.Close()
	m.root = &tree.Folder{Path: m.root.Path}
}

// load starts watching and then reads the tree, keeping the summaries of unchanged files.
func (m *mirror) load(maxEntries int) (listed, watched bool) {
	m.loader = ignore.NewLoader(m.user)
	m.entries, m.maxEntries, m.changed = 0, maxEntries, true
	watched = m.changes.Start()
	if !watched && !watch.IsLocal(m.root.Path) {
		return false, false
	}
	listed = m.refresh(m.root, nil, everything)
	return listed, listed && watched && m.catchUp()
}

// catchUp takes in every change so far, and reports whether the mirror can be trusted.
func (m *mirror) catchUp() bool {
	changes, trusted := m.changes.Drain()
	if !trusted {
		return false
	}
	dirty := map[string]touched{}
	for _, e := range changes {
		dir, name := filepath.Dir(e.Path), filepath.Base(e.Path)
		if dirty[dir] == nil {
			dirty[dir] = touched{}
		}
		dirty[dir][name] = dirty[dir][name] || e.Gone
		if e.Type.IsDir() && dirty[e.Path] == nil {
			dirty[e.Path] = touched{}
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirty)) {
		folder := m.root.Below(dir)
		if folder != nil && !m.refresh(folder, dirty[dir], touchedOnly) {
			return false
		}
	}
	return !m.loader.Stale() || m.refresh(m.root, nil, allRules)
}

// refresh reports whether it got to the end.
func (m *mirror) refresh(folder *tree.Folder, names touched, level refreshLevel) bool {
	for name := range names {
		if ignore.Affects(name) {
			level = max(level, allRules)
		}
	}
	if folder.Parent == nil {
		return m.relist(folder, m.loader.Above(folder.Path), names, level)
	}
	return m.relist(folder, folder.Parent.Listing().Rules, names, level)
}

// relist publishes a folder's new listing only when all beneath it is ready for a walk. It reports whether it got that far.
func (m *mirror) relist(folder *tree.Folder, above ignore.Rules, names touched, level refreshLevel) bool {
	if m.entries > m.maxEntries || m.stop.Load() {
		return false
	}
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
		finished := true
		switch {
		case entry.Folder != nil && old == nil:
			finished = m.relist(entry.Folder, listing.Rules, nil, level)
		case entry.Folder != nil:
			entry.Folder = old.Folder
			// A folder whose mode changed may have become readable, or ceased to be.
			if wasTouched {
				finished = m.relist(entry.Folder, listing.Rules, nil, max(level, allRules))
			} else if level > touchedOnly {
				finished = m.relist(entry.Folder, listing.Rules, nil, level)
			}
		case old != nil && !wasTouched && level < everything:
			entry.ModTime = old.ModTime
			entry.Summary.Store(old.Summary.Load())
		default:
			m.restat(folder, entry, old, wasTouched)
		}
		if !finished {
			return false
		}
	}
	folder.Keep(listing)
	return true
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
		kept.Watched = m.changes.WatchFile(folder.Path, entry.Name)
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
