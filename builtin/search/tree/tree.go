// Package tree lists folders and reads files for a search. A folder is either
// listed when a walk reaches it, or kept current by the index; a walk is the same for both.
package tree

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/ignore"
)

// Folder is a directory, by its real path.
type Folder struct {
	Path   string
	Parent *Folder

	listing atomic.Pointer[Listing]
	// load makes the listing of a folder that is not kept.
	load func() *Listing
}

// Listing is what a folder held at one time. It never changes.
type Listing struct {
	// Entries are sorted by name. Only files, folders and links are among them.
	Entries []*Entry
	Rules   ignore.Rules
	// Failed is set if the folder could not be read.
	Failed   bool
	HasLinks bool
	// Names joins the entries' names, each followed by a slash, so that one search can rule them all out.
	Names string
	// folders holds the positions of folders, so that a walk need not touch the other entries.
	folders []int32
}

// Entry is one version of a file, folder or link.
type Entry struct {
	Name string
	// Folder is set for a folder.
	Folder *Folder
	// Summary is set once the index has read the file.
	Summary atomic.Pointer[Summary]
	// ModTime is in nanoseconds, and known only in a kept folder.
	ModTime int64
	IsLink  bool
	Ignored bool
}

// Summary is what the index knows of a file's content. It never changes.
type Summary struct {
	// Serial grows with each summary, so that a query can tell those made after it began.
	Serial uint64
	Blocks []Block
	Stamp  Stamp
	Binary bool
	// StampReliable is set if the stamp was so old when read that any later write must change it.
	StampReliable bool
	// Watched is set if a write through any hard link will be reported. If not, only the stamp tells.
	Watched bool
}

// Describes reports whether the stamp shows a file to be as it was when summarized.
func (s *Summary) Describes(info Info) bool { return s.StampReliable && s.Stamp == info.Stamp }

// Block is a run of whole lines. It starts where the one before it ends.
type Block struct {
	// Slot is where the index keeps the block's signature.
	Slot uint32
	// End and Lines count bytes and lines from the start of the file.
	End, Lines uint32
}

// Stamp tells versions of a file apart.
type Stamp struct {
	Size, Changed int64
	Inode         uint64
}

// Info is what a search needs of a file's status.
type Info struct {
	Stamp
	ModTime int64
}

// Scan returns the folder at a real path, to be listed as it is walked. With no loader, nothing is ignored.
func Scan(path string, loader *ignore.Loader) *Folder {
	var above ignore.Rules
	if loader != nil {
		above = loader.Above(path)
	}
	root := &Folder{Path: path}
	root.loadOnDemand(above, loader)
	return root
}

func (f *Folder) loadOnDemand(above ignore.Rules, loader *ignore.Loader) {
	f.load = sync.OnceValue(func() *Listing {
		listing := f.List(above, loader)
		for _, entry := range listing.Entries {
			if entry.Folder != nil {
				entry.Folder.loadOnDemand(listing.Rules, loader)
			}
		}
		return listing
	})
}

