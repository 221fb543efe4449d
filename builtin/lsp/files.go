package lsp

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/watch"
)

// The kinds of change, as the protocol numbers them.
const (
	created = 1 + iota
	changed
	deleted
)

type change struct {
	path string
	URI  string `json:"uri"`
	Type int    `json:"type"`
}

// files follows the sources and project files under a root.
type files struct {
	watcher    *watch.Watcher
	definition definition
	known      map[string]fs.FileInfo
}

func watchFiles(root string, d definition) *files {
	descend := func(dir string) bool {
		return !slices.Contains([]string{".git", "node_modules", ".venv", "__pycache__"}, filepath.Base(dir))
	}
	f := &files{definition: d, known: map[string]fs.FileInfo{}, watcher: watch.New([]string{root}, watch.Options{Descend: descend})}
	f.changes()
	return f
}

func (f *files) matters(path string) bool {
	return f.definition.language(path) != "" || listsPackages(path) ||
		slices.Contains([]string{".json", ".toml", ".yaml", ".yml", ".mod", ".sum", ".work", ".lock", ".cfg"}, filepath.Ext(path))
}

// listsPackages reports whether a change to path means that packages were installed, in folders that are not watched.
func listsPackages(path string) bool {
	return slices.Contains([]string{"package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "uv.lock", "poetry.lock", "node_modules", ".venv"}, filepath.Base(path))
}

// changes lists what has happened since the last call.
func (f *files) changes() (found []change) {
	// toCheck maps a path to whether it is known to have been written.
	toCheck := map[string]bool{}
	trusted := f.watcher.Drain(func(e watch.Entry) {
		if f.matters(e.Path) {
			toCheck[e.Path] = true
		}
		if e.Gone && e.Type.IsDir() {
			for path := range f.known {
				if fspath.Within(e.Path, path) {
					toCheck[path] = true
				}
			}
		}
	})
	if !trusted {
		for path := range f.known {
			toCheck[path] = false
		}
		f.watcher.Scan(func(e watch.Entry) {
			if f.matters(e.Path) {
				toCheck[e.Path] = false
			}
		})
	}
	for path, written := range toCheck {
		before, kind := f.known[path], changed
		now, err := os.Lstat(path)
		switch {
		case err != nil && before == nil:
			continue
		case err != nil:
			kind = deleted
		case before == nil:
			kind = created
		case !written && atomicfile.SameVersion(before, now):
			continue
		}
		f.known[path] = now
		if kind == deleted {
			delete(f.known, path)
		}
		found = append(found, change{path, uriOf(path), kind})
	}
	return found
}
