package server

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

var errClientGone = errors.New("the client has disconnected")

// outlet takes messages to a client. After its request has ended it drops them.
type outlet interface {
	send(*wire.Message) error
}

// peer is what a client has said of itself.
type peer struct {
	name         string
	capabilities []byte
	logLevel     string
}

// session is a stdio or SSE connection, or a legacy streamable HTTP session.
type session struct {
	id     string
	tenant *tenant
	sdk    *mcp.ServerSession
	// stream carries every message of a connection. It is nil on streamable HTTP, where each request has its own.
	stream outlet
	// gone is closed when the client can no longer answer.
	gone chan struct{}
	news courier

	account atomic.Pointer[tool.Account]
	// legacy is set by initialize.
	legacy atomic.Pointer[peer]

	mu sync.Mutex // guards the fields below
	// running cancels the client's requests, and waiting takes the responses to ours, by id.
	running  map[string]context.CancelFunc
	waiting  map[string]chan wire.Message
	lastID   int
	lastUsed time.Time
	expiry   *time.Timer
}

func newSession(id string, t *tenant, account *tool.Account) *session {
	s := &session{
		id: id, tenant: t, gone: make(chan struct{}), lastUsed: time.Now(),
		running: map[string]context.CancelFunc{}, waiting: map[string]chan wire.Message{},
	}
	s.account.Store(account)
	return s
}

func (s *session) peer() peer {
	if p := s.legacy.Load(); p != nil {
		return *p
	}
	return peer{}
}

// observe notes what a message bound for the SDK says, and reports whether it was meant for toolgate alone.
func (s *session) observe(m *wire.Message) (consumed bool) {
	switch m.Method {
	case "initialize":
		s.legacy.CompareAndSwap(nil, &peer{name: rawjson.Text(m.Params, "clientInfo", "name"), capabilities: rawjson.Get(m.Params, "capabilities")})
	case "logging/setLevel":
		if p := s.peer(); s.legacy.Load() != nil {
			p.logLevel = rawjson.Text(m.Params, "level")
			s.legacy.Store(&p)
			s.tenant.relay.WantLogs(p.logLevel)
		}
	case "notifications/cancelled":
		s.mu.Lock()
		defer s.mu.Unlock()
		if cancel := s.running[string(rawjson.Get(m.Params, "requestId"))]; cancel != nil {
			cancel()
			return true
		}
	case "":
		s.mu.Lock()
		defer s.mu.Unlock()
		if waiter := s.waiting[string(m.ID)]; waiter != nil {
			delete(s.waiting, string(m.ID))
			waiter <- *m
		}
		return true
	}
	return false
}

// track makes a request cancellable by its id, until done is called.
func (s *session) track(parent context.Context, id []byte) (ctx context.Context, done func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := string(id)
	switch {
	case s.running[key] != nil:
		return nil, nil, wire.Errorf(jsonrpc.CodeInvalidRequest, "a request with this id is still running")
	case len(s.running) >= maxRunning:
		return nil, nil, wire.Errorf(jsonrpc.CodeInvalidRequest, "more than %d requests are running; wait for some to finish", maxRunning)
	}
	ctx, cancel := context.WithCancel(parent)
	s.running[key] = cancel
	return ctx, func() {
		cancel()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.running, key)
		s.lastUsed = time.Now()
	}, nil
}

func (s *session) cancelAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cancel := range s.running {
		cancel()
	}
}

// idleSince is the time of last use, which is now while anything runs.
func (s *session) idleSince() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.running) > 0 {
		return time.Now()
	}
	return s.lastUsed
}

func (s *session) setExpiry(timer *time.Timer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expiry != nil {
		s.expiry.Stop()
	}
	s.expiry = timer
}

// request sends a request to a legacy client and waits for its result.
func (s *session) request(ctx context.Context, out outlet, request tool.ClientRequest) (json.RawMessage, error) {
	response := make(chan wire.Message, 1)
	s.mu.Lock()
	s.lastID++
	id := strconv.AppendInt(nil, int64(s.lastID), 10)
	s.waiting[string(id)] = response
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, string(id))
	}()
	if err := out.send(&wire.Message{ID: id, Method: request.Method, Params: request.Params}); err != nil {
		return nil, err
	}
	select {
	case m := <-response:
		if m.Error != nil {
			return nil, wire.RawError(m.Error)
		}
		return m.Result, nil
	case <-s.gone:
		return nil, errClientGone
	case <-ctx.Done():
		_ = out.send(&wire.Message{Method: "notifications/cancelled", Params: rawjson.Object{}.Add("requestId", id).Bytes()})
		return nil, ctx.Err()
	}
}

// open makes the session known to its tenant until the SDK ends it. If that is one too many, the longest idle ends.
func (s *Server) open(opened *session) {
	t := opened.tenant
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.sessions) >= maxSessions {
		idlest := slices.MinFunc(slices.Collect(maps.Values(t.sessions)), func(a, b *session) int { return a.idleSince().Compare(b.idleSince()) })
		delete(t.sessions, idlest.id)
		go idlest.sdk.Close()
	}
	t.sessions[opened.id] = opened
}

// forget cancels what the session has running, and ends its conversation.
func (s *Server) forget(session *session) {
	t := session.tenant
	t.mu.Lock()
	delete(t.sessions, session.id)
	t.mu.Unlock()
	session.cancelAll()
	s.conversations.End(session.account.Load().Name, session.conversationKey())
}

// conversationKey changes with the workspace, since a conversation is rooted in one.
func (s *session) conversationKey() string {
	if s.account.Load().Workspace == "" {
		return "rootless " + s.id
	}
	return s.id
}
