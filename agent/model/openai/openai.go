// Package openai speaks Chat Completions, as OpenAI, Ollama, llama.cpp, vLLM and OpenRouter do.
package openai

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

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
	// sendsMaxTokens sends max_tokens, the only limit that Ollama heeds. OpenAI's reasoning models refuse it.
	sendsMaxTokens bool
}

// New reads the usual OPENAI_ variables from env. A baseURL overrides theirs. A server of one's own needs no key.
func New(info model.Info, baseURL string, env map[string]string) (*Model, error) {
	options := []option.RequestOption{option.WithEnvironmentProduction(), option.WithMaxRetries(model.MaxRetries), option.WithMiddleware(model.Bound)}
	baseURL = cmp.Or(baseURL, env["OPENAI_BASE_URL"])
	if baseURL != "" {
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
	return &Model{info: info, completions: sdk.NewChatCompletionService(options...), sendsMaxTokens: baseURL != "" && !isOpenAIModel(info.Name)}, nil
}

// isOpenAIModel reports whether a model's name is like gpt-5 or o3.
func isOpenAIModel(name string) bool {
	name = name[strings.LastIndexByte(name, '/')+1:] // a proxy may put the maker first
	rest, ok := strings.CutPrefix(name, "gpt-")
	if !ok {
		rest, ok = strings.CutPrefix(name, "o")
	}
	startsWithDigit := strings.IndexAny(rest, "0123456789") == 0
	return ok && startsWithDigit
}

// Info implements [model.Model].
func (m *Model) Info() model.Info { return m.info }

// Complete implements [model.Model].
func (m *Model) Complete(ctx context.Context, request model.Request, progress func(string)) (*model.Reply, error) {
	var response *http.Response
	stream := m.completions.NewStreaming(ctx, m.params(request), option.WithResponseInto(&response))
	defer stream.Close()
	if err := stream.Err(); err != nil {
		if response != nil && response.StatusCode >= http.StatusBadRequest {
			return nil, model.StatusError(m.info, "OPENAI_API_KEY", response.StatusCode, errorMessage(response.Body))
		}
		return nil, fmt.Errorf("reaching %s: %w", m.info, err)
	}
	var builder replyBuilder
	for stream.Next() {
		text, err := builder.add(stream.Current())
		if err != nil {
			return nil, err
		}
		progress(text)
	}
	if builder.finish == "" {
		return nil, model.StreamError(stream.Err())
	}
	return builder.reply(), nil
}

// errorMessage also reads the shapes that other servers and proxies use, of which the SDK keeps nothing.
func errorMessage(body io.Reader) string {
	data, _ := io.ReadAll(body) // the status is still worth telling
	if rawjson.Check(data) != nil {
		return strings.TrimSpace(string(data))
	}
	message := cmp.Or(rawjson.Text(data, "error", "message"), rawjson.Text(data, "error"), rawjson.Text(data, "message"), string(data))
	if code := rawjson.Text(data, "error", "code"); code != "" {
		return code + ": " + message
	}
	return message
}

func (m *Model) params(request model.Request) sdk.ChatCompletionNewParams {
	params := sdk.ChatCompletionNewParams{Model: m.info.Name, StreamOptions: sdk.ChatCompletionStreamOptionsParam{IncludeUsage: sdk.Bool(true)}}
	limit := int64(m.info.MaxOutputTokens)
	if limit > 0 && m.sendsMaxTokens {
		params.MaxTokens = sdk.Int(limit)
	} else if limit > 0 {
		params.MaxCompletionTokens = sdk.Int(limit)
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
