package openai

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"

	sdk "github.com/openai/openai-go/v3"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// draft gathers a reply from its chunks. The SDK's accumulator drops reasoning, and
// merges the calls of servers that give each the index 0.
type draft struct {
	id, model, finish string
	usage             sdk.CompletionUsage
	text, reasoning   strings.Builder
	reasoningField    string
	calls             []*draftCall
}

type draftCall struct {
	index     int64
	id, name  string
	arguments strings.Builder
}

// add takes in a chunk and returns its text.
func (d *draft) add(chunk sdk.ChatCompletionChunk) string {
	d.id, d.model = cmp.Or(d.id, chunk.ID), cmp.Or(d.model, chunk.Model)
	if chunk.JSON.Usage.Valid() {
		d.usage = chunk.Usage
	}
	if len(chunk.Choices) == 0 {
		return ""
	}
	choice := chunk.Choices[0]
	d.finish = cmp.Or(choice.FinishReason, d.finish)
	for _, field := range []string{"reasoning_content", "reasoning"} {
		if text := rawjson.Text([]byte(choice.Delta.RawJSON()), field); text != "" {
			d.reasoningField = field
			d.reasoning.WriteString(text)
			break
		}
	}
	for _, part := range choice.Delta.ToolCalls {
		call := d.call(part.Index, part.ID, part.Function.Name, part.Function.Arguments)
		call.name = cmp.Or(call.name, part.Function.Name)
		call.arguments.WriteString(part.Function.Arguments)
	}
	text := choice.Delta.Content + choice.Delta.Refusal
	d.text.WriteString(text)
	return text
}

// call finds the call that a part belongs to. Servers omit and reuse both indexes and ids, so a part
// with a name also starts a call if it cannot be more of the one before.
func (d *draft) call(index int64, id, name, arguments string) *draftCall {
	for _, call := range slices.Backward(d.calls) {
		if call.index != index || id != "" && id != call.id {
			continue
		}
		if name == "" || call.name == "" || name == call.name && (arguments == "" || !json.Valid([]byte(call.arguments.String()))) {
			return call
		}
		break
	}
	if id == "" || slices.ContainsFunc(d.calls, func(c *draftCall) bool { return c.id == id }) {
		id = "call_" + rand.Text()
	}
	call := &draftCall{index: index, id: id}
	d.calls = append(d.calls, call)
	return call
}

func (d *draft) reply() *model.Reply {
	cached := d.usage.PromptTokensDetails.CachedTokens
	reply := &model.Reply{
		ID: d.id, Model: d.model, Message: model.Message{Role: model.Assistant}, StopReason: model.StopEnd,
		Usage: model.Usage{Input: d.usage.PromptTokens - cached, Output: d.usage.CompletionTokens, CacheRead: cached},
	}
	if d.reasoning.Len() > 0 {
		reply.Content = append(reply.Content, model.Block{Type: model.TypeReasoning, Name: d.reasoningField, Thinking: d.reasoning.String()})
	}
	if d.text.Len() > 0 {
		reply.Content = append(reply.Content, model.Text(d.text.String()))
	}
	for _, call := range d.calls {
		reply.Content = append(reply.Content, model.Call(call.id, call.name, call.arguments.String()))
		reply.StopReason = model.StopCalls
	}
	switch d.finish {
	case "length":
		reply.StopReason = model.StopMaxTokens
	case "content_filter":
		reply.StopReason = model.StopRefusal
	}
	return reply
}
