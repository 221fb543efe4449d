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

// sender sends messages to a client. After its request has ended it drops them.
type sender interface {
	send(*wire.Message) error
}

// clientInfo is what a client has said of itself.
type clientInfo struct {
	name         string
	revision     string
	capabilities []byte
	logLevel     string
}

// takesLog reports whether a log message is at or above the level that the client asked for.
func (c clientInfo) takesLog(params []byte) bool {
	return wire.LogRank(rawjson.Text(params, "level")) >= wire.LogRank(c.logLevel)
}

// session is a stdio or SSE connection, or a legacy streamable HTTP session.
type session struct {
	id    string
	state *accountState
	sdk   *mcp.ServerSession
	// stream carries every message of a connection. It is nil on streamable HTTP, where each request has its own.
	stream sender
	// gone is closed when the client can no longer answer.
	gone chan struct{}
	// notifications sends what belongs to no call.
	notifications notifier

	account atomic.Pointer[tool.Account]
	// legacy is what the client said in initialize. It is nil before that, and for a modern client.
	legacy atomic.Pointer[clientInfo]

	mu sync.Mutex // guards the fields below
	// running holds, by id, the function that cancels each of the client's requests.
	running map[string]context.CancelFunc
	// waiting holds, by id, the channel for the response to each of our requests.
	waiting  map[string]chan wire.Message
	lastID   int
	lastUsed time.Time
	expiry   *time.Timer
}

func newSession(id string, state *accountState, account *tool.Account) *session {
	s := &session{
		id: id, state: state, gone: make(chan struct{}), lastUsed: time.Now(),
		running: map[string]context.CancelFunc{}, waiting: map[string]chan wire.Message{},
	}
	s.account.Store(account)
	return s
}

func (s *session) clientInfo() clientInfo {
	if p := s.legacy.Load(); p != nil {
		return *p
	}
	return clientInfo{}
}

// observe takes in a message that carries no payload. It reports whether that was all, and the SDK is not to have it.
func (s *session) observe(m *wire.Message) (consumed bool) {
	switch m.Method {
	case "initialize":
		s.legacy.CompareAndSwap(nil, &clientInfo{
			name:         rawjson.Text(m.Params, "clientInfo", "name"),
			revision:     negotiated(rawjson.Text(m.Params, "protocolVersion")),
			capabilities: rawjson.Get(m.Params, "capabilities"),
		})
	case "logging/setLevel":
		if s.legacy.Load() != nil {
			client := s.clientInfo()
			client.logLevel = rawjson.Text(m.Params, "level")
			s.legacy.Store(&client)
			s.state.relay.WantLogs(client.logLevel)
		}
	case "notifications/cancelled":
		s.mu.Lock()
		defer s.mu.Unlock()
		if cancel := s.running[string(rawjson.Get(m.Params, "requestId"))]; cancel != nil {
			cancel()
			return true
		}
	case "": // a response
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
func (s *session) request(ctx context.Context, out sender, request tool.ClientRequest) (json.RawMessage, error) {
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

// open makes the session known to its account until the SDK ends it. If that is one too many, the longest idle ends.
func (s *Server) open(opened *session) {
	state := opened.state
	state.mu.Lock()
	defer state.mu.Unlock()
	if len(state.sessions) >= maxSessions {
		sessions := slices.Collect(maps.Values(state.sessions))
		idlest := slices.MinFunc(sessions, func(a, b *session) int { return a.idleSince().Compare(b.idleSince()) })
		delete(state.sessions, idlest.id)
		go idlest.sdk.Close()
	}
	state.sessions[opened.id] = opened
}

// forget cancels what the session has running, and ends its conversation.
func (s *Server) forget(session *session) {
	state := session.state
	state.mu.Lock()
	delete(state.sessions, session.id)
	state.mu.Unlock()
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