// List reads the folder from disk.
func (f *Folder) List(above ignore.Rules, loader *ignore.Loader) *Listing {
	found, err := readDir(f.Path)
	slices.SortFunc(found, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	listing := &Listing{Entries: make([]*Entry, 0, len(found)), Failed: err != nil}
	if loader != nil {
		listing.Rules = loader.Enter(above, f.Path, func(name string) (fs.FileMode, bool) {
			if i, ok := slices.BinarySearchFunc(found, name, func(e fs.DirEntry, name string) int { return strings.Compare(e.Name(), name) }); ok {
				return found[i].Type(), true
			}
			return 0, false
		})
	}
	found = slices.DeleteFunc(found, func(item fs.DirEntry) bool {
		return item.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 || ignore.IsRepositoryData(item.Name())
	})
	var names []byte
	for _, item := range found {
		names = append(append(names, item.Name()...), '/')
	}
	listing.Names = string(names)
	rest := listing.Names
	for i, item := range found {
		name, kind := rest[:len(item.Name())], item.Type()
		rest = rest[len(name)+1:]
		entry := &Entry{Name: name, IsLink: kind == fs.ModeSymlink, Ignored: listing.Rules.Ignores(f.Path, name, kind.IsDir())}
		listing.HasLinks = listing.HasLinks || entry.IsLink
		if kind.IsDir() {
			entry.Folder = &Folder{Path: f.Join(name), Parent: f}
			listing.folders = append(listing.folders, int32(i))
		}
		listing.Entries = append(listing.Entries, entry)
	}
	return listing
}

func readDir(path string) ([]fs.DirEntry, error) {
	dir, err := fspath.Path{Given: path, Real: path}.Open(os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.ReadDir(-1)
}

// Keep sets the listing of a folder that the index keeps in memory. Walks under way see the old one or the new.
func (f *Folder) Keep(listing *Listing) { f.listing.Store(listing) }

// Kept reports whether the folder's listing is in memory.
func (f *Folder) Kept() bool { return f.load == nil }

// Listing is nil for a folder that is to be kept and has not been read yet.
func (f *Folder) Listing() *Listing {
	if f.Kept() {
		return f.listing.Load()
	}
	return f.load()
}

// Join returns the path of an entry.
func (f *Folder) Join(name string) string { return Join(f.Path, name) }

// Join is [filepath.Join] for a clean path and a single name, which need no cleaning.
func Join(dir, name string) string {
	if os.IsPathSeparator(dir[len(dir)-1]) {
		return dir + name
	}
	return dir + string(filepath.Separator) + name
}

// Below returns the kept folder at a path, or nil.
func (f *Folder) Below(path string) *Folder {
	if path == f.Path {
		return f
	}
	if !fspath.Within(f.Path, path) {
		return nil
	}
	parent := f.Below(filepath.Dir(path))
	if parent == nil {
		return nil
	}
	entry := parent.Listing().Find(filepath.Base(path))
	if entry == nil {
		return nil
	}
	return entry.Folder
}

// Find returns the entry of that name, or nil.
func (l *Listing) Find(name string) *Entry {
	if l != nil {
		if i, ok := slices.BinarySearchFunc(l.Entries, name, func(e *Entry, name string) int { return strings.Compare(e.Name, name) }); ok {
			return l.Entries[i]
		}
	}
	return nil
}

// Walker goes through a tree in the order of its paths.
type Walker struct {
	// Enter says whether to go into a folder. It may be asked more than once.
	Enter func(*Entry) bool
	// Visit receives files and links, a run of one folder's at a time. It returns false to stop.
	Visit func(*Folder, []*Entry) bool
	// Wants, if set, says whether a folder's own files are worth a visit.
	Wants func(*Folder, *Listing) bool
	// Failed, if set, is told of a folder that could not be read.
	Failed func(*Folder)

	ahead chan struct{} // holds a token for each folder being listed in advance
}

// Walk reports whether it got to the end.
func (w *Walker) Walk(folder *Folder) bool {
	listing := folder.Listing()
	if listing.Failed && w.Failed != nil {
		w.Failed(folder)
	}
	if !folder.Kept() {
		w.listAhead(listing)
	}
	wanted := w.Wants == nil || w.Wants(folder, listing)
	visit := func(files []*Entry) bool { return !wanted || len(files) == 0 || w.Visit(folder, files) }
	var start int32
	for _, i := range listing.folders {
		if !visit(listing.Entries[start:i]) {
			return false
		}
		if entry := listing.Entries[i]; w.Enter(entry) && !w.Walk(entry.Folder) {
			return false
		}
		start = i + 1
	}
	return visit(listing.Entries[start:])
}

// listAhead has spare processors list the folders that the walk will come to.
func (w *Walker) listAhead(listing *Listing) {
	if w.ahead == nil {
		w.ahead = make(chan struct{}, runtime.GOMAXPROCS(0)/2)
	}
	var next []*Folder
	for _, i := range listing.folders {
		if entry := listing.Entries[i]; w.Enter(entry) {
			next = append(next, entry.Folder)
		}
	}
	if len(next) < 2 {
		return
	}
	select {
	case w.ahead <- struct{}{}:
		go func() {
			for _, folder := range next[1:] {
				folder.load()
			}
			<-w.ahead
		}()
	default:
	}
}
