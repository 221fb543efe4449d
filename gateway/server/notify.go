package server

import (
	"context"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/gateway/server/conform"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/schema"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// Broadcast gives an account's clients a notification that belongs to no call. It waits for none of them.
func (s *Server) Broadcast(account, method string, params []byte) {
	s.mu.Lock()
	state := s.accounts[account]
	s.mu.Unlock()
	if state == nil {
		return
	}
	// The SDK has no call to announce a changed list, but does so, in both generations, when one of its
	// own lists changes. Those are never served, so a placeholder is put in the list to that end.
	m := wire.Message{Method: method, Params: params}
	switch method {
	case "notifications/tools/list_changed":
		state.sdk.AddTool(&mcp.Tool{Name: "placeholder", InputSchema: &schema.Schema{Type: "object"}}, nil)
	case "notifications/prompts/list_changed":
		state.sdk.AddPrompt(&mcp.Prompt{Name: "placeholder"}, nil)
	case "notifications/resources/list_changed":
		state.sdk.AddResource(&mcp.Resource{Name: "placeholder", URI: "toolgate:placeholder"}, nil)
	case "notifications/resources/updated":
		state.announceUpdate(s.lifetime, m)
	default:
		for _, session := range state.allSessions() {
			session.announce(s.lifetime, m)
		}
	}
}

// notifier delivers notifications in order and in the background, so that a client that has stopped reading holds up nobody else.
type notifier struct {
	mu      sync.Mutex // guards the fields below
	backlog wire.Backlog
	busy    bool
}

// post queues a message. The deliver of one post may get the messages of later ones, so all must be alike.
func (n *notifier) post(m wire.Message, deliver func(*wire.Message)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.backlog.Add(m)
	if n.busy {
		return
	}
	n.busy = true
	go func() {
		for messages := n.next(); messages != nil; messages = n.next() {
			for i := range messages {
				deliver(&messages[i])
			}
		}
	}()
}

func (n *notifier) next() []wire.Message {
	n.mu.Lock()
	defer n.mu.Unlock()
	messages := n.backlog.Take()
	n.busy = messages != nil
	return messages
}

// announce sends a legacy client a notification that belongs to no call.
func (s *session) announce(ctx context.Context, m wire.Message) {
	client := s.legacy.Load()
	if client == nil {
		return
	}
	m.Params = conform.Notification(m.Method, m.Params, client.revision)
	if m.Params == nil || m.Method == "notifications/message" && !client.takesLog(m.Params) {
		return
	}
	s.notifications.post(m, func(m *wire.Message) {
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
