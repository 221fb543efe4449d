package watch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Snapshot is the names in a tree, packed to be sent. Each entry is a letter for its type, its name and
// a slash. A folder's is followed by its own entries, and a lone slash ends each list.
type Snapshot string

const (
	fileLetter     = '-'
	linkLetter     = 'l'
	folderLetter   = 'd'
	unlistedLetter = 'u'
)

// Replay is what to do with a snapshot's entries.
type Replay struct {
	// Visit gets each entry as in a Scan, but with the type 0 for all that is no folder or link.
	Visit func(Entry)
	// Descend is as in [Options].
	Descend func(dir string) bool
	// Matters returns a test for the names of a folder's files. Those that fail it are left out.
	Matters func(dir string) func(name string) bool
}

// Play goes through the snapshot of a root.
func (r Replay) Play(root string, snapshot Snapshot) {
	r.Visit(Entry{Path: root, Type: fs.ModeDir})
	r.playList(root, &snapshot)
}

func (r Replay) playList(dir string, rest *Snapshot) {
	matters := r.Matters(dir)
	for letter, name := rest.next(); name != ""; letter, name = rest.next() {
		if letter == fileLetter && !matters(name) {
			continue
		}
		path := dir + string(os.PathSeparator) + name
		switch {
		case letter == fileLetter:
			r.Visit(Entry{Path: path})
		case letter == linkLetter:
			r.Visit(Entry{Path: path, Type: fs.ModeSymlink})
		case r.Descend(path):
			r.Visit(Entry{Path: path, Type: fs.ModeDir, Unlisted: letter == unlistedLetter})
			r.playList(path, rest)
		default:
			r.Visit(Entry{Path: path, Type: fs.ModeDir})
			rest.skipList()
		}
	}
}

// next takes off the first entry. The name is "" at the end of a list.
func (s *Snapshot) next() (letter byte, name string) {
	item, rest, _ := strings.Cut(string(*s), "/")
	*s = Snapshot(rest)
	if item == "" {
		return 0, ""
	}
	return item[0], item[1:]
}

func (s *Snapshot) skipList() {
	for letter, name := s.next(); name != ""; letter, name = s.next() {
		if letter == folderLetter || letter == unlistedLetter {
			s.skipList()
		}
	}
}

func appendEntry(packed []byte, letter byte, name string) []byte {
	packed = append(packed, letter)
	packed = append(packed, name...)
	return append(packed, '/')
}

// remember keeps a folder's entries for snapshots.
func (f *folder) remember(entries []fs.DirEntry) {
	var files []byte
	f.subfolders = nil
	for _, entry := range entries {
		switch entry.Type() {
		case fs.ModeDir:
			f.subfolders = append(f.subfolders, entry.Name())
		case fs.ModeSymlink:
			files = appendEntry(files, linkLetter, entry.Name())
		default:
			files = appendEntry(files, fileLetter, entry.Name())
		}
	}
	f.files, f.remembered = string(files), true
}

// appendList packs all beneath a folder, reading again what has changed. It fails if a watched folder
// can no longer be read, since no event would show its entries when it opens again.
func (f *folder) appendList(packed []byte) (_ []byte, ok bool) {
	if !f.remembered {
		entries, err := os.ReadDir(f.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, false
		}
		f.remember(entries) // if it has gone, an event is on its way
	}
	packed = append(packed, f.files...)
	for _, name := range f.subfolders {
		child, letter := f.children[name], byte(folderLetter)
		if child == nil && isShut(filepath.Join(f.path, name)) {
			letter = unlistedLetter
		}
		packed = appendEntry(packed, letter, name)
		if child == nil {
			packed = append(packed, '/') // it is not looked into, or is new and comes with the next changes
			continue
		}
		packed, ok = child.appendList(packed)
		if !ok {
			return nil, false
		}
	}
	return append(packed, '/'), true
}

func isShut(dir string) bool {
	file, err := os.Open(dir + "/") // the slash fails for a pipe that has taken its place
	if err == nil {
		file.Close()
	}
	return errors.Is(err, fs.ErrPermission)
}
