// Package watch keeps a picture of folder trees current. It has no goroutine and
// no delay: every change that finished before a call of Drain is reported by it.
//
// Two changes go unseen: a store to a mapped file until it is unmapped, and a
// write through a hard link elsewhere, unless the file was given to WatchFile.
package watch

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolgate/toolgate/internal/fspath"
)

// Options choose what a Watcher follows.
type Options struct {
	// Descend reports whether to look inside a folder below a root. Nil means always.
	// It is called before the folder and its entries are visited.
	Descend func(dir string) bool
	// NamesOnly leaves out writes to files that already exist.
	NamesOnly bool
	// Quota is what the watches count against. Nil means one of this Watcher's own.
	Quota *Quota
	// MaxFolders, unless 0, is the most folders that are watched. A larger tree is not watched at all.
	MaxFolders int

	// remember keeps each folder's names, for [Reader.Snapshot].
	remember bool
}

// Entry is a file or folder that was found, changed or removed. Links are never followed.
type Entry struct {
	Path string
	// Type holds the type bits of the entry's mode.
	Type fs.FileMode
	// Gone says to forget Path and all beneath it. A replaced folder is first gone, then found.
	Gone bool
	// Unlisted marks a folder whose entries could not be read.
	Unlisted bool
	// Linked marks the report of a watch from WatchFile. Path is the name that the file had then.
	Linked bool
}

// Watcher follows the trees under some roots. It is not safe for concurrent use.
type Watcher struct {
	roots   []string
	options Options

	queue   *queue // nil until the first Scan, and wherever changes cannot be trusted
	folders map[int]*folder
	files   map[int]link
	missing []string // roots that did not exist at the last Scan
	// folderWatches is how many of the quota's watches are on folders.
	folderWatches int
	starved       bool
	refused       bool
}

type folder struct {
	id       int
	path     string
	isRoot   bool
	children map[string]*folder
	// files, packed as in a [Snapshot], and subfolders are true of the disk only while remembered is set.
	files      string
	subfolders []string
	remembered bool
}

// event says that something happened to the named entry of a watched folder,
// or with no name, to what is watched itself.
type event struct {
	id   int
	name string
	// relinked is set when a folder was made, moved or removed.
	relinked bool
}

// New returns a watcher of roots, which are real paths. It does nothing until Scan.
func New(roots []string, options Options) *Watcher {
	options.Quota = cmp.Or(options.Quota, &Quota{})
	return &Watcher{roots: Outermost(roots), options: options}
}

// Outermost leaves out the folders that lie in others.
func Outermost(dirs []string) (roots []string) {
	for _, dir := range slices.Sorted(slices.Values(dirs)) {
		if !slices.ContainsFunc(roots, func(outer string) bool { return fspath.Within(outer, dir) }) {
			roots = append(roots, dir)
		}
	}
	return roots
}

// Scan starts afresh and visits every entry, roots included, each folder before its
// entries. A caller with a walker of its own passes nil and walks afterwards.
func (w *Watcher) Scan(visit func(Entry)) {
	if visit == nil {
		visit = func(Entry) {}
	}
	w.Close()
	w.queue = newQueue(w.roots, w.options.NamesOnly)
	w.folders = map[int]*folder{}
	w.files = map[int]link{}
	w.missing, w.starved = nil, false
	w.refused = w.queue == nil && UserLimit() > 0
	for _, root := range w.roots {
		if isDir(root) {
			w.enter(&folder{path: root, isRoot: true}, visit)
		} else {
			w.missing = append(w.missing, root)
		}
	}
}

// Drain visits what changed since the last Scan or Drain, and everything in a new
// folder. It returns false if that may be incomplete, and the caller must Scan:
// before the first Scan, after an overflow or a mount, past the limit on watches,
// on a network filesystem, and on every system but Linux.
func (w *Watcher) Drain(visit func(Entry)) (trusted bool) {
	if w.queue == nil {
		return false
	}
	events, complete := w.queue.read()
	if !complete || slices.ContainsFunc(w.missing, isDir) || slices.ContainsFunc(events, w.movesRoot) {
		w.Close()
		return false
	}
	// Removals go first, so that a moved folder gives up its watches before it takes them again.
	for _, e := range events {
		if parent := w.folders[e.id]; parent != nil && e.relinked && e.name != "" {
			w.forget(parent.children[e.name])
			delete(parent.children, e.name)
			visit(Entry{Path: filepath.Join(parent.path, e.name), Type: fs.ModeDir, Gone: true})
		}
	}
	seen := map[event]bool{}
	for _, e := range events {
		e.relinked = false
		if !seen[e] {
			seen[e] = true
			w.revisit(e, visit)
		}
	}
	return w.queue != nil
}

