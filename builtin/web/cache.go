package web

import (
	"slices"
	"sync"
	"time"
)

const (
	cacheBytes = 64 << 20
	// entryOverhead keeps the number of tiny entries, and so the cost of a search, small.
	entryOverhead = 16 << 10
)

type cacheKey struct {
	account, url string
	private      bool
}

type cacheEntry struct {
	key    cacheKey
	page   *page
	size   int
	expiry *time.Timer
}

// cache holds one response for each URL. A redirect is an entry of its own, so it is judged each time it is followed.
type cache struct {
	limit int

	mu      sync.Mutex // guards the fields below
	entries []*cacheEntry
	size    int
}

func (c *cache) get(key cacheKey) *page {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range slices.Backward(c.entries) {
		if entry.key == key {
			return entry.page
		}
	}
	return nil
}

// put keeps a page for ttl, pushing out the oldest if need be.
func (c *cache) put(key cacheKey, p *page, ttl time.Duration) {
	entry := &cacheEntry{key: key, page: p, size: entryOverhead + len(p.text) + len(p.data) + len(p.location)}
	if ttl <= 0 || entry.size > c.limit {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.size+entry.size > c.limit {
		c.remove(c.entries[0])
	}
	c.entries = append(c.entries, entry)
	c.size += entry.size
	entry.expiry = time.AfterFunc(ttl, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.remove(entry)
	})
}

func (c *cache) forget(keys []cacheKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range slices.Clone(c.entries) {
		if slices.Contains(keys, entry.key) {
			c.remove(entry)
		}
	}
}

func (c *cache) remove(entry *cacheEntry) {
	if i := slices.Index(c.entries, entry); i >= 0 {
		entry.expiry.Stop()
		c.entries = slices.Delete(c.entries, i, i+1)
		c.size -= entry.size
	}
}
