package server

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// accountState is what the server holds for one account. Each has an SDK server of its own, so that its notifications reach nobody else.
type accountState struct {
	sdk   *mcp.Server
	relay Relay
	load  load
	tasks tasks

	handlersOnce        sync.Once
	stateful, stateless http.Handler

	mu       sync.Mutex // guards the fields below
	sessions map[string]*session
	// subscribed counts each SDK session's subscriptions, to release them if it ends without saying so.
	subscribed map[*mcp.ServerSession]map[string]int
	// subscriptions is by URI.
	subscriptions map[string]*subscription
}

// stateOf returns an account's state, making it on first use.
func (s *Server) stateOf(account *tool.Account) *accountState {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.accounts[account.Name]
	if state == nil {
		state = &accountState{
			relay:         s.Relay(account),
			sessions:      map[string]*session{},
			subscribed:    map[*mcp.ServerSession]map[string]int{},
			subscriptions: map[string]*subscription{},
		}
		state.sdk = s.newSDKServer(state)
		s.accounts[account.Name] = state
	}
	return state
}

func (s *Server) allAccounts() []*accountState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.accounts))
}

func (s *Server) newSDKServer(state *accountState) *mcp.Server {
	sdk := mcp.NewServer(&mcp.Implementation{Name: "toolgate", Version: s.Version}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{
			Tools:       &mcp.ToolCapabilities{ListChanged: true},
			Prompts:     &mcp.PromptCapabilities{ListChanged: true},
			Resources:   &mcp.ResourceCapabilities{ListChanged: true, Subscribe: true},
			Completions: &mcp.CompletionCapabilities{},
			Logging:     &mcp.LoggingCapabilities{},
		},
		SubscribeHandler:        state.subscribe,
		UnsubscribeHandler:      state.unsubscribe,
		RootsListChangedHandler: func(context.Context, *mcp.RootsListChangedRequest) { state.relay.RootsChanged() },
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
				result.Instructions = state.relay.Instructions(ctx)
				if result.ProtocolVersion == wire.Legacy {
					return initializeWithTasks{result}, nil
				}
			case *mcp.DiscoverResult:
				result.Instructions = state.relay.Instructions(ctx)
				result.Capabilities.AddExtension(wire.ExtensionApps, nil)
				result.Capabilities.AddExtension(wire.ExtensionTasks, nil)
			}
			return result, nil
		}
	})
	return sdk
}

// initializeWithTasks adds the capability that the SDK's struct lacks.
type initializeWithTasks struct{ *mcp.InitializeResult }

func (r initializeWithTasks) MarshalJSON() ([]byte, error) {
	result, err := json.Marshal(r.InitializeResult)
	capabilities := rawjson.Set(rawjson.Get(result, "capabilities"), "tasks", []byte(legacyTaskCapability))
	return rawjson.Set(result, "capabilities", capabilities), err
}

func (state *accountState) allSessions() []*session {
	state.mu.Lock()
	defer state.mu.Unlock()
	return slices.Collect(maps.Values(state.sessions))
}

func (state *accountState) session(id string) *session {
	state.mu.Lock()
	defer state.mu.Unlock()
	return state.sessions[id]
}
