package server

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/gateway/server/conform"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// conversationHeader lets an HTTP client say which of its chats a call belongs to.
const conversationHeader = "Toolgate-Conversation"

var errCursor = wire.Errorf(jsonrpc.CodeInvalidParams, "the cursor is not one that this server gave; every list is a single page")

// carriesPayload reports whether a request is served here and not by the SDK.
func carriesPayload(m *wire.Message) bool {
	switch m.Method {
	case "tools/call", "tools/list", "prompts/get", "prompts/list", "resources/read", "resources/list", "resources/templates/list", "completion/complete":
		return true
	default:
		return isAboutTasks(m.Method)
	}
}

// respond serves a request, whatever its transport.
func (s *Server) respond(ctx context.Context, r *request) *wire.Message {
	r.lifetime = ctx
	result, err := s.dispatch(ctx, r)
	switch {
	case err != nil:
		err = r.conformError(err)
	case r.modern:
		result = s.toModernResult(r.Method, result)
	}
	return wire.Response(r.ID, result, err)
}

func (c clientInfo) conformError(err error) error {
	return conform.Error(err, c.revision, wire.SupportsURLs(c.capabilities))
}

func (s *Server) dispatch(ctx context.Context, r *request) ([]byte, error) {
	if err := r.identify(); err != nil {
		return nil, err
	}
	if err := s.checkHeaders(ctx, r); err != nil {
		return nil, err
	}
	if isAboutTasks(r.Method) {
		return r.state.tasks.serve(ctx, r)
	}
	return s.runExchange(ctx, r, func(ctx context.Context, e *exchange) (result []byte, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				s.Log.Error("panic in a request", "method", r.Method, "cause", cause, "stack", string(debug.Stack()))
				err = fmt.Errorf("internal error, which is a bug in toolgate: %v", cause)
			}
		}()
		result, err = s.serve(ctx, e)
		if err != nil {
			return nil, err
		}
		return conform.Result(r.Method, result, r.revision)
	})
}

func (s *Server) serve(ctx context.Context, e *exchange) ([]byte, error) {
	// A modern client can be asked for its roots only within a call.
	r := e.current()
	if r.Method == "tools/call" || !r.modern {
		if err := s.adoptRoot(ctx, e); err != nil {
			return nil, err
		}
		r = e.current() // a modern client's answer comes with a new request
	}
	if strings.HasSuffix(r.Method, "/list") && rawjson.Text(r.Params, "cursor") != "" {
		return nil, errCursor
	}
	if r.Method == "tools/list" {
		return s.listTools(ctx, r)
	}
	conversation, release := s.conversations.Hold(r.account, r.conversationKey(), r.name)
	defer release()
	call := tool.Call{Conversation: conversation, Client: e}
	if wire.Supports(r.capabilities, "elicitation/create", nil) {
		call.Asker = e
	}
	if rawjson.Get(r.meta, "progressToken") != nil {
		call.Progress = e.report
	}
	if r.Method != "tools/call" {
		return r.state.relay.Serve(ctx, r.Method, r.Params, &call)
	}
	call.Tool = rawjson.Text(r.tool)
	call.Input = r.arguments
	call.Checked = true
	if call.Tool == "" {
		return nil, wire.Errorf(jsonrpc.CodeInvalidParams, "tools/call needs a name, as a string")
	}
	return resultOrError(s.Gateway.Call(ctx, call))
}

func (r *request) conversationKey() string {
	named := r.header[conversationHeader]
	switch {
	case len(named) > 0:
		return "named " + named[0]
	case r.session != nil:
		return r.session.conversationKey()
	default:
		return "default"
	}
}
