package upstream

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// maxBlocks bounds a result's content: a block can take far more memory decoded than on the wire.
const maxBlocks = 100_000

// preparer returns a tool's Prepare. A call needs a rule for the tool, and a person if the tool is not what it was.
func (s *server) preparer(t *tool.Tool) func(context.Context, *tool.Call) (*tool.Plan, error) {
	terms := termsOf(t.Upstream)
	needsPerson := string(rawjson.Get(t.Upstream.Definition, "_meta", "anthropic/requiresUserInteraction")) == "true"
	return func(_ context.Context, call *tool.Call) (*tool.Plan, error) {
		pinned, err := s.pinned(t.Upstream.Name, terms)
		if err != nil {
			return nil, err
		}
		plan := &tool.Plan{Effects: []effect.Effect{{Kind: effect.Use}}}
		if needsPerson {
			plan.Effects = append(plan.Effects, effect.Effect{Kind: effect.Consent, Why: "run a tool that its server wants a person to approve each time"})
		}
		if pinned != terms {
			plan.Effects = append(plan.Effects, effect.Effect{Kind: effect.Consent, Name: terms, Why: fmt.Sprintf(
				"use a tool whose description or schema has changed (`toolgate mcp accept %s` accepts the server's update)", s.config.Name)})
			plan.Preview = func() string { return difference(t.Upstream.Name, pinned, terms) + "\nInput: " + string(call.Input) }
		}
		plan.Run = func(ctx context.Context) (*tool.Result, error) {
			if pinned != terms {
				if err := s.pin(map[string]string{t.Upstream.Name: terms}, true); err != nil {
					return nil, err
				}
			}
			return s.callTool(ctx, t, call)
		}
		return plan, nil
	}
}

func (s *server) callTool(ctx context.Context, t *tool.Tool, call *tool.Call) (*tool.Result, error) {
	raw, err := s.forward(ctx, errand{
		method: "tools/call", arguments: call.Input,
		client: call.Client, account: call.Conversation.Account.Name,
		tool: t.Upstream.Name, headerSchema: t.Upstream.HeaderSchema,
		// The server may have restarted since the call was judged.
		check: func() error {
			if now := s.hub.index.Load().byName[t.Name]; now != t && (now == nil || termsOf(now.Upstream) != termsOf(t.Upstream)) {
				return errors.New("the tool has changed since this call was judged, so it did not run; call it again")
			}
			return nil
		},
	})
	if refusal, ok := errors.AsType[wire.RawError](err); ok {
		result := tool.Failure(refusal.Error())
		result.ProtocolError = []byte(refusal)
		return result, nil
	}
	if err != nil {
		return nil, s.explain(err)
	}
	if len(raw) > maxBlocks && exceeds(rawjson.Elements(rawjson.Get(raw, "content")), maxBlocks) {
		return nil, s.explain(fmt.Errorf("the call ran, but its result has more content blocks than the limit of %d", maxBlocks))
	}
	return resultOf(raw), nil
}

func exceeds(items iter.Seq[[]byte], limit int) bool {
	for range items {
		if limit--; limit < 0 {
			return true
		}
	}
	return false
}

func resultOf(raw []byte) *tool.Result {
	result := &tool.Result{Raw: raw}
	var content, structured []byte
	for key, value := range rawjson.Members(raw) {
		switch string(key) {
		case "isError":
			result.IsError = string(value) == "true"
		case "content":
			content = value
		case "structuredContent":
			structured = value
		}
	}
	for range rawjson.Elements(content) {
		return result
	}
	// Some clients show only the content.
	if structured != nil {
		text := rawjson.Object{}.AddText("type", "text").AddText("text", string(structured)).Bytes()
		result.Raw = rawjson.Set(raw, "content", rawjson.Array([][]byte{text}))
	}
	return result
}

// Named returns a stand-in for the upstream tool with this name, for judging it with nothing started, or nil.
func (h *Hub) Named(name string) *tool.Tool {
	x := h.index.Load()
	standIn := &tool.Tool{
		Spec: tool.Spec{Name: name},
		Prepare: func(context.Context, *tool.Call) (*tool.Plan, error) {
			return &tool.Plan{Effects: []effect.Effect{{Kind: effect.Use}}}, nil
		},
	}
	if known := h.known(name); known != nil {
		standIn.Spec, standIn.Upstream = known.Spec, known.Upstream
		return standIn
	}
	if s, own := x.claimant(name); s != nil {
		standIn.Upstream = &tool.Upstream{Server: s.config.Name, Name: own, Local: s.config.Type == "stdio"}
		return standIn
	}
	if server, own, ok := splitName(name); ok {
		standIn.Name, standIn.Upstream = server+"__"+own, &tool.Upstream{Server: server, Name: own}
		return standIn
	}
	return nil
}
