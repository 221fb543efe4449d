// Package web provides the tools that use the internet: WebFetch and WebSearch.
package web

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/media"
)

const (
	family    = "web"
	userAgent = "Mozilla/5.0 (compatible; toolgate)"
)

// Options are the services that the web tools use.
type Options struct {
	// Config returns the settings now in force.
	Config func() *config.Config
	PDF    *media.PDFReader
	// IsOwn, if set, knows the server's own address, which allowPrivateHosts does not open.
	IsOwn func(netip.AddrPort) bool
	// Serves, if set, reports whether a port of the loopback leads to one of a conversation's own servers.
	Serves func(c *tool.Conversation, port uint16) bool
	// Answer, if set, has a model answer WebFetch's prompt over a page. It returns false when there is no model.
	Answer func(ctx context.Context, call *tool.Call, prompt, page string) (answer string, ok bool, err error)
}

// Web is the family of web tools.
type Web struct {
	options Options
	routes  func() *routes
	cache   cache
	// converting bounds how many pages are parsed at once, since a tree is many times the size of its text.
	converting *semaphore.Weighted
	// largeBodies bounds how many large bodies are in memory at once.
	largeBodies *semaphore.Weighted
	searches    tool.Slot[*atomic.Int64]
	timeout     time.Duration
	braveURL    string
}

// New returns the web tools.
func New(options Options) *Web {
	return &Web{
		options:     options,
		routes:      sync.OnceValue(func() *routes { return newRoutes(options.Config, options.IsOwn) }),
		cache:       cache{limit: cacheBytes},
		converting:  semaphore.NewWeighted(2),
		largeBodies: semaphore.NewWeighted(3),
		searches:    tool.Slot[*atomic.Int64]{New: func(*tool.Conversation) *atomic.Int64 { return new(atomic.Int64) }},
		timeout:     time.Minute,
		braveURL:    "https://api.search.brave.com/res/v1/web/search",
	}
}

// Tools lists the family.
func (w *Web) Tools() []*tool.Tool {
	return []*tool.Tool{w.fetchTool(), w.searchTool()}
}
