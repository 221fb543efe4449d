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
	"strings"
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
	// changeGrace is how long the servers that have announced a change may. Clients are told when a late one has answered.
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
	// Heal restarts a lost server at once, and not only for the next call.
	Heal bool
	// Patient makes lists wait until every server has started or failed.
	Patient bool

	// ForTeam keeps what a server writes on stderr out of errors: it may be about another user, or hold the admin's keys.
	ForTeam bool
	// Leader is set for a member of a team. Its servers marked shared are used as they are,
	// and its tool lists stand for the others' until those have run.
	Leader *Hub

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
}

// Hub holds one account's servers. It is safe for concurrent use.
type Hub struct {
	Options
	identity []byte
	// openLink is a field so that a test can stand in for the servers.
	openLink func(context.Context, *conn) (link, error)
	lifetime context.Context
	stop     context.CancelCauseFunc
	// closing counts what Close must wait for: attempts, and links not yet closed.
	closing sync.WaitGroup

	index          atomic.Pointer[index]
	env            atomic.Pointer[tool.Env]
	defaultTimeout atomic.Int64
	logLevel       atomic.Pointer[string]
	// listed is set once a client has had a list, and so has one to be told is out of date.
	listed atomic.Bool

	mu sync.Mutex // serializes changes to index; guards the fields below
	// reserved are the built-ins' names, which a server with no prefix cannot take.
	reserved []string
	// configured is when the servers last changed.
	configured time.Time
}

// New returns a hub with no servers.
func New(options Options) *Hub {
	h := &Hub{Options: options, openLink: openLink}
	h.identity = rawjson.Object{}.AddText("name", "toolgate").AddText("version", options.Version).Bytes()
	h.lifetime, h.stop = context.WithCancelCause(context.Background())
	h.index.Store(&index{})
	h.env.Store(&tool.Env{})
	return h
}

// Configure makes these the servers, with env under their own variables. One whose entry is unchanged keeps running. It starts nothing.
func (h *Hub) Configure(entries []config.Server, env tool.Env, reserved []string) {
	h.env.Store(&env)
	h.defaultTimeout.Store(milliseconds(env.Get("MCP_TOOL_TIMEOUT")))
	h.mu.Lock()
	h.reserved = reserved
	old := h.index.Load().servers
	servers := make([]*server, len(entries))
	for i, entry := range entries {
		if shared := h.sharedServer(entry); shared != nil {
			servers[i] = shared
		} else if at := slices.IndexFunc(old, func(s *server) bool { return reflect.DeepEqual(s.config, entry) }); at >= 0 {
			servers[i] = old[at]
		} else {
			servers[i] = h.newServer(entry)
			if before := h.index.Load().server(entry.Name); before != nil && before.hub == h {
				servers[i].inheritSubscriptions(before)
			}
		}
	}
	changed := !slices.Equal(old, servers)
	if changed {
		h.configured = time.Now()
		h.index.Store(h.buildIndex(servers))
	}
	h.mu.Unlock()
	for _, s := range h.own(old) {
		if !slices.Contains(servers, s) {
			s.retire()
		}
	}
	for _, kind := range []*listKind{toolList, promptList, resourceList} {
		if changed {
			h.announce(kind.changedMethod())
		}
	}
}

// Warm starts, in the background, the servers whose lists are not known or are old, and those with subscriptions to keep.
func (h *Hub) Warm() {
	for _, s := range h.permitted() {
		if o := s.offer.Load(); s.config.Problem == "" && (o == nil || time.Since(o.Listed) > offerLifetime || s.hasSubscriptions()) {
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

// Reindex takes in what the servers now list. A follower's owner calls it when the leader's lists change.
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

// await gives the servers whose lists are not known up to limit to make them known.
func (h *Hub) await(ctx context.Context, limit time.Duration) {
	if h.Leader != nil {
		h.Leader.await(ctx, h.Leader.startupGrace())
	}
	var starting []<-chan struct{}
	for _, s := range h.permitted() {
		if s.config.Problem == "" && (s.offer.Load() == nil || h.Patient) && s.failures.Load() == 0 && !h.borrows(s) {
			starting = append(starting, s.start())
		}
	}
	if !h.Patient && len(starting) > 0 {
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

// Tools lists the servers' tools, from memory where a server is not running.
func (h *Hub) Tools(ctx context.Context) []*tool.Tool {
	h.await(ctx, h.startupGrace())
	h.listed.Store(true)
	changing, cancel := context.WithTimeout(ctx, changeGrace)
	defer cancel()
	for _, s := range h.index.Load().servers {
		if s.relists.Load() > 0 {
			s.refresh(changing, toolList)
		}
	}
	for _, s := range h.index.Load().unaccepted {
		_ = s.pin(nil, keepPin) // another process may have accepted the change; a call reports any error
	}
	if h.Leader != nil {
		return h.withBorrowed(ctx, h.index.Load())
	}
	return h.index.Load().tools
}

// Lookup returns a tool as its server now lists it, starting the server if need be. It returns nil and no error if no server could have it.
func (h *Hub) Lookup(ctx context.Context, name string) (*tool.Tool, error) {
	owner := h.owner(name)
	if owner == nil {
		return nil, nil
	}
	if err := h.Permit(&owner.config, ""); err != nil {
		return h.Named(name), nil // nothing starts for a call that the rules will refuse
	}
	_, err := owner.connect(ctx)
	if err == nil {
		err = owner.freshen(ctx, name)
	}
	if owner.pins.last.Load().err != nil {
		_ = owner.pin(nil, keepPin) // the file may have been mended; if not, the tool says why it is not served
	}
	found := owner.hub.index.Load().byName[name]
	if owner.hub != h && found != nil && found.Upstream.Server != owner.config.Name {
		found = nil // of the leader's instances, only the shared ones may be called
	}
	switch {
	case found == nil && owner.prefix() == "" && !strings.Contains(name, "__"):
		return h.lookupUnprefixed(ctx, name), nil
	case err != nil:
		return nil, &tool.UnavailableError{Reason: fmt.Sprintf("the server %q is not available: %v", owner.config.Name, err)}
	case found != nil && found.Unavailable != "":
		return nil, fmt.Errorf("%s is not served: %s", found.Name, found.Unavailable)
	}
	return found, nil
}

// lookupUnprefixed looks in every server that has no prefix, as the name does not say whose it is.
func (h *Hub) lookupUnprefixed(ctx context.Context, name string) *tool.Tool {
	for _, s := range h.permitted() {
		if s.prefix() == "" && s.config.Problem == "" {
			_, _ = s.connect(ctx) // one that is down has no tools to add
		}
	}
	if found := h.index.Load().byName[name]; found != nil && found.Unavailable == "" {
		return found
	}
	return nil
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
	if current := h.logLevel.Load(); wire.LogRank(level) < 0 || current != nil && wire.LogRank(*current) <= wire.LogRank(level) {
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
	for _, s := range h.own(h.index.Load().servers) {
		if c := s.live(); c != nil && !c.modern {
			go c.notify("notifications/roots/list_changed", nil)
		}
	}
}
