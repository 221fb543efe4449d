// Package server is the MCP door: stdio, streamable HTTP and legacy SSE, in both protocol generations.
//
// The SDK keeps handshakes, sessions and subscriptions. Requests that carry a
// payload (tools, resources, prompts) are framed here instead, because the
// SDK's structs would drop unknown fields and round large numbers.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/conversation"
	"github.com/toolgate/toolgate/internal/park"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// Relay serves what an account's upstreams and skills offer besides tools.
type Relay interface {
	// Serve answers a request about resources, prompts or completion. Its errors keep their JSON-RPC code.
	Serve(ctx context.Context, method string, params []byte, call *tool.Call) (result []byte, err error)
	Instructions(ctx context.Context) string
	// Subscribe asks for a resource's updates, until as many calls of Unsubscribe.
	Subscribe(ctx context.Context, uri string) error
	Unsubscribe(ctx context.Context, uri string)
	// WantLogs says that a client takes log messages from this level up.
	WantLogs(level string)
	RootsChanged()
}

// Options are the door's services.
type Options struct {
	Gateway *gateway.Gateway
	Relay   func(*tool.Account) Relay
	Version string
	Log     *slog.Logger
	// AdoptRoot, if set, is offered a stdio client's root while the account has no workspace. It returns the account that has one.
	AdoptRoot func(dir string) (*tool.Account, error)
}

// Server serves MCP for any number of accounts.
type Server struct {
	Options
	identity      []byte
	conversations conversation.Registry
	// parked holds modern requests that wait for their client's answers.
	parked park.Lot[step, []byte]

	// lifetime ends when the calls that are left at shutdown are cancelled.
	lifetime context.Context
	cancel   context.CancelFunc
	calls    drain

	mu      sync.Mutex // guards tenants
	tenants map[string]*tenant
}

// New returns a server. It starts nothing.
func New(options Options) *Server {
	s := &Server{Options: options, tenants: map[string]*tenant{}}
	s.identity = rawjson.Object{}.AddText("name", "toolgate").AddText("version", options.Version).Bytes()
	s.lifetime, s.cancel = context.WithCancel(context.Background())
	return s
}

// Shutdown refuses new calls, lets running ones finish until ctx ends, cancels the rest, and ends every conversation.
func (s *Server) Shutdown(ctx context.Context) {
	drained := s.calls.close()
	select {
	case <-drained:
	case <-ctx.Done():
	}
	s.cancel()
	select {
	case <-drained:
	case <-time.After(2 * time.Second):
		s.Log.Warn("some calls did not stop when cancelled")
	}
	s.parked.Close()
	for _, t := range s.allTenants() {
		for session := range t.sdk.Sessions() {
			go session.Close()
		}
	}
	s.conversations.Close()
}

// Dismiss ends an account's sessions and conversations, and forgets them.
func (s *Server) Dismiss(account string) {
	s.mu.Lock()
	t := s.tenants[account]
	delete(s.tenants, account)
	s.mu.Unlock()
	if t != nil {
		for _, session := range t.allSessions() {
			session.cancelAll()
		}
		for session := range t.sdk.Sessions() {
			go session.Close()
		}
	}
	s.conversations.EndAll(account)
}

// Draining reports whether Shutdown has begun.
func (s *Server) Draining() bool { return s.calls.closed() }

// tenant is one account's part of the server. An SDK server of its own keeps its notifications from others.
type tenant struct {
	sdk   *mcp.Server
	relay Relay
	load  load

	handlersOnce        sync.Once
	stateful, stateless http.Handler

	mu       sync.Mutex // guards the fields below
	sessions map[string]*session
	// subscribed counts each SDK session's subscriptions, to release them if it ends without saying so.
	subscribed map[*mcp.ServerSession]map[string]int
	watched    map[string]*watched
}

func (s *Server) tenant(account *tool.Account) *tenant {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tenants[account.Name]
	if t == nil {
		t = &tenant{relay: s.Relay(account), sessions: map[string]*session{}, subscribed: map[*mcp.ServerSession]map[string]int{}, watched: map[string]*watched{}}
		t.sdk = s.newSDKServer(t)
		s.tenants[account.Name] = t
	}
	return t
}

func (s *Server) allTenants() (tenants []*tenant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tenants {
		tenants = append(tenants, t)
	}
	return tenants
}

func (s *Server) newSDKServer(t *tenant) *mcp.Server {
	sdk := mcp.NewServer(&mcp.Implementation{Name: "toolgate", Version: s.Version}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{
			Tools:       &mcp.ToolCapabilities{ListChanged: true},
			Prompts:     &mcp.PromptCapabilities{ListChanged: true},
			Resources:   &mcp.ResourceCapabilities{ListChanged: true, Subscribe: true},
			Completions: &mcp.CompletionCapabilities{},
			Logging:     &mcp.LoggingCapabilities{},
		},
		SubscribeHandler:        t.subscribe,
		UnsubscribeHandler:      t.unsubscribe,
		RootsListChangedHandler: func(context.Context, *mcp.RootsListChangedRequest) { t.relay.RootsChanged() },
		SetCacheable:            func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	sdk.AddSendingMiddleware(sendVerbatim)
	sdk.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, request)
			if err != nil {
				return nil, err
			}
			switch result := result.(type) {
			case *mcp.InitializeResult:
				result.Instructions = t.relay.Instructions(ctx)
			case *mcp.DiscoverResult:
				result.Instructions = t.relay.Instructions(ctx)
			}
			return result, nil
		}
	})
	return sdk
}

// Roots asks the account's client for its roots, outside any call. That takes a single legacy client on a stream.
func (s *Server) Roots(ctx context.Context, account *tool.Account) ([]byte, error) {
	sessions := s.tenant(account).allSessions()
	if len(sessions) != 1 || sessions[0].stream == nil || !wire.Supports(sessions[0].peer().capabilities, "roots/list", nil) {
		return nil, errors.New("no client with roots is connected")
	}
	return sessions[0].request(ctx, sessions[0].stream, tool.ClientRequest{Method: "roots/list"})
}

func (t *tenant) allSessions() (sessions []*session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, session := range t.sessions {
		sessions = append(sessions, session)
	}
	return sessions
}

// drain counts running calls, and admits none once closed.
type drain struct {
	mu      sync.Mutex // guards the fields below
	running int
	idle    chan struct{} // made by close, and closed when nothing runs
}

func (d *drain) enter() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.idle == nil {
		d.running++
	}
	return d.idle == nil
}

func (d *drain) leave() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.running--; d.running == 0 && d.idle != nil {
		close(d.idle)
	}
}

func (d *drain) close() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.idle == nil {
		if d.idle = make(chan struct{}); d.running == 0 {
			close(d.idle)
		}
	}
	return d.idle
}

func (d *drain) closed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.idle != nil
}
