package anthropic

import (
	"cmp"
	"fmt"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/toolgate/toolgate/agent/model"
)

// replyBuilder gathers a reply from its events. It joins the deltas itself, since the SDK's accumulator copies
// a block's whole text for each one, and drops arguments that do not parse, which the model must be told of.
type replyBuilder struct {
	message  sdk.Message
	deltas   []*deltas
	size     model.Size
	complete bool
}

// deltas are those of one block. body is its text, thinking or arguments.
type deltas struct{ body, signature strings.Builder }

func (b *replyBuilder) add(event *sdk.MessageStreamEventUnion) error {
	body := event.Delta.Text + event.Delta.Thinking + event.Delta.PartialJSON
	if err := b.size.Add(len(body)+len(event.Delta.Signature)+len(event.ContentBlock.RawJSON()), len(b.deltas)); err != nil {
		return err
	}
	if event.Type == "content_block_delta" {
		if event.Index < 0 || event.Index >= int64(len(b.deltas)) {
			return model.StreamError(fmt.Errorf("block %d has not begun", event.Index))
		}
		b.deltas[event.Index].body.WriteString(body)
		b.deltas[event.Index].signature.WriteString(event.Delta.Signature)
		return nil
	}
	if err := b.message.Accumulate(*event); err != nil {
		return model.StreamError(err)
	}
	if event.Type == "message_start" {
		b.deltas = nil
	}
	for len(b.deltas) < len(b.message.Content) {
		b.deltas = append(b.deltas, new(deltas))
	}
	b.complete = b.complete || event.Type == "message_stop"
	return nil
}

func (b *replyBuilder) reply() *model.Reply {
	message, usage := &b.message, b.message.Usage
	out := &model.Reply{
		ID: message.ID, Model: message.Model, Message: model.Message{Role: model.Assistant}, StopReason: string(message.StopReason),
		Usage: model.Usage{Input: usage.InputTokens, Output: usage.OutputTokens, CacheRead: usage.CacheReadInputTokens, CacheWrite: usage.CacheCreationInputTokens},
	}
	if message.StopReason == sdk.StopReasonModelContextWindowExceeded {
		out.StopReason = model.StopMaxTokens
	}
	for i, block := range message.Content {
		body := b.deltas[i].body.String()
		switch block.Type {
		case model.TypeCall:
			out.Content = append(out.Content, model.Call(block.ID, block.Name, cmp.Or(body, string(block.Input))))
		case model.TypeText:
			out.Content = append(out.Content, model.Text(block.Text+body))
		case model.TypeThinking, model.TypeRedacted:
			out.Content = append(out.Content, model.Block{
				Type: block.Type, Thinking: block.Thinking + body, Signature: block.Signature + b.deltas[i].signature.String(), Data: block.Data,
			})
		}
	}
	return out
}
