package watch

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// Listing is what one folder holds.
type Listing struct {
	Dir string
	// Names has, for each entry, a letter for its type, its name and a slash.
	Names string
	// Unlisted marks a folder whose entries could not be read.
	Unlisted bool
}

// Entries yields each name with its type, which is that of a folder, a link, or else 0.
func (l Listing) Entries() iter.Seq2[string, fs.FileMode] {
	return func(yield func(string, fs.FileMode) bool) {
		for rest := l.Names; rest != ""; {
			var item string
			item, rest, _ = strings.Cut(rest, "/")
			var kind fs.FileMode
			switch item[0] {
			case 'd':
				kind = fs.ModeDir
			case 'l':
				kind = fs.ModeSymlink
			}
			if !yield(item[1:], kind) {
				return
			}
		}
	}
}

func packNames(entries []fs.DirEntry) string {
	var names []byte
	for _, entry := range entries {
		letter := byte('-')
		switch entry.Type() {
		case fs.ModeDir:
			letter = 'd'
		case fs.ModeSymlink:
			letter = 'l'
		}
		names = append(names, letter)
		names = append(names, entry.Name()...)
		names = append(names, '/')
	}
	return string(names)
}

// listings returns every folder that was looked into, reading again those that have changed.
// It fails if a watched one can no longer be read, since no event would show its entries when it opens again.
func (w *Watcher) listings() (all []Listing, ok bool) {
	all = make([]Listing, 0, len(w.folders))
	for _, f := range w.folders {
		if !f.remembered {
			entries, err := os.ReadDir(f.path)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, false
			}
			f.names, f.remembered = packNames(entries), err == nil
		}
		listing := Listing{Dir: f.path, Names: f.names}
		all = append(all, listing)
		for name, kind := range listing.Entries() {
			if kind.IsDir() && f.children[name] == nil && isShut(filepath.Join(f.path, name)) {
				all = append(all, Listing{Dir: filepath.Join(f.path, name), Unlisted: true})
			}
		}
	}
	return all, true
}

func isShut(dir string) bool {
	file, err := os.Open(dir + "/") // the slash fails for a pipe that has taken its place
	if err == nil {
		file.Close()
	}
	return errors.Is(err, fs.ErrPermission)
}
