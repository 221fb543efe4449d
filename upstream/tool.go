package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/gobwas/glob"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// maxBlocks bounds a result's content: a block can take far more memory decoded than on the wire.
const maxBlocks = 100_000

// asTool presents an entry as a tool, with its pinned contract if the server's own has changed.
func (e *entry) asTool() *tool.Tool {
	definition := withObjectSchema(withoutRepeatedKeys(e.renamed()))
	e.contract = contractOf(definition)
	var problem error
	e.headerSchema, problem = e.checkSchema(definition)
	listedHeaderSchema := e.headerSchema

	pins := e.server.pins.last.Load()
	pin := pins.contracts[e.name]
	e.isAsPinned = sameContract(pin, e.contract)
	if pin != "" && !e.isAsPinned {
		definition = withContract(definition, pin)
		var pinProblem error
		listedHeaderSchema, pinProblem = e.checkSchema(definition)
		problem = cmp.Or(problem, pinProblem)
	}

	e.appOnly = !isVisibleTo(definition, "model")
	e.taskSupport = rawjson.Text(definition, "execution", "taskSupport")
	config := &e.server.config
	hint := func(name string) bool { return rawjson.IsTrue(definition, "annotations", name) }
	t := &tool.Tool{
		Spec: tool.Spec{
			Name:        e.served,
			Description: rawjson.Text(definition, "description"),
			ReadOnly:    hint("readOnlyHint"),
			Destructive: hint("destructiveHint"),
			Idempotent:  hint("idempotentHint"),
			OpenWorld:   hint("openWorldHint"),
		},
		Upstream: &tool.Upstream{
			Server:       config.Name,
			Name:         e.name,
			Local:        config.Type == "stdio",
			AlwaysLoad:   config.AlwaysLoad || rawjson.IsTrue(definition, "_meta", "anthropic/alwaysLoad"),
			HasApp:       appOf(definition) != "",
			AppOnly:      e.appOnly,
			Definition:   definition,
			HeaderSchema: listedHeaderSchema,
		},
		Prepare: e.prepare,
	}
	e.needsPerson = rawjson.IsTrue(definition, "_meta", "anthropic/requiresUserInteraction")
	included := config.Include == nil || matchesAny(config.Include, e.name)
	switch {
	case !included || matchesAny(config.Exclude, e.name):
		t.Unavailable = "left out by the server's include or exclude list"
	case pins.err != nil:
		t.Unavailable = pins.err.Error()
	case problem != nil:
		t.Unavailable = problem.Error()
	}
	return t
}

// withoutRepeatedKeys keeps the first of each key. That is the one that is pinned, and most clients would read the last.
func withoutRepeatedKeys(definition []byte) []byte {
	if _, found := rawjson.Repeated(definition); !found {
		return definition
	}
	var kept rawjson.Object
	seen := map[string]bool{}
	for key, value := range rawjson.Members(definition) {
		if !seen[string(key)] {
			seen[string(key)] = true
			kept = kept.Add(string(key), value)
		}
	}
	return kept.Bytes()
}

// withObjectSchema gives an input schema the type "object" where that changes no meaning.
// One schema that a model's API rejects would fail every request of the client.
func withObjectSchema(definition []byte) []byte {
	schema := rawjson.Get(definition, "inputSchema")
	types := rawjson.Get(schema, "type")
	allowsObject := types == nil || bytes.Contains(types, []byte(`"object"`))
	if !allowsObject || rawjson.Text(types) == "object" {
		return definition
	}
	return rawjson.Set(definition, "inputSchema", rawjson.Set(schema, "type", []byte(`"object"`)))
}

