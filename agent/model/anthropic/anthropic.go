// Package anthropic speaks the Messages API.
package anthropic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/toolgate/toolgate/agent/model"
)

// defaultMaxTokens is within the limit of every current model. The API demands one.
const defaultMaxTokens = 32000

// Model is one of Anthropic's models.
type Model struct {
	info     model.Info
	messages sdk.MessageService
}

// New reads the usual ANTHROPIC_ variables from env. A baseURL overrides theirs.
func New(info model.Info, baseURL string, env map[string]string) (*Model, error) {
	options := []option.RequestOption{option.WithEnvironmentProduction(), option.WithMaxRetries(model.MaxRetries), option.WithMiddleware(model.Bound)}
	baseURL = cmp.Or(baseURL, env["ANTHROPIC_BASE_URL"])
	if baseURL != "" {
		options = append(options, option.WithBaseURL(baseURL))
	}
	key, token := env["ANTHROPIC_API_KEY"], env["ANTHROPIC_AUTH_TOKEN"]
	switch {
	case key != "":
		options = append(options, option.WithAPIKey(key))
	case token != "":
		options = append(options, option.WithAuthToken(token))
	case baseURL == "":
		return nil, fmt.Errorf("%s needs a key: set ANTHROPIC_API_KEY", info)
	}
	for line := range strings.Lines(env["ANTHROPIC_CUSTOM_HEADERS"]) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			options = append(options, option.WithHeader(strings.TrimSpace(name), strings.TrimSpace(value)))
		}
	}
	return &Model{info: info, messages: sdk.NewMessageService(options...)}, nil
}

// Info implements [model.Model].
func (m *Model) Info() model.Info { return m.info }

// Complete implements [model.Model].
func (m *Model) Complete(ctx context.Context, request model.Request, progress func(string)) (*model.Reply, error) {
	stream := m.messages.NewStreaming(ctx, m.params(request), option.WithMiddleware(request.RetryReporter().Watch))
	defer stream.Close()
	if err := stream.Err(); err != nil {
		if refusal, ok := errors.AsType[*sdk.Error](err); ok {
			return nil, model.StatusError(m.info, "ANTHROPIC_API_KEY", refusal.StatusCode, cmp.Or(refusal.Message, refusal.RawJSON()))
		}
		return nil, fmt.Errorf("reaching %s: %w", m.info, err)
	}
	var builder replyBuilder
	for stream.Next() {
		event := stream.Current()
		if err := builder.add(&event); err != nil {
			return nil, err
		}
		progress(event.Delta.Text)
	}
	if !builder.complete {
		return nil, model.StreamError(stream.Err())
	}
	return builder.reply(), nil
}

// params marks two points for the cache: the end of the tools and system prompt, and the end of the conversation.
func (m *Model) params(request model.Request) sdk.MessageNewParams {
	params := sdk.MessageNewParams{Model: m.info.Name, MaxTokens: int64(cmp.Or(m.info.MaxOutputTokens, defaultMaxTokens))}
	if request.System != "" {
		params.System = []sdk.TextBlockParam{{Text: request.System, CacheControl: sdk.NewCacheControlEphemeralParam()}}
	}
	params.OutputConfig.Effort = sdk.OutputConfigEffort(m.info.Effort)
	if m.info.Thinking {
		params.Thinking.OfAdaptive = &sdk.ThinkingConfigAdaptiveParam{}
	}
	for _, t := range request.Tools {
		params.Tools = append(params.Tools, sdk.ToolUnionParam{OfTool: &sdk.ToolParam{
			Name: t.Name, Description: sdk.String(t.Description), InputSchema: param.Override[sdk.ToolInputSchemaParam](t.Schema),
		}})
	}
	for i, message := range request.Messages {
		content := blocks(message.Content)
		switch {
		case len(content) == 0:
		case message.Role == model.Assistant:
			params.Messages = append(params.Messages, sdk.NewAssistantMessage(content...))
		default:
			// A request with no tools is a single question, whose prefix is never sent again.
			if i == len(request.Messages)-1 && len(request.Tools) > 0 {
				*content[len(content)-1].GetCacheControl() = sdk.NewCacheControlEphemeralParam()
			}
			params.Messages = append(params.Messages, sdk.NewUserMessage(content...))
		}
	}
	return params
}

func blocks(content []model.Block) (out []sdk.ContentBlockParamUnion) {
	for _, block := range content {
		switch block.Type {
		case model.TypeText:
			if strings.TrimSpace(block.Text) != "" { // the API refuses blank text
				out = append(out, sdk.NewTextBlock(block.Text))
			}
		case model.TypeImage:
			out = append(out, sdk.NewImageBlockBase64(block.Source.MediaType, block.Source.Data))
		case model.TypeThinking:
			if block.Signature != "" { // one that was cut off has none, and is refused
				out = append(out, sdk.NewThinkingBlock(block.Signature, block.Thinking))
			}
		case model.TypeRedacted:
			out = append(out, sdk.NewRedactedThinkingBlock(block.Data))
		case model.TypeCall:
			out = append(out, sdk.NewToolUseBlock(block.ID, block.Input, block.Name))
		case model.TypeResult:
			result := &sdk.ToolResultBlockParam{ToolUseID: block.CallID}
			if block.IsError {
				result.IsError = sdk.Bool(true)
			}
			for _, part := range blocks(block.Content) {
				result.Content = append(result.Content, sdk.ToolResultBlockParamContentUnion{OfText: part.OfText, OfImage: part.OfImage})
			}
			out = append(out, sdk.ContentBlockParamUnion{OfToolResult: result})
		}
	}
	return out
}
