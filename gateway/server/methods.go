package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/tool"
	"github.com/toolgate/toolgate/internal/wire"
)

// conversationHeader lets an HTTP client say which of its chats a call belongs to.
const conversationHeader = "Toolgate-Conversation"

// carriesPayload reports whether a request is served here and not by the SDK.
func carriesPayload(m *wire.Message) bool {
	switch m.Method {
	case "tools/call", "tools/list", "prompts/get", "prompts/list", "resources/read", "resources/list", "resources/templates/list", "completion/complete":
		return true
	default:
		return false
	}
}

// respond serves a request, whatever its transport.
func (s *Server) respond(ctx context.Context, r *request) *wire.Message {
	result, err := s.dispatch(ctx, r)
	if err == nil && r.modern {
		result = s.modernize(r.Method, result)
	}
	return wire.Response(r.ID, result, err)
}

func (s *Server) dispatch(ctx context.Context, r *request) ([]byte, error) {
	if err := r.identify(); err != nil {
		return nil, err
	}
	if err := s.checkHeaders(ctx, r); err != nil {
		return nil, err
	}
	return s.converse(ctx, r, func(ctx context.Context, e *exchange) (result []byte, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				s.Log.Error("panic in a request", "method", r.Method, "cause", cause, "stack", string(debug.Stack()))
				err = fmt.Errorf("internal error, which is a bug in toolgate: %v", cause)
			}
		}()
		return s.serve(ctx, e)
	})
}

func (s *Server) serve(ctx context.Context, e *exchange) ([]byte, error) {
	// A modern client can be asked for its roots only within a call.
	if r := e.current(); r.Method == "tools/call" || !r.modern {
		if err := s.adoptRoot(ctx, e); err != nil {
			return nil, err
		}
	}
	r := e.current()
	if r.Method == "tools/list" {
		return s.listTools(ctx, r.principal)
	}
	conversation, release := s.conversations.Hold(r.principal, r.conversationKey(), r.name)
	defer release()
	call := tool.Call{Conversation: conversation, Client: e}
	if wire.Supports(r.capabilities, "elicitation/create", nil) {
		call.Asker = e
	}
	if rawjson.Get(r.Params, "_meta", "progressToken") != nil {
		call.Progress = e.report
	}
	if r.Method != "tools/call" {
		return r.tenant.relay.Serve(ctx, r.Method, r.Params, &call)
	}
	call.Tool, call.Input, call.Checked = rawjson.Text(r.Params, "name"), rawjson.Get(r.Params, "arguments"), true
	if call.Tool == "" {
		return nil, wire.Errorf(jsonrpc.CodeInvalidParams, "tools/call needs a name, as a string")
	}
	return encodeResult(s.Gateway.Call(ctx, call))
}

func (r *request) conversationKey() string {
	switch named := r.header[conversationHeader]; {
	case len(named) > 0:
		return "named " + named[0]
	case r.session != nil:
		return r.session.conversationKey()
	default:
		return "default"
	}
}

func (s *Server) listTools(ctx context.Context, principal *tool.Principal) ([]byte, error) {
	tools, err := s.Gateway.Tools(ctx, principal)
	if err != nil {
		return nil, err
	}
	definitions := make([][]byte, 0, len(tools))
	for _, t := range tools {
		if t.Listed() {
			definitions = append(definitions, t.Definition())
		}
	}
	return rawjson.Object{}.Add("tools", rawjson.Array(definitions)).Bytes(), nil
}

func encodeResult(result *tool.Result) ([]byte, error) {
	switch {
	case result.ProtocolError != nil:
		return nil, wire.RawError(result.ProtocolError)
	case result.UnknownTool:
		return nil, wire.Errorf(jsonrpc.CodeInvalidParams, "%s", result.String())
	default:
		return EncodeResult(result), nil
	}
}

// EncodeResult returns a result as MCP has it. An upstream's stays as it came, but for blocks added after its own.
func EncodeResult(result *tool.Result) []byte {
	if result.Raw != nil && len(result.Content) == 0 {
		return result.Raw
	}
	var content []json.RawMessage
	for block := range rawjson.Elements(rawjson.Get(result.Raw, "content")) {
		content = append(content, block)
	}
	encoded := rawjson.Set(result.Raw, "content", rawjson.Array(result.ContentJSON(content)))
	if result.IsError {
		return rawjson.Set(encoded, "isError", []byte("true"))
	}
	return encoded
}

// modernize adds what every result of the modern protocol has.
func (s *Server) modernize(method string, result []byte) []byte {
	const additions = 192
	out := make(rawjson.Object, 0, len(result)+additions)
	var meta, resultType, lifetime []byte
	for key, value := range rawjson.Members(result) {
		switch string(key) {
		case "_meta":
			meta = value
		case "resultType":
			resultType = value
		case "ttlMs":
			lifetime = value
		case "cacheScope":
		default:
			out = out.Add(string(key), value)
		}
	}
	if resultType == nil && method != "tools/call" && method != "prompts/get" && method != "completion/complete" {
		// What one principal is shown depends on their rules, so no shared cache may keep it.
		out = out.Add("ttlMs", []byte(cmp.Or(string(lifetime), "0"))).AddText("cacheScope", "private")
	}
	if resultType == nil {
		resultType = []byte(`"complete"`)
	}
	return out.Add("resultType", resultType).Add("_meta", rawjson.Set(meta, mcp.MetaKeyServerInfo, s.identity)).Bytes()
}
