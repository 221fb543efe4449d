package server

import (
	"context"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/schema"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// Broadcast gives an account's clients a notification that belongs to no call. It waits for none of them.
func (s *Server) Broadcast(account, method string, params []byte) {
	s.mu.Lock()
	t := s.tenants[account]
	s.mu.Unlock()
	if t == nil {
		return
	}
	// The SDK announces a change to its own lists, in both generations. They are
	// never served, so putting a placeholder in one is a way to make it speak.
	switch m := (wire.Message{Method: method, Params: params}); method {
	case "notifications/tools/list_changed":
		t.sdk.AddTool(&mcp.Tool{Name: "placeholder", InputSchema: &schema.Schema{Type: "object"}}, nil)
	case "notifications/prompts/list_changed":
		t.sdk.AddPrompt(&mcp.Prompt{Name: "placeholder"}, nil)
	case "notifications/resources/list_changed":
		t.sdk.AddResource(&mcp.Resource{Name: "placeholder", URI: "toolgate:placeholder"}, nil)
	case "notifications/resources/updated":
		t.announceUpdate(s.lifetime, m)
	default:
		for _, session := range t.allSessions() {
			session.announce(s.lifetime, m)
		}
	}
}

// courier delivers notifications in order and in the background, so that a client that has stopped reading holds up nobody else.
type courier struct {
	mu      sync.Mutex // guards the fields below
	backlog wire.Backlog
	busy    bool
}

// post queues a message. Every post to one courier must have a deliver that does the same.
func (c *courier) post(m wire.Message, deliver func(*wire.Message)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.backlog.Add(m); c.busy {
		return
	}
	c.busy = true
	go func() {
		for messages := c.next(); messages != nil; messages = c.next() {
			for i := range messages {
				deliver(&messages[i])
			}
		}
	}()
}

func (c *courier) next() []wire.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	messages := c.backlog.Take()
	c.busy = messages != nil
	return messages
}

// announce sends a legacy client a notification that belongs to no call.
func (s *session) announce(ctx context.Context, m wire.Message) {
	level := rawjson.Text(m.Params, "level")
	if s.legacy.Load() == nil || m.Method == "notifications/message" && wire.LogRank(level) < wire.LogRank(s.peer().logLevel) {
		return
	}
	s.news.post(m, func(m *wire.Message) {
		switch {
		case s.stream != nil:
			_ = s.stream.send(m)
		case m.Method == "notifications/message":
			_ = s.sdk.Log(ctx, &mcp.LoggingMessageParams{Meta: verbatim(m.Params), Level: mcp.LoggingLevel(rawjson.Text(m.Params, "level"))})
		case m.Method == "notifications/elicitation/complete":
			_ = s.sdk.NotifyElicitationComplete(ctx, &mcp.ElicitationCompleteParams{Meta: verbatim(m.Params), ElicitationID: rawjson.Text(m.Params, "elicitationId")})
		}
	})
}

// watched is a resource that clients subscribe to. With a courier for each, a flood about one crowds out no news of another.
type watched struct {
	holders int
	updates courier
}

// announceUpdate tells the subscribers of a resource, and of those that it is part of.
func (t *tenant) announceUpdate(ctx context.Context, m wire.Message) {
	updated := rawjson.Text(m.Params, "uri")
	t.mu.Lock()
	defer t.mu.Unlock()
	for uri, resource := range t.watched {
		if rest, ok := strings.CutPrefix(updated, uri); ok && (rest == "" || strings.HasSuffix(uri, "/") || strings.ContainsAny(rest[:1], "/#?")) {
			resource.updates.post(m, func(m *wire.Message) {
				_ = t.sdk.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{Meta: verbatim(m.Params), URI: uri})
			})
		}
	}
}

func (t *tenant) subscribe(ctx context.Context, request *mcp.SubscribeRequest) error {
	uri := request.Params.URI
	if err := t.relay.Subscribe(ctx, uri); err != nil {
		if request.ProtocolVersion() >= wire.Modern {
			return modernError(err)
		}
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.subscribed[request.Session] == nil {
		t.subscribed[request.Session] = map[string]int{}
		go t.releaseSubscriptions(request.Session)
	}
	if t.watched[uri] == nil {
		t.watched[uri] = &watched{}
	}
	t.subscribed[request.Session][uri]++
	t.watched[uri].holders++
	return nil
}

func (t *tenant) unsubscribe(ctx context.Context, request *mcp.UnsubscribeRequest) error {
	uri := request.Params.URI
	t.mu.Lock()
	held := t.subscribed[request.Session]
	count := held[uri]
	if count > 1 {
		held[uri]--
	} else {
		delete(held, uri)
	}
	t.mu.Unlock()
	if count > 0 {
		t.release(context.WithoutCancel(ctx), uri)
	}
	return nil
}

func (t *tenant) releaseSubscriptions(session *mcp.ServerSession) {
	_ = session.Wait() // how it ended does not matter
	t.mu.Lock()
	held := t.subscribed[session]
	delete(t.subscribed, session)
	t.mu.Unlock()
	for uri, count := range held {
		for range count {
			t.release(context.Background(), uri)
		}
	}
}

func (t *tenant) release(ctx context.Context, uri string) {
	t.mu.Lock()
	if t.watched[uri].holders--; t.watched[uri].holders == 0 {
		delete(t.watched, uri)
	}
	t.mu.Unlock()
	t.relay.Unsubscribe(ctx, uri)
}

// verbatimKey is the _meta key under which a notification's own bytes travel through the SDK, as far as sendVerbatim.
const verbatimKey = "toolgate/verbatim"

func verbatim(params []byte) mcp.Meta { return mcp.Meta{verbatimKey: params} }

// rawParams are params that the SDK sends as they are.
type rawParams struct {
	mcp.ParamsBase
	encoded []byte
}

func (p *rawParams) MarshalJSON() ([]byte, error) { return p.encoded, nil }

// sendVerbatim lets the SDK pick a notification's recipients and streams, and then swaps in the bytes that its struct would lose.
func sendVerbatim(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		switch request.GetParams().(type) {
		case *mcp.ResourceUpdatedNotificationParams, *mcp.LoggingMessageParams, *mcp.ElicitationCompleteParams:
			meta := request.GetParams().GetMeta()
			params, _ := meta[verbatimKey].([]byte)
			session, _ := request.GetSession().(*mcp.ServerSession)
			if id, listens := meta[mcp.MetaKeySubscriptionID]; listens {
				params = rawjson.Set(params, "_meta", rawjson.Set(rawjson.Get(params, "_meta"), mcp.MetaKeySubscriptionID, tool.JSON(id)))
			}
			request = &mcp.ServerRequest[*rawParams]{Session: session, Params: &rawParams{encoded: params}}
		}
		return next(ctx, method, request)
	}
}
