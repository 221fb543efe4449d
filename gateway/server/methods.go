package server

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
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
	r.lifetime = ctx
	result, err := s.dispatch(ctx, r)
	switch {
	case r.modern && err == nil:
		result = s.modernize(r.Method, result)
	case r.modern:
		err = modernError(err)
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
	if strings.HasSuffix(r.Method, "/list") && rawjson.Text(r.Params, "cursor") != "" {
		return nil, wire.Errorf(jsonrpc.CodeInvalidParams, "the cursor is not one that this server gave; every list is a single page")
	}
	if r.Method == "tools/list" {
		return s.listTools(ctx, r.account)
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
		return r.tenant.relay.Serve(ctx, r.Method, r.Params, &call)
	}
	call.Tool, call.Input, call.Checked = rawjson.Text(r.tool), r.arguments, true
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

func (s *Server) listTools(ctx context.Context, account *tool.Account) ([]byte, error) {
	tools, err := s.Gateway.Tools(ctx, account)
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
	if string(resultType) != `"input_required"` && method != "tools/call" && method != "prompts/get" && method != "completion/complete" {
		// What one account is shown depends on their rules, so no shared cache may keep it.
		if len(lifetime) == 0 || lifetime[0] < '0' || lifetime[0] > '9' {
			lifetime = []byte("0")
		}
		out = out.Add("ttlMs", lifetime).AddText("cacheScope", "private")
	}
	if resultType == nil {
		resultType = []byte(`"complete"`)
	}
	return out.Add("resultType", resultType).Add("_meta", rawjson.Set(meta, mcp.MetaKeyServerInfo, s.identity)).Bytes()
}

// modernError replaces the codes that the modern protocol has withdrawn.
func modernError(err error) error {
	var coded wire.Error
	_ = json.Unmarshal(wire.ErrorObject(err), &coded) // what cannot be read has no such code
	switch coded.Code {
	case wire.CodeNoResource:
		coded.Code = jsonrpc.CodeInvalidParams
	case mcp.CodeURLElicitationRequired:
		coded.Code = jsonrpc.CodeInternalError
	default:
		return err
	}
	return &coded
}