// Close releases the watches. Scan starts again.
func (w *Watcher) Close() {
	if w.queue != nil {
		w.queue.close()
		w.options.Quota.giveBack(len(w.files) + w.folderWatches)
		w.queue, w.files, w.folderWatches = nil, nil, 0
	}
}

// Starved reports whether the watching that the last Scan began has ended for want of watches.
func (w *Watcher) Starved() bool { return w.starved }

// Refused reports whether the system has watches, but gave the last Scan no inotify instance.
func (w *Watcher) Refused() bool { return w.refused }

func (w *Watcher) movesRoot(e event) bool {
	f := w.folders[e.id]
	return f != nil && f.isRoot && e.name == "" && e.relinked
}

func (w *Watcher) revisit(e event, visit func(Entry)) {
	w.revisitFile(e.id, visit)
	if parent := w.folders[e.id]; parent != nil && e.name != "" {
		parent.remembered = false
		w.found(parent, e.name, w.look(filepath.Join(parent.path, e.name)), visit)
	}
}

func (w *Watcher) found(parent *folder, name string, entry Entry, visit func(Entry)) {
	isNewFolder := entry.Type.IsDir() && parent.children[name] == nil
	descends := isNewFolder && (w.options.Descend == nil || w.options.Descend(entry.Path))
	if !descends {
		visit(entry)
		return
	}
	child := &folder{path: entry.Path}
	if w.enter(child, visit) {
		if parent.children == nil {
			parent.children = map[string]*folder{}
		}
		parent.children[name] = child
	}
}

// enter watches a folder and then lists it, so that no new entry falls between the two.
func (w *Watcher) enter(f *folder, visit func(Entry)) (watched bool) {
	f.id, watched = w.watch(f.path)
	if watched {
		if w.folders[f.id] != nil {
			w.Close() // one folder under two names: its events would reach only one
		}
		w.folders[f.id] = f
	}
	entries, err := os.ReadDir(f.path)
	unlisted := errors.Is(err, fs.ErrPermission) || err != nil && isDir(f.path)
	if unlisted && (f.isRoot || watched) {
		w.Close()
	}
	if w.options.remember && err == nil {
		f.remember(entries)
	}
	visit(Entry{Path: f.path, Type: fs.ModeDir, Unlisted: unlisted})
	for _, entry := range entries {
		w.found(f, entry.Name(), Entry{Path: filepath.Join(f.path, entry.Name()), Type: entry.Type()}, visit)
	}
	return watched
}

func (w *Watcher) watch(path string) (id int, ok bool) {
	if w.queue == nil {
		return 0, false
	}
	if w.options.MaxFolders > 0 && w.folderWatches >= w.options.MaxFolders {
		w.starved = true
		w.Close()
		return 0, false
	}
	id, err := w.queue.add(path)
	if err == nil {
		w.folderWatches++
		w.options.Quota.takeAnyway()
	}
	w.yieldIfExhausted(err)
	// The parent's watch tells when a missing or forbidden entry changes.
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		w.Close()
	}
	return id, err == nil
}

func (w *Watcher) forget(f *folder) {
	if f == nil {
		return
	}
	for _, child := range f.children {
		w.forget(child)
	}
	delete(w.folders, f.id)
	if w.queue != nil {
		w.queue.remove(f.id)
		w.folderWatches--
		w.options.Quota.giveBack(1)
	}
}

func (w *Watcher) look(path string) Entry {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrPermission) {
		w.Close() // it may well be there, in a folder that has been shut
	}
	if err != nil {
		return Entry{Path: path, Gone: true}
	}
	return Entry{Path: path, Type: info.Mode().Type()}
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
