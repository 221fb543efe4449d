// Package openai speaks OpenAI's two APIs: Responses, which its own models need for tools, and
// Chat Completions, as Ollama, llama.cpp, vLLM, OpenRouter and Gemini do.
package openai

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// New reads the usual OPENAI_ variables from env. A baseURL overrides theirs. A server of one's own needs no key.
// api is "responses", "chat", or "" for Responses at OpenAI itself and Chat Completions elsewhere.
func New(info model.Info, baseURL, api string, env map[string]string) (model.Model, error) {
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
	atOpenAI := isOpenAIServer(baseURL)
	if api == "responses" || (api == "" && atOpenAI) {
		return &responsesModel{info: info, service: responses.NewResponseService(options...)}, nil
	}
	return &chatModel{info: info, service: sdk.NewChatCompletionService(options...), sendsMaxTokens: !atOpenAI && !isOpenAIModel(info.Name)}, nil
}

// isOpenAIServer reports whether requests go to OpenAI itself, in any of its regions.
func isOpenAIServer(baseURL string) bool {
	parsed, err := url.Parse(baseURL)
	if err != nil {
		return false
	}
	return baseURL == "" || strings.HasSuffix("."+strings.ToLower(parsed.Hostname()), ".api.openai.com")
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

// usage parts a prompt's tokens, which both APIs count with those of the cache.
func usage(prompt, cacheRead, cacheWrite, output int64) model.Usage {
	return model.Usage{Input: max(0, prompt-cacheRead-cacheWrite), Output: output, CacheRead: cacheRead, CacheWrite: cacheWrite}
}

// resultText is a result's text. Neither API has a field that marks a failure.
func resultText(result model.Block) string {
	text := cmp.Or(model.JoinText(result.Content), "The image follows.")
	if result.IsError {
		return "Error: " + text
	}
	return text
}

// function is a tool's definition. The SDK wants the schema as a map, which would lose its order and round its numbers.
func function(t model.Tool) rawjson.Object {
	return rawjson.Object{}.AddText("name", t.Name).AddText("description", t.Description).Add("parameters", t.Schema)
}
