// Package openai speaks Chat Completions, as OpenAI, Ollama, llama.cpp, vLLM and OpenRouter do.
package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// Model is a model behind a Chat Completions API.
type Model struct {
	info        model.Info
	completions sdk.ChatCompletionService
}

// New reads the usual OPENAI_ variables from env. A baseURL overrides theirs. A server of one's own needs no key.
func New(info model.Info, baseURL string, env map[string]string) (*Model, error) {
	options := []option.RequestOption{option.WithEnvironmentProduction(), option.WithMaxRetries(model.MaxRetries)}
	if baseURL = cmp.Or(baseURL, env["OPENAI_BASE_URL"]); baseURL != "" {
		options = append(options, option.WithBaseURL(baseURL))
	} else if env["OPENAI_API_KEY"] == "" {
		return nil, fmt.Errorf("%s needs a key: set OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own", info)
	}
	for name, with := range map[string]func(string) option.RequestOption{
		"OPENAI_API_KEY": option.WithAPIKey, "OPENAI_ORG_ID": option.WithOrganization, "OPENAI_PROJECT_ID": option.WithProject,
	} {
		if env[name] != "" {
			options = append(options, with(env[name]))
		}
	}
	return &Model{info: info, completions: sdk.NewChatCompletionService(options...)}, nil
}

// Info implements [model.Model].
func (m *Model) Info() model.Info { return m.info }

// Complete implements [model.Model].
func (m *Model) Complete(ctx context.Context, request model.Request, progress func(string)) (*model.Reply, error) {
	stream := m.completions.NewStreaming(ctx, m.params(request))
	defer stream.Close()
	if err := stream.Err(); err != nil {
		if refusal, ok := errors.AsType[*sdk.Error](err); ok {
			return nil, model.StatusError(m.info, "OPENAI_API_KEY", refusal.StatusCode, cmp.Or(refusal.Message, refusal.RawJSON()))
		}
		return nil, fmt.Errorf("reaching %s: %w", m.info, err)
	}
	var draft draft
	for stream.Next() {
		progress(draft.add(stream.Current()))
	}
	if draft.finish == "" {
		return nil, fmt.Errorf("%w: %w", model.ErrBroken, cmp.Or(stream.Err(), errors.New("the stream ended early")))
	}
	return draft.reply(), nil
}

func (m *Model) params(request model.Request) sdk.ChatCompletionNewParams {
	params := sdk.ChatCompletionNewParams{Model: m.info.Name, StreamOptions: sdk.ChatCompletionStreamOptionsParam{IncludeUsage: sdk.Bool(true)}}
	if m.info.MaxOutputTokens > 0 {
		params.MaxCompletionTokens = sdk.Int(int64(m.info.MaxOutputTokens))
	}
	for _, t := range request.Tools {
		// The SDK wants the schema as a map, which would lose its order and round its numbers.
		function := rawjson.Object{}.AddText("name", t.Name).AddText("description", t.Description).Add("parameters", t.Schema)
		var definition sdk.FunctionDefinitionParam
		param.SetJSON(function.Bytes(), &definition)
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
	for _, block := range message.Content {
		switch block.Type {
		case model.TypeReasoning:
			out.SetExtraFields(map[string]any{block.Name: block.Thinking})
		case model.TypeCall:
			out.ToolCalls = append(out.ToolCalls, sdk.ChatCompletionMessageToolCallUnionParam{OfFunction: &sdk.ChatCompletionMessageFunctionToolCallParam{
				ID: block.ID, Function: sdk.ChatCompletionMessageFunctionToolCallFunctionParam{Name: block.Name, Arguments: string(block.Input)},
			}})
		}
	}
	if text := model.JoinText(message.Content); text != "" || out.ToolCalls == nil {
		out.Content.OfString = sdk.String(text)
	}
	return sdk.ChatCompletionMessageParamUnion{OfAssistant: out}
}

// userMessages gives each result a message. Those hold only text, so their images follow in a user's message.
func userMessages(message model.Message) (out []sdk.ChatCompletionMessageParamUnion) {
	var parts []sdk.ChatCompletionContentPartUnionParam
	for _, result := range message.Content {
		if result.Type != model.TypeResult {
			continue
		}
		text := cmp.Or(model.JoinText(result.Content), "The image follows.")
		if result.IsError {
			text = "Error: " + text
		}
		out = append(out, sdk.ToolMessage(text, result.CallID))
		for _, block := range result.Content {
			if block.Type == model.TypeImage {
				url := "data:" + block.Source.MediaType + ";base64," + block.Source.Data
				parts = append(parts, sdk.TextContentPart("An image from the result of "+result.CallID+":"),
					sdk.ImageContentPart(sdk.ChatCompletionContentPartImageImageURLParam{URL: url}))
			}
		}
	}
	switch text := model.JoinText(message.Content); {
	case parts != nil && text != "":
		return append(out, sdk.UserMessage(append(parts, sdk.TextContentPart(text))))
	case parts != nil:
		return append(out, sdk.UserMessage(parts))
	case text != "":
		return append(out, sdk.UserMessage(text))
	}
	return out
}
