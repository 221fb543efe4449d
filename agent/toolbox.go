package agent

import (
	"slices"
	"strings"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

// toolbox chooses the tools that the model is shown.
type toolbox struct {
	tools []*tool.Tool
	// wanted names the tools that the model has found or called, in that order.
	wanted  []string
	schemas map[*tool.Tool]model.Tool
	// earlier are the messages of a resumed run, kept until the tools are known.
	earlier []model.Message
}

// offer returns the definitions to send, and the system prompt with the names of those held back.
// Both stay the same from request to request, so that they can be cached, until a tool is found.
func (b *toolbox) offer(tools []*tool.Tool, output *Output, system string) (offered []model.Tool, prompt string) {
	b.tools = tools
	b.learnFromHistory(b.earlier)
	b.earlier = nil
	known := b.schemas
	b.schemas = make(map[*tool.Tool]model.Tool, len(known))
	add := func(t *tool.Tool) {
		definition, ok := known[t]
		if !ok {
			definition = model.Tool{Name: t.Name, Description: t.Description, Schema: plainSchema(t.InputSchema())}
		}
		b.schemas[t] = definition
		offered = append(offered, definition)
	}
	canSearch := slices.ContainsFunc(tools, func(t *tool.Tool) bool { return t.Discovery == tool.FindsTools })
	var heldBack []string
	for _, t := range tools {
		if !t.Deferred || !canSearch {
			add(t)
		} else if t.Upstream == nil || t.Upstream.Server == "" { // ToolSearch names the servers itself
			heldBack = append(heldBack, t.Name)
		}
	}
	if output != nil {
		offered = append(offered, output.definition())
	}
	for _, name := range b.wanted {
		t := b.find(name)
		if canSearch && t != nil && t.Deferred {
			add(t)
		}
	}
	if heldBack != nil {
		system += "\n\nLoad these tools with ToolSearch (select:NAME) when you need them: " + strings.Join(heldBack, ", ") + "."
	}
	return offered, system
}

// plainSchema drops what MCP allows at the top of a schema and the APIs refuse, since one such tool would fail every request.
// The tool's server still checks the call.
func plainSchema(schema []byte) []byte {
	plain := rawjson.Object{}.AddText("type", "object")
	if rawjson.Get(schema, "properties") == nil {
		plain = plain.Add("properties", []byte("{}"))
	}
	return plain.AddAll(schema, "type", "oneOf", "anyOf", "allOf", "enum", "not").Bytes()
}

func (b *toolbox) find(name string) *tool.Tool {
	if i := slices.IndexFunc(b.tools, func(t *tool.Tool) bool { return t.Name == name }); i >= 0 {
		return b.tools[i]
	}
	return nil
}

// spec returns that of the tool with this name, or an empty one.
func (b *toolbox) spec(name string) tool.Spec {
	if t := b.find(name); t != nil {
		return t.Spec
	}
	return tool.Spec{}
}

// learn notes the tool that was called, and those that ToolSearch found. It reads their names from
// the result's headings, since a transcript or a remote gateway gives it nothing but that text.
func (b *toolbox) learn(call, answer model.Block) {
	b.want(call.Name)
	if b.spec(call.Name).Discovery != tool.FindsTools {
		return
	}
	for line := range strings.Lines(model.JoinText(answer.Content)) {
		if name, ok := strings.CutPrefix(line, "## "); ok {
			b.want(strings.TrimSpace(name))
		}
	}
}

func (b *toolbox) want(name string) {
	if !slices.Contains(b.wanted, name) {
		b.wanted = append(b.wanted, name)
	}
}

// learnFromHistory learns from the calls of an earlier run.
func (b *toolbox) learnFromHistory(messages []model.Message) {
	calls := map[string]model.Block{}
	for _, message := range messages {
		for _, block := range message.Content {
			switch block.Type {
			case model.TypeCall:
				calls[block.ID] = block
			case model.TypeResult:
				b.learn(calls[block.CallID], block)
			}
		}
	}
}
