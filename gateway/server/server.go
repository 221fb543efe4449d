// Package server is the MCP server: stdio, streamable HTTP and legacy SSE, in both protocol generations.
//
// The SDK keeps handshakes, sessions and subscriptions. Requests that carry a
// payload (tools, resources, prompts) are framed here instead, because the
// SDK's structs would drop unknown fields and round large numbers.
package server

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/conversation"
	"github.com/toolgate/toolgate/internal/park"
	"github.com/toolgate/toolgate/internal/rawjson"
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

// Options are the server's services.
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

	mu sync.Mutex // guards accounts
	// accounts is by name.
	accounts map[string]*accountState
}

// New returns a server. It starts nothing.
func New(options Options) *Server {
	s := &Server{Options: options, accounts: map[string]*accountState{}}
	s.identity = rawjson.Object{}.AddText("name", "toolgate").AddText("version", options.Version).Bytes()
	s.lifetime, s.cancel = context.WithCancel(context.Background())
	return s
}

// Shutdown refuses new calls, lets running ones finish until ctx ends, cancels the rest, and ends every conversation.
func (s *Server) Shutdown(ctx context.Context) {
	drained := s.calls.close()
	for _, state := range s.allAccounts() {
		state.tasks.cancelAll() // nobody could fetch their results
	}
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
	for _, state := range s.allAccounts() {
		for session := range state.sdk.Sessions() {
			go session.Close()
		}
	}
	s.conversations.Close()
}

// RemoveAccount ends an account's sessions and conversations, and forgets them.
func (s *Server) RemoveAccount(account string) {
	s.mu.Lock()
	state := s.accounts[account]
	delete(s.accounts, account)
	s.mu.Unlock()
	if state != nil {
		state.tasks.cancelAll()
		for _, session := range state.allSessions() {
			session.cancelAll()
		}
		for session := range state.sdk.Sessions() {
			go session.Close()
		}
	}
	s.conversations.EndAll(account)
}

// Draining reports whether Shutdown has begun.
func (s *Server) Draining() bool { return s.calls.closed() }
