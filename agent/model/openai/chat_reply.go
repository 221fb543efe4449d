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

// replyBuilder gathers a reply from its chunks. The SDK's accumulator drops reasoning, and
// merges the calls of servers that give each the index 0.
type replyBuilder struct {
	id, model, finish string
	usage             sdk.CompletionUsage
	fromOllama        bool
	text              strings.Builder
	reasoning         reasoningBuilder
	calls             []*partialCall
	size              model.Size
}

type partialCall struct {
	index     int64
	id, name  string
	arguments strings.Builder
	extra     []byte
}

func (c *partialCall) isWhole() bool {
	arguments := strings.TrimSpace(c.arguments.String())
	return strings.HasSuffix(arguments, "}") && json.Valid([]byte(arguments))
}

// add takes in a chunk and returns its text.
func (b *replyBuilder) add(chunk sdk.ChatCompletionChunk) (text string, err error) {
	b.id, b.model = cmp.Or(b.id, chunk.ID), cmp.Or(b.model, chunk.Model)
	b.fromOllama = b.fromOllama || chunk.JSON.SystemFingerprint.Raw() == `"fp_ollama"`
	if chunk.JSON.Usage.Valid() {
		b.usage = chunk.Usage
	}
	if len(chunk.Choices) == 0 {
		return "", b.size.Add(0, 0)
	}
	choice := chunk.Choices[0]
	b.finish = cmp.Or(choice.FinishReason, b.finish)
	added := b.reasoning.add([]byte(choice.Delta.RawJSON()))
	for _, part := range choice.Delta.ToolCalls {
		call := b.call(part.Index, part.ID, part.Function.Name, part.Function.Arguments)
		call.name = cmp.Or(call.name, part.Function.Name)
		call.arguments.WriteString(part.Function.Arguments)
		if extra := rawjson.Get([]byte(part.RawJSON()), extraContent); rawjson.IsObject(extra) {
			call.extra = field(extraContent, extra)
			added += len(extra)
		}
		if err := b.size.Add(len(part.Function.Arguments), len(b.calls)); err != nil {
			return "", err
		}
	}
	text = choice.Delta.Content + choice.Delta.Refusal
	b.text.WriteString(text)
	if len(choice.Delta.ToolCalls) > 0 && added+len(text) == 0 {
		return "", nil // its parts have been counted
	}
	return text, b.size.Add(added+len(text), len(b.calls))
}

// hasFailed reports whether the server gave up on the reply, in OpenRouter's, vLLM's or DeepSeek's word.
func (b *replyBuilder) hasFailed() bool {
	return slices.Contains([]string{"error", "abort", "insufficient_system_resource"}, b.finish)
}

// call finds the call that a part belongs to. Servers omit and reuse both indexes and ids, so a part
// with a name also starts a call if it cannot be more of the one before.
func (b *replyBuilder) call(index int64, id, name, arguments string) *partialCall {
	for _, call := range slices.Backward(b.calls) {
		hasOtherID := id != "" && id != call.id
		if call.index != index || hasOtherID {
			continue
		}
		isUnnamed := name == "" || call.name == ""
		hasRoom := arguments == "" || !call.isWhole()
		if isUnnamed || (name == call.name && hasRoom) {
			return call
		}
		break
	}
	if id == "" || slices.ContainsFunc(b.calls, func(c *partialCall) bool { return c.id == id }) {
		id = "call_" + rand.Text()
	}
	call := &partialCall{index: index, id: id}
	b.calls = append(b.calls, call)
	return call
}

func (b *replyBuilder) reply() *model.Reply {
	cache := b.usage.PromptTokensDetails
	reply := &model.Reply{
		ID: b.id, Model: b.model, Message: model.Message{Role: model.Assistant, Content: b.reasoning.blocks()}, StopReason: model.StopEnd,
		Usage: usage(b.usage.PromptTokens, cache.CachedTokens, cache.CacheWriteTokens, b.usage.CompletionTokens), FromOllama: b.fromOllama,
	}
	if b.text.Len() > 0 {
		reply.Content = append(reply.Content, model.Text(b.text.String()))
	}
	for _, call := range b.calls {
		block := model.Call(call.id, call.name, call.arguments.String())
		block.Extra = call.extra
		reply.Content = append(reply.Content, block)
		reply.StopReason = model.StopCalls
	}
	switch b.finish {
	case "length":
		reply.StopReason = model.StopMaxTokens
	case "content_filter":
		reply.StopReason = model.StopRefusal
	}
	return reply
}
