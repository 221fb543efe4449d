package openai

import (
	"context"
	"encoding/json"
	"net/http"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// chatModel is a model behind a Chat Completions API.
type chatModel struct {
	info    model.Info
	service sdk.ChatCompletionService
	// sendsMaxTokens sends max_tokens, the only limit that Ollama heeds. OpenAI's reasoning models refuse it.
	sendsMaxTokens bool
}

// Info implements [model.Model].
func (m *chatModel) Info() model.Info { return m.info }

// Complete implements [model.Model].
func (m *chatModel) Complete(ctx context.Context, request model.Request, progress func(string)) (*model.Reply, error) {
	var response *http.Response
	stream := m.service.NewStreaming(ctx, m.params(request), option.WithResponseInto(&response), option.WithMiddleware(request.RetryReporter().Watch))
	defer stream.Close()
	if err := stream.Err(); err != nil {
		return nil, requestError(m.info, response, err)
	}
	var builder replyBuilder
	for stream.Next() {
		chunk := stream.Current()
		text, err := builder.add(chunk)
		if err != nil {
			return nil, err
		}
		if builder.hasFailed() {
			return nil, replyError(m.info, []byte(chunk.Choices[0].RawJSON()))
		}
		progress(text)
	}
	if builder.finish == "" {
		return nil, streamError(m.info, stream.Err())
	}
	return builder.reply(), nil
}

func (m *chatModel) params(request model.Request) sdk.ChatCompletionNewParams {
	params := sdk.ChatCompletionNewParams{Model: m.info.Name, StreamOptions: sdk.ChatCompletionStreamOptionsParam{IncludeUsage: sdk.Bool(true)}}
	params.ReasoningEffort = sdk.ReasoningEffort(m.info.Effort)
	limit := int64(m.info.MaxOutputTokens)
	if limit > 0 && m.sendsMaxTokens {
		params.MaxTokens = sdk.Int(limit)
	} else if limit > 0 {
		params.MaxCompletionTokens = sdk.Int(limit)
	}
	for _, t := range request.Tools {
		var definition sdk.FunctionDefinitionParam
		param.SetJSON(function(t).Bytes(), &definition)
		params.Tools = append(params.Tools, sdk.ChatCompletionFunctionTool(definition))
	}
	if request.System != "" {
		params.Messages = append(params.Messages, sdk.SystemMessage(request.System))
	}
	for _, message := range request.Messages {
		if message.Role == model.Assistant {
			params.Messages = append(params.Messages, assistantMessage(message))
		} else {
			params.Messages = append(params.Messages, userMessages(message)...)
		}
	}
	return params
}

func assistantMessage(message model.Message) sdk.ChatCompletionMessageParamUnion {
	out := &sdk.ChatCompletionAssistantMessageParam{}
	reasoning := map[string]any{}
	for _, block := range message.Content {
		switch {
		case block.Type == model.TypeReasoning && block.Extra != nil:
			reasoning[block.Name] = json.RawMessage(rawjson.Get(block.Extra, block.Name))
		case block.Type == model.TypeReasoning:
			reasoning[block.Name] = block.Thinking
		case block.Type == model.TypeCall:
			out.ToolCalls = append(out.ToolCalls, toolCall(block))
		}
	}
	out.SetExtraFields(reasoning)
	if text := model.JoinText(message.Content); text != "" || out.ToolCalls == nil {
		out.Content.OfString = sdk.String(text)
	}
	return sdk.ChatCompletionMessageParamUnion{OfAssistant: out}
}

func toolCall(block model.Block) sdk.ChatCompletionMessageToolCallUnionParam {
	call := &sdk.ChatCompletionMessageFunctionToolCallParam{
		ID: block.ID, Function: sdk.ChatCompletionMessageFunctionToolCallFunctionParam{Name: block.Name, Arguments: string(block.Input)},
	}
	if signature := rawjson.Get(block.Extra, extraContent); signature != nil {
		call.SetExtraFields(map[string]any{extraContent: json.RawMessage(signature)})
	}
	return sdk.ChatCompletionMessageToolCallUnionParam{OfFunction: call}
}

// userMessages gives each result a message. Those hold only text, so their images follow in a user's message.
func userMessages(message model.Message) (out []sdk.ChatCompletionMessageParamUnion) {
	var parts []sdk.ChatCompletionContentPartUnionParam
	for _, result := range message.Content {
		if result.Type != model.TypeResult {
			continue
		}
		out = append(out, sdk.ToolMessage(resultText(result), result.CallID))
		for _, block := range result.Content {
			if block.Type == model.TypeImage {
				parts = append(parts, sdk.TextContentPart("An image from the result of "+result.CallID+":"),
					sdk.ImageContentPart(sdk.ChatCompletionContentPartImageImageURLParam{URL: block.Source.URL()}))
			}
		}
	}
	text := model.JoinText(message.Content)
	switch {
	case parts != nil && text != "":
		return append(out, sdk.UserMessage(append(parts, sdk.TextContentPart(text))))
	case parts != nil:
		return append(out, sdk.UserMessage(parts))
	case text != "":
		return append(out, sdk.UserMessage(text))
	}
	return out
}
