package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// responsesModel is a model behind a Responses API. The server is asked to store nothing, so each
// request carries the whole conversation, with the model's reasoning encrypted.
type responsesModel struct {
	info    model.Info
	service responses.ResponseService
}

type inputItem = responses.ResponseInputItemUnionParam

// Info implements [model.Model].
func (m *responsesModel) Info() model.Info { return m.info }

// Complete implements [model.Model].
func (m *responsesModel) Complete(ctx context.Context, request model.Request, progress func(string)) (*model.Reply, error) {
	var response *http.Response
	stream := m.service.NewStreaming(ctx, m.params(request), option.WithResponseInto(&response), option.WithMiddleware(request.RetryReporter().Watch))
	defer stream.Close()
	if err := stream.Err(); err != nil {
		return nil, requestError(m.info, response, err)
	}
	var size model.Size
	items := 0
	for stream.Next() {
		event := stream.Current()
		text := ""
		switch event.Type {
		case "response.output_item.added":
			items++
		case "response.output_text.delta", "response.refusal.delta":
			text = event.Delta
		case "response.completed", "response.incomplete":
			return responseReply(&event.Response)
		case "response.failed":
			return nil, replyError(m.info, field("error", []byte(cmp.Or(event.Response.Error.RawJSON(), "null"))))
		case "error":
			return nil, replyError(m.info, field("error", []byte(event.RawJSON())))
		}
		if err := size.Add(len(event.Delta), items); err != nil {
			return nil, err
		}
		progress(text)
	}
	return nil, streamError(m.info, stream.Err())
}

func (m *responsesModel) params(request model.Request) responses.ResponseNewParams {
	params := responses.ResponseNewParams{Model: m.info.Name, Store: sdk.Bool(false)}
	params.Reasoning.Effort = sdk.ReasoningEffort(m.info.Effort)
	if mayReason(m.info.Name) {
		params.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
	}
	if request.System != "" {
		params.Instructions = sdk.String(request.System)
	}
	if m.info.MaxOutputTokens > 0 {
		params.MaxOutputTokens = sdk.Int(int64(m.info.MaxOutputTokens))
	}
	for _, t := range request.Tools {
		// This API is strict by default, which would make every optional argument a required one.
		definition := function(t).AddText("type", "function").Add("strict", []byte("false"))
		params.Tools = append(params.Tools, param.Override[responses.ToolUnionParam](json.RawMessage(definition.Bytes())))
	}
	for _, message := range request.Messages {
		items := userItems
		if message.Role == model.Assistant {
			items = assistantItems
		}
		params.Input.OfInputItemList = append(params.Input.OfInputItemList, items(message.Content)...)
	}
	return params
}

// mayReason is false for the older models, which can refuse to be asked for their reasoning.
func mayReason(name string) bool {
	name = strings.TrimPrefix(name, "ft:")
	return !strings.HasPrefix(name, "gpt-3") && !strings.HasPrefix(name, "gpt-4") && !strings.Contains(name, "-chat")
}

// assistantItems gives a reply back. The server wants reasoning and the item after it together or not at all, and pairs them by id.
func assistantItems(blocks []model.Block) (items []inputItem) {
	var reasoning []inputItem
	hasReasoned := false
	for _, block := range blocks {
		if block.Type == model.TypeReasoningItem {
			reasoning = append(reasoning, param.Override[inputItem](block.Extra))
			hasReasoned = true
		}
		id := ""
		if hasReasoned {
			id = rawjson.Text(block.Extra, "id")
		}
		switch block.Type {
		case model.TypeText:
			items = append(append(items, reasoning...), textItem(block, id))
			reasoning = nil
		case model.TypeCall:
			items = append(append(items, reasoning...), callItem(block, id))
			reasoning = nil
		}
	}
	return items
}

func textItem(block model.Block, id string) inputItem {
	phase := rawjson.Text(block.Extra, "phase")
	if id == "" {
		item := responses.ResponseInputItemParamOfMessage(block.Text, responses.EasyInputMessageRoleAssistant)
		item.OfMessage.Phase = responses.EasyInputMessagePhase(phase)
		return item
	}
	text := &responses.ResponseOutputTextParam{Text: block.Text, Annotations: []responses.ResponseOutputTextAnnotationUnionParam{}}
	item := responses.ResponseInputItemParamOfOutputMessage(
		[]responses.ResponseOutputMessageContentUnionParam{{OfOutputText: text}}, id, responses.ResponseOutputMessageStatusCompleted)
	item.OfOutputMessage.Phase = responses.ResponseOutputMessagePhase(phase)
	return item
}

func callItem(block model.Block, id string) inputItem {
	item := responses.ResponseInputItemParamOfFunctionCall(string(block.Input), block.ID, block.Name)
	if id != "" {
		item.OfFunctionCall.ID = sdk.String(id)
	}
	return item
}

func userItems(blocks []model.Block) (items []inputItem) {
	for _, block := range blocks {
		if block.Type == model.TypeResult {
			items = append(items, resultItem(block))
		}
	}
	if text := model.JoinText(blocks); text != "" {
		items = append(items, responses.ResponseInputItemParamOfMessage(text, responses.EasyInputMessageRoleUser))
	}
	return items
}

func resultItem(result model.Block) inputItem {
	text := resultText(result)
	parts := responses.ResponseFunctionCallOutputItemListParam{{OfInputText: &responses.ResponseInputTextContentParam{Text: text}}}
	for _, block := range result.Content {
		if block.Type == model.TypeImage {
			image := &responses.ResponseInputImageContentParam{ImageURL: sdk.String(block.Source.URL())}
			parts = append(parts, responses.ResponseFunctionCallOutputItemUnionParam{OfInputImage: image})
		}
	}
	if len(parts) == 1 {
		return responses.ResponseInputItemParamOfFunctionCallOutput(result.CallID, text)
	}
	return responses.ResponseInputItemParamOfFunctionCallOutput(result.CallID, parts)
}
