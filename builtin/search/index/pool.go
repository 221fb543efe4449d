// Package index keeps large workspaces' file lists in memory, with a signature
// of each file's text that rules out most files, and most of the rest, for a search.
//
// It only narrows: what it lets through is read from disk and matched. While a tree is
// watched, the index takes in every change that has finished before each use. Otherwise, as when it has just
// been read from its file, what it knows of a file holds only if the file's stamp is the same.
package index

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/watch"
)

// Spec says which index is wanted. Those who give equal ones share it.
type Spec struct {
	Root string
	User ignore.User
	// Limit caps its memory, in bytes. The indexes of users who have a boundary come under one cap together.
	Limit int
	// Dir is where indexes are saved.
	Dir string
}

// File is where the index is saved.
func (s Spec) File() string {
	configHome := cmp.Or(s.User.ConfigHome, filepath.Join(s.User.Home, ".config"))
	return filepath.Join(s.Dir, rawjson.Digest(s.Root, s.User.Home, configHome, fmt.Sprint(s.User.Boundary, s.Limit))[:32])
}

// IsSaved reports whether there is such a file.
func (s Spec) IsSaved() bool {
	_, err := os.Lstat(s.File())
	return err == nil
}

// Pool holds the indexes that are in use. The zero value is ready, and safe for concurrent use.
type Pool struct {
	mu      sync.Mutex         // guards the map and the counts in it
	indexes map[string]*pooled // by file
}

type pooled struct {
	*Index
	users int
}

// Hold returns an index, which may know nothing yet. The last release saves and drops it.
func (p *Pool) Hold(spec Spec, watcher *watch.Shared) (x *Index, release func()) {
	file := spec.File()
	p.mu.Lock()
	defer p.mu.Unlock()
	held := p.indexes[file]
	if held == nil {
		held = &pooled{}
		held.Index = newIndex(spec, watcher, func() int { return p.spareFor(held) })
		if p.indexes == nil {
			p.indexes = map[string]*pooled{}
		}
		p.indexes[file] = held
	}
	held.users++
	return held.Index, func() {
		if p.leave(file) {
			held.close()
		}
	}
}

func (p *Pool) leave(file string) (wasLast bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := p.indexes[file]
	held.users--
	if held.users == 0 {
		delete(p.indexes, file)
	}
	return held.users == 0
}

// spareFor is what the other indexes leave of the cap.
func (p *Pool) spareFor(asker *pooled) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	spare := asker.spec.Limit
	for _, held := range p.indexes {
		shareCap := held.spec.User.Boundary != nil && asker.spec.User.Boundary != nil
		if held != asker && shareCap {
			spare -= int(held.size.Load())
		}
	}
	return spare
}
