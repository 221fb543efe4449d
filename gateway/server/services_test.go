package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// services is what stands behind the server in a test: a real gateway over made-up tools, and a made-up relay.
type services struct {
	gateway *gateway.Gateway
	rules   *gateway.Rules
	tools   []*tool.Tool
	// release lets one call of up__wait finish.
	release chan struct{}

	mu sync.Mutex // guards events
	// events is what has reached the tools and the relay.
	events []string
}

func newServices(t *testing.T) *services {
	s := &services{release: make(chan struct{})}
	s.tools = []*tool.Tool{
		upstreamTool("echo", `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`, echo),
		upstreamTool("wait", `{"type":"object"}`, s.wait),
		upstreamTool("ask", `{"type":"object"}`, s.ask),
		upstreamTool("chat", `{"type":"object"}`, chat),
		upstreamTool("task", `{"type":"object"}`, s.task),
		upstreamTool("confirm", `{"type":"object"}`, confirm),
	}
	var err error
	s.rules, err = gateway.Compile(&config.Config{Settings: config.Defaults()}, policy.Places{}, nil, s)
	if err != nil {
		t.Fatal(err)
	}
	log := audit.New(t.TempDir())
	s.gateway = gateway.New(gateway.Options{Settings: s, Audit: log, Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(func() {
		s.gateway.Close()
		log.Close()
	})
	return s
}

func (s *services) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, fmt.Sprintf(format, args...))
}

func (s *services) takeEvents() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := s.events
	s.events = nil
	return events
}

func upstreamTool(name, schema string, run func(context.Context, *tool.Call) (*tool.Result, error)) *tool.Tool {
	definition := rawjson.Object{}.AddText("name", "up__"+name).Add("inputSchema", []byte(schema)).Bytes()
	return &tool.Tool{
		Spec:     tool.Spec{Name: "up__" + name, ReadOnly: true},
		Upstream: &tool.Upstream{Server: "up", Name: name, Definition: definition, HeaderSchema: []byte(schema)},
		Prepare: func(_ context.Context, call *tool.Call) (*tool.Plan, error) {
			return &tool.Plan{Run: func(ctx context.Context) (*tool.Result, error) { return run(ctx, call) }}, nil
		},
	}
}

func structured(value []byte) *tool.Result {
	return &tool.Result{Raw: rawjson.Object{}.Add("content", []byte("[]")).Add("structuredContent", value).Bytes()}
}

func echo(_ context.Context, call *tool.Call) (*tool.Result, error) {
	return structured(call.Input), nil
}

func (s *services) wait(ctx context.Context, _ *tool.Call) (*tool.Result, error) {
	select {
	case <-s.release:
		return tool.Text("released"), nil
	case <-ctx.Done():
		s.note("tool: cancelled")
		return nil, errors.New("cut short")
	}
}

// ask relays a question, as an upstream server would.
func (s *services) ask(ctx context.Context, call *tool.Call) (*tool.Result, error) {
	s.note("tool: asking")
	question := tool.ClientRequest{Method: "elicitation/create", Params: []byte(`{"message":"Sure?","requestedSchema":{"type":"object","properties":{}}}`)}
	answers, err := call.Client.Request(ctx, map[string]tool.ClientRequest{"k": question})
	if err != nil {
		return nil, err
	}
	return structured(answers["k"]), nil
}

// task stands for an upstream that answers with a task, which asks a question once it is released.
func (s *services) task(ctx context.Context, call *tool.Call) (*tool.Result, error) {
	call.Client.Notify(ctx, wire.TaskStatus, []byte(`{"taskId":"theirs","statusMessage":"Digging"}`))
	if _, err := s.wait(ctx, call); err != nil {
		return nil, err
	}
	return s.ask(ctx, call)
}

func chat(ctx context.Context, call *tool.Call) (*tool.Result, error) {
	call.Client.Notify(ctx, "notifications/progress", []byte(`{"progressToken":99,"progress":1}`))
	call.Client.Notify(ctx, "notifications/message", []byte(`{"level":"debug","data":1}`))
	call.Client.Notify(ctx, "notifications/message", []byte(`{"level":"error","data":2}`))
	return tool.Text("done"), nil
}

// confirm asks a question of toolgate's own, as an approval does.
func confirm(ctx context.Context, call *tool.Call) (*tool.Result, error) {
	field := tool.Field{Name: "go", Title: "Go on", Choices: []string{"yes", "no"}, Required: true}
	answer, err := call.Asker.Ask(ctx, tool.Question{Message: "Go on?", Fields: []tool.Field{field}})
	if errors.Is(err, tool.ErrNoAnswer) {
		return tool.Text("no answer"), nil
	}
	return tool.Textf("declined %v, values %v", answer.Declined, answer.Values), err
}

// These implement gateway.Settings and catalog.Upstreams.

func (s *services) Rules(*tool.Account) (*gateway.Rules, error) { return s.rules, nil }
func (*services) Reload(*tool.Account)                          {}
func (*services) Save(*tool.Account, config.Addition) error     { return errors.ErrUnsupported }
func (s *services) Tools(context.Context) []*tool.Tool          { return s.tools }
func (*services) Outages() []string                             { return nil }

func (s *services) Lookup(_ context.Context, name string) (*tool.Tool, error) {
	return s.Named(name), nil
}

func (s *services) Named(name string) *tool.Tool {
	for _, t := range s.tools {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// These implement Relay.

func (*services) Serve(_ context.Context, _ string, params []byte, _ *tool.Call) ([]byte, error) {
	if rawjson.Text(params, "uri") != "memo://one" {
		return nil, wire.Errorf(wire.CodeNoResource, "no such resource")
	}
	return []byte(`{"contents":[],"ttlMs":500,"cacheScope":"public"}`), nil
}

func (s *services) Subscribe(_ context.Context, uri string) error {
	s.note("relay: subscribe %s", uri)
	return nil
}

func (*services) Instructions(context.Context) string         { return "Be kind." }
func (s *services) Unsubscribe(_ context.Context, uri string) { s.note("relay: unsubscribe %s", uri) }
func (s *services) WantLogs(level string)                     { s.note("relay: logs from %s", level) }
func (s *services) RootsChanged()                             { s.note("relay: roots changed") }
