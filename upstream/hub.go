// Package upstream connects to the user's other MCP servers and presents what they offer.
//
// Payloads stay bytes from end to end. That, and knowing which call a legacy
// server's question came with, is why this package frames its own messages.
package upstream

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
)

const (
	// listGrace is how long after its start a server never seen before may hold up a list.
	listGrace = 2 * time.Second
	// changeGrace is how long a server that has announced a change may hold up a list. Clients are told when a late one has answered.
	changeGrace = time.Second
)

// Options are the hub's services.
type Options struct {
	// StateDir keeps remembered lists and pins.
	StateDir string
	Version  string
	// Instance is this process's id in LoopHeader.
	Instance string
	Log      *slog.Logger
	// AutoRestart restarts a lost server at once, and not only for the next call.
	AutoRestart bool
	// WaitForAll makes lists wait until every server has started or failed.
	WaitForAll bool

	// MultiUser is set on a team's server. It keeps what a server writes on stderr out of errors, as that may be about another user.
	MultiUser bool
	// Parent is the team's own hub, if this one is a user's. Servers marked shared are the parent's instances.
	// For any other, the parent's tool list is shown until the user's instance has run.
	Parent *Hub

	// Notify gives the account's clients a notification that belongs to no call. It must not wait for them.
	Notify func(method string, params []byte)
	// Roots asks the account's client for its roots, outside any call.
	Roots func(context.Context) ([]byte, error)
	// Profile is the sandbox of a server that asks for one.
	Profile func() *confine.Profile
	// Permit says why the rules keep a caller from a server, or from one of its resources if uri is not "".
	Permit func(server *config.Server, uri string) error
	// Token, if set, returns the OAuth access token for a server, or "". With stale, the last one was refused.
	Token func(ctx context.Context, server config.Server, stale bool) (string, error)
	// StepUp, set with Token, has the next login to a server ask for more scopes. Its error says why that would not help.
	StepUp func(ctx context.Context, server config.Server, needed []string) error
}

// Hub holds one account's servers. It is safe for concurrent use.
type Hub struct {
	Options
	identity []byte
	// openTransport is a field so that a test can stand in for the servers.
	openTransport func(context.Context, *conn) (transport, error)
	lifetime      context.Context
	stop          context.CancelCauseFunc
	// closing counts what Close must wait for: attempts, and links not yet closed.
	closing sync.WaitGroup

	index          atomic.Pointer[index]
	env            atomic.Pointer[tool.Env]
	defaultTimeout atomic.Int64
	logLevel       atomic.Pointer[string]
	// listed is set once a client has had a list. Until then there is no need to announce changes.
	listed atomic.Bool

	mu sync.Mutex // serializes changes to index; guards the fields below
	// reserved are the built-ins' names, which a server with no prefix cannot take.
	reserved []string
	// configured is when the servers last changed.
	configured time.Time
}

// New returns a hub with no servers.
func New(options Options) *Hub {
	h := &Hub{Options: options, openTransport: openTransport}
	h.identity = rawjson.Object{}.AddText("name", "toolgate").AddText("version", options.Version).Bytes()
	h.lifetime, h.stop = context.WithCancelCause(context.Background())
	h.index.Store(&index{})
	h.env.Store(&tool.Env{})
	return h
}

// Configure makes these the servers, with env as the base of their environment. One whose entry is unchanged keeps running. It starts nothing.
func (h *Hub) Configure(entries []config.Server, env tool.Env, reserved []string) {
	h.env.Store(&env)
	h.defaultTimeout.Store(milliseconds(env.Get("MCP_TOOL_TIMEOUT")))
	h.mu.Lock()
	h.reserved = reserved
	old := h.index.Load().servers
	servers := make([]*server, len(entries))
	for i, entry := range entries {
		servers[i] = h.serverFor(entry)
	}
	changed := !slices.Equal(old, servers)
	if changed {
		h.configured = time.Now()
		h.index.Store(h.buildIndex(servers))
	}
	h.mu.Unlock()
	if !changed {
		return
	}
	for _, s := range h.ownServers(old) {
		if !slices.Contains(servers, s) {
			s.retire()
		}
	}
	for _, kind := range []*listKind{toolList, promptList, resourceList} {
		h.announce(kind.changedMethod())
	}
}

