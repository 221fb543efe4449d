package server

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/gateway/server/conform"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

// subscription is a resource that clients subscribe to. Each has its own notifier, so that a flood of updates to one crowds out no other's.
type subscription struct {
	holders int
	updates notifier
}

// announceUpdate tells the subscribers of a resource, and of those that it is part of.
func (state *accountState) announceUpdate(ctx context.Context, m wire.Message) {
	m.Params = conform.Notification(m.Method, m.Params, wire.Modern) // it is the same in every revision
	if m.Params == nil {
		return
	}
	updated := rawjson.Text(m.Params, "uri")
	state.mu.Lock()
	defer state.mu.Unlock()
	for uri, resource := range state.subscriptions {
		if isPartOf(updated, uri) {
			resource.updates.post(m, func(m *wire.Message) {
				_ = state.sdk.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{Meta: verbatim(m.Params), URI: uri})
			})
		}
	}
}

// isPartOf reports whether a URI is that of the resource whole, or of a part of it.
func isPartOf(uri, whole string) bool {
	rest, found := strings.CutPrefix(uri, whole)
	if !found {
		return false
	}
	return rest == "" || strings.HasSuffix(whole, "/") || strings.ContainsAny(rest[:1], "/#?")
}

func (state *accountState) subscribe(ctx context.Context, request *mcp.SubscribeRequest) error {
	uri := request.Params.URI
	if err := state.relay.Subscribe(ctx, uri); err != nil {
		var coded wire.Error                                                                               // the SDK keeps the code of no other type
		_ = json.Unmarshal(wire.ErrorObject(conform.Error(err, request.ProtocolVersion(), false)), &coded) // it has just been made valid
		return &coded
	}
	state.mu.Lock()
	defer state.mu.Unlock()
	if state.subscribed[request.Session] == nil {
		state.subscribed[request.Session] = map[string]int{}
		go state.releaseSubscriptions(request.Session)
	}
	if state.subscriptions[uri] == nil {
		state.subscriptions[uri] = &subscription{}
	}
	state.subscribed[request.Session][uri]++
	state.subscriptions[uri].holders++
	return nil
}

func (state *accountState) unsubscribe(ctx context.Context, request *mcp.UnsubscribeRequest) error {
	uri := request.Params.URI
	state.mu.Lock()
	held := state.subscribed[request.Session]
	count := held[uri]
	if count > 1 {
		held[uri]--
	} else {
		delete(held, uri)
	}
	state.mu.Unlock()
	if count > 0 {
		state.release(context.WithoutCancel(ctx), uri)
	}
	return nil
}

// releaseSubscriptions waits for a session to end, and releases what it still holds.
func (state *accountState) releaseSubscriptions(session *mcp.ServerSession) {
	_ = session.Wait() // how it ended does not matter
	state.mu.Lock()
	held := state.subscribed[session]
	delete(state.subscribed, session)
	state.mu.Unlock()
	for uri, count := range held {
		for range count {
			state.release(context.Background(), uri)
		}
	}
}

func (state *accountState) release(ctx context.Context, uri string) {
	state.mu.Lock()
	state.subscriptions[uri].holders--
	if state.subscriptions[uri].holders == 0 {
		delete(state.subscriptions, uri)
	}
	state.mu.Unlock()
	state.relay.Unsubscribe(ctx, uri)
}
