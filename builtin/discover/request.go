package discover

import (
	"context"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
	"github.com/toolgate/toolgate/upstream"
)

// Request is a client's resources/read or prompts/get as a call, so that hooks, rules and the audit log see it.
type Request struct {
	Tool  *tool.Tool
	Input json.RawMessage
	// wrap makes the method's result of a text that a hook has put in place of the server's.
	wrap func(text string) []byte
}

// ResourceRequest has the name and the input of the tool that reads a resource, so that one rule or hook binds both.
func ResourceRequest(ctx context.Context, hub *upstream.Hub, params []byte) *Request {
	request := newRequest(ctx, hub, readResourceName, "resources/read", params, "uri")
	request.wrap = func(text string) []byte {
		content := rawjson.Object{}.AddText("uri", rawjson.Text(params, "uri")).AddText("text", text)
		return rawjson.Object{}.Add("contents", rawjson.Array([][]byte{content.Bytes()})).Bytes()
	}
	return request
}

// PromptRequest is known to rules and hooks as [tool.GetPrompt].
func PromptRequest(ctx context.Context, hub *upstream.Hub, params []byte) *Request {
	request := newRequest(ctx, hub, tool.GetPrompt, "prompts/get", params, "name", "arguments")
	request.wrap = func(text string) []byte {
		content := rawjson.Object{}.AddText("type", "text").AddText("text", text)
		message := rawjson.Object{}.AddText("role", "user").Add("content", content.Bytes())
		return rawjson.Object{}.Add("messages", rawjson.Array([][]byte{message.Bytes()})).Bytes()
	}
	return request
}

// newRequest makes a call whose input is the server's name and the fields of params that are named.
func newRequest(ctx context.Context, hub *upstream.Hub, name, method string, params []byte, fields ...string) *Request {
	input := rawjson.Object{}
	if servers := hub.Origins(ctx, method, params); len(servers) > 0 {
		input = input.AddText("server", servers[0])
	}
	for _, field := range fields {
		if value := rawjson.Get(params, field); value != nil {
			input = input.Add(field, value)
		}
	}
	prepare := func(ctx context.Context, call *tool.Call) (*tool.Plan, error) {
		sent := params
		for _, field := range fields {
			sent = rawjson.Set(sent, field, rawjson.Get(call.Input, field)) // a hook may have rewritten it
		}
		plan := &tool.Plan{Run: func(ctx context.Context) (*tool.Result, error) {
			return resultOf(hub.Serve(ctx, method, sent, call)), nil
		}}
		for _, server := range hub.Origins(ctx, method, sent) {
			plan.Effects = append(plan.Effects, effect.Effect{Kind: effect.UseServer, Name: server})
		}
		return plan, nil
	}
	return &Request{Input: input.Bytes(), Tool: &tool.Tool{Spec: tool.Spec{Name: name, ReadOnly: true, PagesItself: true}, Prepare: prepare}}
}

func resultOf(raw []byte, err error) *tool.Result {
	if err != nil {
		failure := tool.Failure(err.Error())
		failure.ProtocolError, failure.Verbatim = wire.ErrorObject(err), true
		return failure
	}
	return &tool.Result{Raw: raw, Verbatim: true, Response: func() json.RawMessage { return raw }}
}

// Answer turns the call's result into that of the method.
func (r *Request) Answer(result *tool.Result) ([]byte, error) {
	switch {
	case result.ProtocolError != nil:
		return nil, wire.RawError(result.ProtocolError)
	case result.IsError:
		return nil, wire.Errorf(jsonrpc.CodeInvalidParams, "%s", result.String())
	case result.Verbatim:
		return result.Raw, nil
	}
	return r.wrap(result.String()), nil
}
