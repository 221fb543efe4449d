// Package index keeps large workspaces' file lists in memory, with a signature
// of each file's text that rules out most files, and most of the rest, for a search.
//
// It only narrows: what it lets through is read from disk and matched. Before
// each use it takes in every change that has finished, and where it cannot be
// sure of that it offers nothing, so that the caller scans.
package index

import (
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/internal/watch"
)

const (
	defaultMinFiles = 1000
	idleTime        = 30 * time.Minute
)

// Pool holds an index for each workspace in use, under one cap on memory.
type Pool struct {
	// MinFiles is the size below which a workspace gets no index. Set it before use.
	MinFiles int
	// Watches is how many files all indexes together may watch. Set it before use.
	Watches *watch.Quota

	limit   func() int
	mu      sync.Mutex // guards the fields below
	indexes map[key]*pooled
	closed  bool
}

type key struct {
	root string
	user ignore.User
}

type pooled struct {
	*Index
	limit int
	idle  *time.Timer
}

// NewPool returns an empty pool. limit gives the cap in bytes, and 0 means no index.
func NewPool(limit func() int) *Pool {
	return &Pool{MinFiles: defaultMinFiles, Watches: &watch.Quota{}, limit: limit, indexes: map[key]*pooled{}}
}

// Get returns a workspace's index, which may hold nothing yet, or nil if there is to be none.
func (p *Pool) Get(root string, user ignore.User) *Index {
	limit, k := p.limit(), key{root, user}
	p.mu.Lock()
	defer p.mu.Unlock()
	for other, held := range p.indexes {
		if held.limit != limit {
			p.drop(other)
		}
	}
	if p.closed || limit <= 0 || root == "" {
		return nil
	}
	held := p.indexes[k]
	if held == nil {
		held = &pooled{limit: limit}
		held.Index = newIndex(root, user, p.Watches, p.MinFiles, func() int { return p.spareFor(held) })
		held.idle = time.AfterFunc(idleTime, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.indexes[k] == held {
				p.drop(k)
			}
		})
		p.indexes[k] = held
	}
	held.idle.Reset(idleTime)
	return held.Index
}

// spareFor is what the other indexes leave of the cap.
func (p *Pool) spareFor(asker *pooled) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	spare := asker.limit
	for _, held := range p.indexes {
		if held != asker {
			spare -= int(held.size.Load())
		}
	}
	return spare
}

func (p *Pool) drop(k key) {
	p.indexes[k].idle.Stop()
	p.indexes[k].close()
	delete(p.indexes, k)
}

// Close drops every index, and waits for their work to stop.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	var all []*pooled
	for k, held := range p.indexes {
		all = append(all, held)
		p.drop(k)
	}
	p.mu.Unlock()
	for _, held := range all {
		held.Wait()
	}
}
