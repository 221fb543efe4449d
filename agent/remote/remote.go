// Package remote presents another toolgate's tools to the agent. That gateway's rules judge every call.
package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

// Options say where the gateway is, and who calls.
type Options struct {
	URL, Token, Version string
	// Conversation keeps the remote directory, mode and grants across reconnections and resumed sessions.
	Conversation string
	// Asker may be nil.
	Asker tool.Asker
	// Builtin returns this program's own tool of that name, or nil. Its spec has what MCP's listing does not say.
	Builtin func(name string) *tool.Tool
}

// Gateway is a connection that implements [tool.Invoker].
type Gateway struct {
	options Options
	session *mcp.ClientSession
	tools   []*tool.Tool
	stale   atomic.Bool
	// listeners holds each running call's Progress under its id.
	listeners sync.Map
	// note is the reason for a decline, which MCP has no field for. It goes to the model with the next result.
	note atomic.Pointer[string]
}

// Connect reaches the gateway and lists its tools.
func Connect(ctx context.Context, options Options) (*Gateway, error) {
	endpoint, err := url.Parse(options.URL)
	if err != nil || !slices.Contains([]string{"http", "https"}, endpoint.Scheme) {
		return nil, fmt.Errorf("%q is not an http or https URL", options.URL)
	}
	if strings.Trim(endpoint.Path, "/") == "" {
		endpoint.Path = "/mcp"
	}
	g := &Gateway{options: options}
	clientOptions := &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { g.stale.Store(true) },
		ProgressNotificationHandler: func(_ context.Context, request *mcp.ProgressNotificationClientRequest) {
			if listener, ok := g.listeners.Load(fmt.Sprint(request.Params.ProgressToken)); ok {
				listener.(func(string))(request.Params.Message)
			}
		},
	}
	if options.Asker != nil {
		clientOptions.ElicitationHandler = g.elicit
	}
	// A redirect would take the token elsewhere.
	web := &http.Client{Transport: g, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	client := mcp.NewClient(&mcp.Implementation{Name: "toolgate-agent", Version: options.Version}, clientOptions)
	g.session, err = client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: endpoint.String(), HTTPClient: web}, nil)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s (its token goes in TOOLGATE_TOKEN): %w", endpoint.Redacted(), err)
	}
	if err := g.list(ctx); err != nil {
		g.Close()
		return nil, fmt.Errorf("listing the tools of %s: %w", endpoint.Redacted(), err)
	}
	return g, nil
}

// RoundTrip adds the caller's identity to each request.
func (g *Gateway) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Toolgate-Conversation", g.options.Conversation)
	if g.options.Token != "" {
		request.Header.Set("Authorization", "Bearer "+g.options.Token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// Close ends the connection.
func (g *Gateway) Close() { _ = g.session.Close() }

func (g *Gateway) list(ctx context.Context) error {
	var tools []*tool.Tool
	for listed, err := range g.session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		spec := tool.Spec{
			Name: listed.Name, Description: listed.Description,
			ReadOnly: listed.Annotations != nil && listed.Annotations.ReadOnlyHint,
		}
		if builtin := g.options.Builtin(listed.Name); builtin != nil {
			spec.Deferred, spec.Discovery, spec.Rules = builtin.Deferred, builtin.Discovery, builtin.Rules
		}
		tools = append(tools, &tool.Tool{Spec: spec, Upstream: &tool.Upstream{Name: listed.Name, Definition: tool.JSON(listed)}})
	}
	g.tools = tools
	return nil
}

// Tools implements [tool.Invoker], for one caller at a time.
func (g *Gateway) Tools(ctx context.Context) []*tool.Tool {
	wasStale := g.stale.Swap(false)
	if !wasStale {
		return g.tools
	}
	if err := g.list(ctx); err != nil {
		g.stale.Store(true) // the last list serves until the next try
	}
	return g.tools
}

// Call implements [tool.Invoker].
func (g *Gateway) Call(ctx context.Context, call tool.Call) *tool.Result {
	params := &mcp.CallToolParams{Name: call.Tool, Arguments: call.Input}
	if call.Progress != nil {
		params.SetProgressToken(call.ID)
		g.listeners.Store(call.ID, call.Progress)
		defer g.listeners.Delete(call.ID)
	}
	answer, err := g.session.CallTool(ctx, params)
	if err != nil {
		return tool.Failure("The remote gateway gave no result (" + err.Error() + "). The call may have run in whole or in part: check before you repeat it.")
	}
	if note := g.note.Swap(nil); note != nil {
		answer.Content = append(answer.Content, &mcp.TextContent{Text: "As they declined, the user said: " + *note})
	}
	return &tool.Result{Raw: tool.JSON(answer), IsError: answer.IsError, Refused: answer.Meta[tool.RefusedKey] == true}
}

func (g *Gateway) elicit(ctx context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	question := tool.Question{Message: request.Params.Message, Fields: fields(tool.JSON(request.Params.RequestedSchema))}
	answer, err := g.options.Asker.Ask(ctx, question)
	switch {
	case err != nil:
		return &mcp.ElicitResult{Action: "cancel"}, nil
	case answer.Declined:
		if answer.Note != "" {
			g.note.Store(&answer.Note)
		}
		return &mcp.ElicitResult{Action: "decline"}, nil
	}
	form := map[string]any{}
	for _, field := range question.Fields {
		values := answer.Values[field.Name]
		if field.Multiple && values != nil {
			form[field.Name] = values
		} else if values != nil {
			form[field.Name] = values[0]
		}
	}
	return &mcp.ElicitResult{Action: "accept", Content: form}, nil
}

func fields(schema []byte) (fields []tool.Field) {
	var form struct {
		Properties map[string]json.RawMessage `json:"properties"`
		Required   []string                   `json:"required"`
	}
	_ = json.Unmarshal(schema, &form) // a form that cannot be read has nothing to fill in
	for _, name := range slices.Sorted(maps.Keys(form.Properties)) {
		property := []byte(form.Properties[name])
		field := tool.Field{Name: name, Title: rawjson.Text(property, "title"), Required: slices.Contains(form.Required, name)}
		if items := rawjson.Get(property, "items"); items != nil {
			field.Multiple, property = true, items
		}
		for choice := range rawjson.Elements(rawjson.Get(property, "enum")) {
			field.Choices = append(field.Choices, rawjson.Text(choice))
		}
		fields = append(fields, field)
	}
	return fields
}