// serverFor returns the server for an entry: the parent's, the present one if the entry is unchanged, or a new one. It needs h.mu.
func (h *Hub) serverFor(entry config.Server) *server {
	if shared := h.sharedServer(entry); shared != nil {
		return shared
	}
	present := h.index.Load().server(entry.Name)
	if present != nil && reflect.DeepEqual(present.config, entry) {
		return present
	}
	s := h.newServer(entry)
	if present != nil && present.hub == h {
		s.inheritSubscriptions(present)
	}
	return s
}

// Warm starts, in the background, the servers whose lists are not known or are old, and those with subscriptions to keep.
func (h *Hub) Warm() {
	for _, s := range h.permitted() {
		known := s.listing.Load()
		needsListing := known == nil || time.Since(known.Listed) > listingLifetime
		if s.config.Problem == "" && (needsListing || s.hasSubscriptions()) {
			s.start()
		}
	}
}

// Close stops every server and waits for its processes to end.
func (h *Hub) Close() {
	h.stop(errRemoved)
	h.closing.Wait()
}

func (h *Hub) environment() tool.Env { return *h.env.Load() }

// Reindex takes in what the servers now list. Call it on a user's hub when its parent's lists change.
func (h *Hub) Reindex() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.index.Store(h.buildIndex(h.index.Load().servers))
}

func (h *Hub) announce(method string) {
	if h.listed.Load() {
		h.Notify(method, nil)
	}
}

// startupGrace is what is left of the time that lists wait for new servers.
func (h *Hub) startupGrace() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return listGrace - time.Since(h.configured)
}

// awaitLists gives the servers whose lists are not known up to limit to make them known.
func (h *Hub) awaitLists(ctx context.Context, limit time.Duration) {
	if h.Parent != nil {
		h.Parent.awaitLists(ctx, h.Parent.startupGrace())
	}
	var starting []<-chan struct{}
	for _, s := range h.permitted() {
		mayStart := s.config.Problem == "" && s.failures.Load() == 0
		needsListing := s.listing.Load() == nil || h.WaitForAll
		if mayStart && needsListing && !h.listsFromParent(s) {
			starting = append(starting, s.start())
		}
	}
	if !h.WaitForAll && len(starting) > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	for _, done := range starting {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

func (x *index) server(name string) *server {
	for _, s := range x.servers {
		if s.config.Name == name {
			return s
		}
	}
	return nil
}

func (h *Hub) server(name string) (*server, error) {
	if s := h.index.Load().server(name); s != nil {
		return s, nil
	}
	names := []string{}
	for _, s := range h.index.Load().servers {
		names = append(names, s.config.Name)
	}
	return nil, fmt.Errorf("there is no server %.80q; the servers are %q", name, names)
}

// WantLogs has legacy servers log from this level up, unless they already log more.
func (h *Hub) WantLogs(level string) {
	rank, current := wire.LogRank(level), h.logLevel.Load()
	isCovered := current != nil && wire.LogRank(*current) <= rank
	if rank < 0 || isCovered {
		return
	}
	h.logLevel.Store(&level)
	for _, s := range h.index.Load().servers {
		if c := s.live(); c != nil {
			go c.syncLogLevel(c.lifetime)
		}
	}
}

// RootsChanged passes a client's news on to the account's own legacy servers that are running.
func (h *Hub) RootsChanged() {
	for _, s := range h.ownServers(h.index.Load().servers) {
		if c := s.live(); c != nil && !c.modern {
			go c.notify("notifications/roots/list_changed", nil)
		}
	}
}
