package lsp

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

var errNotRunning = errors.New("no language server is running")

type serverKey struct{ account, root, server string }

// slot is the place of one server in the pool. Whoever has acquired it may start, use and stop the server.
type slot struct {
	key serverKey
	// server is nil only while the slot is acquired.
	server *server

	// The pool's lock guards the rest.
	busy      bool
	lastUsed  time.Time
	idleTimer *time.Timer
}

func (s *slot) stopServer() {
	if s.server != nil {
		s.server.stop()
		s.server = nil
	}
}

// pool bounds how many servers run, and stops those that are idle.
type pool struct {
	limit    int
	idleTime time.Duration

	mu    sync.Mutex // guards the fields below
	slots map[serverKey]*slot
	// released is closed, and replaced, whenever a slot is released.
	released chan struct{}
}

func newPool(limit int, idleTime time.Duration) *pool {
	return &pool{limit: limit, idleTime: idleTime, slots: map[serverKey]*slot{}, released: make(chan struct{})}
}

// acquire waits for sole use of a key's slot. If there is none, it fails with errNotRunning or, with create, makes one.
// In a full pool it stops the least recently used server for that, waiting if all are at work.
func (p *pool) acquire(ctx context.Context, key serverKey, create bool) (*slot, error) {
	for {
		s, released, err := p.tryAcquire(key, create)
		switch {
		case err != nil:
			return nil, err
		case s == nil:
			select {
			case <-released:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		case s.key == key:
			return s, nil
		default:
			p.evict(s)
		}
	}
}

// tryAcquire takes the key's slot, or else the one to evict. If it can take neither, it returns a channel to wait on.
func (p *pool) tryAcquire(key serverKey, create bool) (*slot, <-chan struct{}, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.slots[key]
	switch {
	case s != nil:
	case !create:
		return nil, nil, errNotRunning
	case len(p.slots) < p.limit:
		s = &slot{key: key}
		p.slots[key] = s
	default:
		s = p.leastRecentlyUsed()
	}
	if s == nil || s.busy {
		return nil, p.released, nil
	}
	s.busy = true
	return s, nil, nil
}

// leastRecentlyUsed returns nil if all slots are busy.
func (p *pool) leastRecentlyUsed() *slot {
	var oldest *slot
	for _, s := range p.slots {
		if !s.busy && (oldest == nil || s.lastUsed.Before(oldest.lastUsed)) {
			oldest = s
		}
	}
	return oldest
}

// release ends the use of a slot, and drops the slot if it has no server.
func (p *pool) release(s *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.idleTimer != nil {
		s.idleTimer.Stop()
	}
	if s.server == nil {
		delete(p.slots, s.key)
	} else {
		s.busy = false
		s.lastUsed = time.Now()
		s.idleTimer = time.AfterFunc(p.idleTime, func() { p.evictIfFree(s.key) })
	}
	close(p.released)
	p.released = make(chan struct{})
}

func (p *pool) evict(s *slot) {
	s.stopServer()
	p.release(s)
}

func (p *pool) evictIfFree(key serverKey) {
	if s, _, _ := p.tryAcquire(key, false); s != nil {
		p.evict(s)
	}
}

// stopAll stops each server once its job has ended.
func (p *pool) stopAll() {
	p.mu.Lock()
	keys := slices.Collect(maps.Keys(p.slots))
	p.mu.Unlock()
	var stopping sync.WaitGroup
	for _, key := range keys {
		stopping.Go(func() {
			if s, err := p.acquire(context.Background(), key, false); err == nil {
				p.evict(s)
			}
		})
	}
	stopping.Wait()
}
