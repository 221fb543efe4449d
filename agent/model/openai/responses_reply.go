package openai

import (
	"strings"

	"github.com/openai/openai-go/v3/responses"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// responseReply reads the response that ends a stream, which holds the whole reply.
func responseReply(response *responses.Response) (*model.Reply, error) {
	var size model.Size
	if err := size.Add(len(response.JSON.Output.Raw()), len(response.Output)); err != nil {
		return nil, err
	}
	cache := response.Usage.InputTokensDetails
	reply := &model.Reply{
		ID: response.ID, Model: response.Model, Message: model.Message{Role: model.Assistant}, StopReason: model.StopEnd,
		Usage: usage(response.Usage.InputTokens, cache.CachedTokens, cache.CacheWriteTokens, response.Usage.OutputTokens),
	}
	for _, item := range response.Output {
		if block, ok := itemBlock(&item); ok {
			reply.Content = append(reply.Content, block)
		}
	}
	switch {
	case response.IncompleteDetails.Reason == "content_filter":
		reply.StopReason = model.StopRefusal
	case response.Status == responses.ResponseStatusIncomplete:
		reply.StopReason = model.StopMaxTokens
	case len(reply.Calls()) > 0:
		reply.StopReason = model.StopCalls
	}
	return reply, nil
}

func itemBlock(item *responses.ResponseOutputItemUnion) (block model.Block, ok bool) {
	extra := rawjson.Object{}.AddText("id", item.ID)
	switch item.Type {
	case "reasoning":
		// One with nothing in it is a reference to what the server did not store.
		hasContent := item.EncryptedContent != "" || len(item.Content) > 0
		return model.Block{Type: model.TypeReasoningItem, Extra: rawjson.Set([]byte(item.RawJSON()), "status", nil)}, hasContent
	case "function_call":
		block = model.Call(item.CallID, item.Name, item.AsFunctionCall().Arguments)
	case "message":
		var text strings.Builder
		for _, part := range item.Content {
			text.WriteString(part.Text + part.Refusal)
		}
		block = model.Text(text.String())
		if item.Phase != "" {
			extra = extra.AddText("phase", string(item.Phase))
		}
	default:
		return block, false
	}
	block.Extra = extra.Bytes()
	return block, true
}