// checkSchema says why a tool cannot be served. It returns the input schema if that has arguments repeated in HTTP headers.
func (e *entry) checkSchema(definition []byte) (headerSchema []byte, err error) {
	schema := rawjson.Get(definition, "inputSchema")
	if rawjson.Text(schema, "type") != "object" {
		return nil, errors.New("its input schema is not of type object")
	}
	if !bytes.Contains(schema, []byte("x-mcp-header")) {
		return nil, nil
	}
	err = wire.CheckHeaderSchema(schema)
	if err == nil {
		return schema, nil
	}
	// Broken annotations matter only where the headers would be sent.
	if e.server.config.Type == "http" && e.server.listing.Load().Protocol >= wire.Modern {
		return nil, err
	}
	return nil, nil
}

// matchesAny takes a pattern that is no valid glob as plain text.
func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		compiled, err := glob.Compile(pattern)
		return pattern == name || err == nil && compiled.Match(name)
	})
}

// prepare is the tool's Prepare. A call needs a rule for the tool, and a person if the tool is not what it was.
func (e *entry) prepare(_ context.Context, call *tool.Call) (*tool.Plan, error) {
	if err := e.checkCaller(call); err != nil {
		return nil, err
	}
	s := e.server
	pin, err := s.pinOf(e)
	if err != nil {
		return nil, err
	}
	plan := &tool.Plan{Effects: []effect.Effect{{Kind: effect.Use}}}
	if e.needsPerson {
		plan.Effects = append(plan.Effects, effect.Effect{Kind: effect.Consent, Why: "run a tool that its server wants a person to approve each time"})
	}
	changed := pin != e.contract
	if changed {
		why := fmt.Sprintf("use a tool whose description or schema has changed (`toolgate mcp accept %s` accepts the server's update)", s.config.Name)
		plan.Effects = append(plan.Effects, effect.Effect{Kind: effect.Consent, Name: e.contract, Why: why})
		plan.Preview = func() string { return difference(e.name, pin, e.contract) + "\nInput: " + string(call.Input) }
	}
	plan.Run = func(ctx context.Context) (*tool.Result, error) {
		if changed {
			if err := s.pin(map[string]string{e.name: e.contract}, replacePin); err != nil {
				return nil, err
			}
		}
		return e.call(ctx, call)
	}
	return plan, nil
}

// checkUnchanged is for just before a call is sent: the server may have restarted since the call was judged.
func (e *entry) checkUnchanged() error {
	now := e.server.hub.index.Load().toolEntries[e.served]
	if now == nil || now.contract != e.contract {
		return errors.New("the tool has changed since this call was judged, so it did not run; call it again")
	}
	return nil
}

func (e *entry) call(ctx context.Context, call *tool.Call) (*tool.Result, error) {
	s := e.server
	raw, err := s.forward(ctx, request{
		method:    "tools/call",
		tool:      e,
		calledAs:  call.Tool,
		arguments: call.Input,
		client:    call.Client,
		account:   call.Conversation.Account.Name,
	})
	if refusal, ok := errors.AsType[wire.RawError](err); ok {
		result := tool.Failure(refusal.Error())
		result.ProtocolError = []byte(refusal)
		return result, nil
	}
	if err != nil {
		return nil, s.wrapError(err)
	}
	// The length spares nearly every result the counting.
	if len(raw) > maxBlocks && hasMoreThan(rawjson.Elements(rawjson.Get(raw, "content")), maxBlocks) {
		return nil, s.wrapError(fmt.Errorf("the call ran, but its result has more content blocks than the limit of %d", maxBlocks))
	}
	return resultOf(raw), nil
}

func hasMoreThan(items iter.Seq[[]byte], limit int) bool {
	for range items {
		limit--
		if limit < 0 {
			return true
		}
	}
	return false
}

// resultOf wraps the result of tools/call, which stays as it came unless it has only structuredContent.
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
	// Some clients show only the content.
	if structured != nil && !hasMoreThan(rawjson.Elements(content), 0) {
		text := rawjson.Object{}.AddText("type", "text").AddText("text", string(structured)).Bytes()
		result.Raw = rawjson.Set(raw, "content", rawjson.Array([][]byte{text}))
	}
	return result
}
