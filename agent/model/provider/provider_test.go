package provider

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

func complete(t *testing.T, name string, serve http.HandlerFunc) (*model.Reply, error) {
	t.Helper()
	return completeAfter(t, name, config.Model{MaxOutputTokens: 7}, nil, serve)
}

// completeAfter asks for the reply that follows an earlier one, if that is not nil.
func completeAfter(t *testing.T, name string, entry config.Model, earlier *model.Reply, serve http.HandlerFunc) (*model.Reply, error) {
	t.Helper()
	server := httptest.NewServer(serve)
	defer server.Close()
	entry.BaseURL = server.URL
	cfg := &config.Config{Settings: config.Settings{Model: name, Models: map[string]config.Model{name: entry}}}
	opened, err := Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	messages := []model.Message{model.UserText("hello")}
	if earlier != nil {
		var saved model.Message // as a transcript gives it back
		if err := json.Unmarshal(rawjson.Encode(earlier.Message), &saved); err != nil {
			t.Fatal(err)
		}
		messages = append(messages, saved, model.UserText("go on"))
	}
	return opened.Complete(t.Context(), model.Request{Messages: messages}, func(string) {})
}

func event(kind, fields string) string {
	return fmt.Sprintf("event: %s\ndata: {\"type\":%[1]q,%s}\n\n", kind, fields)
}

func chunk(delta string) string { return `data: {"choices":[{"delta":{` + delta + "}}]}\n\n" }

func TestAnEndlessReplyIsRefused(t *testing.T) {
	long := strings.Repeat("x", 64<<10)
	begin := func(block string) string {
		return event("message_start", `"message":{"content":[]}`) + event("content_block_start", `"index":0,"content_block":`+block)
	}
	for name, c := range map[string]struct{ start, again string }{
		"anthropic/text":      {begin(`{"type":"text","text":""}`), event("content_block_delta", `"index":0,"delta":{"type":"text_delta","text":"`+long+`"}`)},
		"anthropic/arguments": {begin(`{"type":"tool_use","input":{}}`), event("content_block_delta", `"index":0,"delta":{"type":"input_json_delta","partial_json":"`+long+`"}`)},
		"openai/reasoning":    {"", chunk(`"reasoning":"` + long + `"`)},
		"openai/arguments":    {"", chunk(`"tool_calls":[{"function":{"name":"Write","arguments":"` + long + `"}}]`)},
		"openai/calls":        {"", chunk(`"tool_calls":[{"function":{"name":"Read","arguments":"{}"}}]`)},
		"openai/event":        {"data: ", long},
		"openai/comments":     {"", ": " + long + "\n"},
	} {
		_, err := complete(t, name, func(w http.ResponseWriter, _ *http.Request) {
			for _, err := io.WriteString(w, c.start); err == nil; {
				_, err = io.WriteString(w, c.again)
			}
		})
		if !errors.Is(err, model.ErrEndless) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestErrorsAsServersWriteThem(t *testing.T) {
	for body, overflows := range map[string]bool{
		`{"error":{"message":"said: input tokens exceed the limit","code":"context_length_exceeded"}}`:                                           true,
		`{"object":"error","message":"said: longer than the maximum model length","code":400}`:                                                   true,
		`{"error":{"code":400,"message":"said: exceeds the available context size"}}`:                                                            true,
		`{"error":{"message":"said: string too long","code":null}}`:                                                                              false,
		`{"error":"said: no such model"}`:                                                                                                        false,
		`{"error":{"message":"said: Provider returned error","code":400,"metadata":{"raw":"{\"error\":{\"message\":\"prompt is too long\"}}"}}}`: true,
		`{"error":{"message":"said: Provider returned error","code":400,"metadata":{"raw":{"message":"over the context window"}}}}`:              true,
		`[{"error":{"code":400,"message":"said: The input token count exceeds the maximum number of tokens allowed"}}]`:                          true,
		`said: a proxy`: false,
	} {
		_, err := complete(t, "openai/x", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, http.StatusBadRequest) })
		if err == nil || !strings.Contains(err.Error(), ": said: ") || errors.Is(err, model.ErrTooLong) != overflows {
			t.Errorf("%s gave %v", body, err)
		}
	}
}

func TestALongRetryAfterIsReported(t *testing.T) {
	for _, name := range []string{"anthropic/x", "openai/x"} {
		_, err := complete(t, name, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "86400")
			http.Error(w, `{"error":{"message":"come back tomorrow"}}`, http.StatusTooManyRequests)
		})
		if err == nil || !strings.Contains(err.Error(), "come back tomorrow") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOutputLimitAndCachedTokens(t *testing.T) {
	for name, field := range map[string]string{"qwen3": "max_tokens", "gpt-oss:20b": "max_tokens", "gpt-5": "max_completion_tokens", "openai/o3": "max_completion_tokens"} {
		reply, err := complete(t, "openai/"+name, func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), `"`+field+`":7`) {
				t.Errorf("%s was sent %s", name, body)
			}
			fmt.Fprint(w, `data: {"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":10,"prompt_tokens_details":{"cached_tokens":3,"cache_write_tokens":2}}}`+"\n\n")
		})
		if err != nil || reply.Usage != (model.Usage{Input: 5, CacheRead: 3, CacheWrite: 2}) {
			t.Errorf("%s: %+v, %v", name, reply, err)
		}
	}
}

const finished = `data: {"choices":[{"finish_reason":"stop"}]}` + "\n\n"

func sends(stream string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, stream) }
}

// bodyAfter returns the request that follows an earlier reply.
func bodyAfter(t *testing.T, name string, entry config.Model, earlier *model.Reply) (body []byte) {
	t.Helper()
	_, _ = completeAfter(t, name, entry, earlier, func(_ http.ResponseWriter, r *http.Request) { body, _ = io.ReadAll(r.Body) })
	return body
}

func TestReasoningGoesBackAsItCame(t *testing.T) {
	const call = `"index":0,"id":"a","function":{"name":"Read","arguments":"{}"}`
	const sentCall = `"id":"a","type":"function","function":{"name":"Read","arguments":"{}"}`
	details := func(fields string) string { return chunk(`"reasoning":"x","reasoning_details":[{` + fields + `}]`) }
	for name, c := range map[string]struct{ stream, want string }{
		"Gemini's signature on a call": {
			chunk(`"tool_calls":[{` + call + `,"extra_content":{"google":{"thought_signature":"S"}}}]`),
			`"tool_calls":[{` + sentCall + `,"extra_content":{"google":{"thought_signature":"S"}}}]`,
		},
		"Gemini's signature on a message": {
			chunk(`"content":"hi","extra_content":{"google":{"thought_signature":"S"}}`), `"content":"hi","extra_content":{"google":{"thought_signature":"S"}}`,
		},
		"text in pieces, signed at the end": {
			details(`"type":"reasoning.text","text":"a","index":0`) + details(`"type":"reasoning.text","text":"b","index":0`) +
				details(`"type":"reasoning.text","signature":"S","index":0`) + details(`"type":"reasoning.text","text":"c","index":0`),
			`"content":"","reasoning_details":[{"type":"reasoning.text","text":"ab","index":0,"signature":"S"},{"type":"reasoning.text","text":"c","index":0}]`,
		},
		"Gemini behind OpenRouter": {
			details(`"type":"reasoning.text","text":"a","format":"google-gemini-v1"`) + details(`"type":"reasoning.encrypted","data":"S","id":"a"`) + chunk(`"tool_calls":[{`+call+`}]`),
			`"tool_calls":[{` + sentCall + `}],"reasoning_details":[{"type":"reasoning.encrypted","data":"S","id":"a"}]`,
		},
		"an empty list": {chunk(`"content":"hi","reasoning_details":[]`), `"content":"hi","reasoning_details":[]`},
		"plain text":    {chunk(`"content":"hi","reasoning_content":"x","reasoning_details":null`), `"content":"hi","reasoning_content":"x"`},
	} {
		reply, err := complete(t, "openai/x", sends(c.stream+finished))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got := slices.Collect(rawjson.Elements(rawjson.Get(bodyAfter(t, "openai/x", config.Model{}, reply), "messages")))[1]
		if want := `{"role":"assistant",` + c.want + `}`; rawjson.Canonical(got) != rawjson.Canonical([]byte(want)) {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

func TestResponsesItemsGoBackInPairs(t *testing.T) {
	const (
		reasoning = `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"E"}`
		message   = `{"type":"message","id":"msg_1","role":"assistant","status":"completed","phase":"commentary","content":[{"type":"output_text","text":"hi","annotations":[]}]}`
		call      = `{"type":"function_call","id":"fc_1","call_id":"a","name":"Read","arguments":"{}"}`
		bare      = `{"role":"assistant","phase":"commentary","content":"hi"},{"type":"function_call","call_id":"a","name":"Read","arguments":"{}"}`
	)
	entry := config.Model{API: "responses"}
	for _, c := range []struct{ name, output, want string }{
		{"whole", reasoning + "," + message + "," + call, reasoning + "," + message + "," + call},
		{"cut off in reasoning", message + "," + call + "," + reasoning, bare},
		{"reasoning that was not sent", `{"type":"reasoning","id":"rs_1","summary":[]},` + message + "," + call, bare},
	} {
		usage := `"usage":{"input_tokens":10,"output_tokens":4,"input_tokens_details":{"cached_tokens":3,"cache_write_tokens":2}}`
		reply, err := completeAfter(t, "openai/x", entry, nil, sends(event("response.completed", `"response":{"output":[`+c.output+`],`+usage+`}`)))
		if err != nil || reply.Usage != (model.Usage{Input: 5, Output: 4, CacheRead: 3, CacheWrite: 2}) {
			t.Fatalf("%s: %+v, %v", c.name, reply, err)
		}
		got := rawjson.Get(bodyAfter(t, "openai/x", entry, reply), "input")
		want := `[{"role":"user","content":"hello"},` + c.want + `,{"role":"user","content":"go on"}]`
		if rawjson.Canonical(got) != rawjson.Canonical([]byte(want)) {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, want)
		}
	}
}

func TestAnErrorInsideAStreamIsNoReply(t *testing.T) {
	half := chunk(`"content":"half"`)
	for _, c := range []struct {
		api, stream string
		want        error
	}{
		{"chat", half + `data: {"choices":[{"finish_reason":"error","error":{"code":502,"message":"said"}}]}` + "\n\n", model.ErrBroken},
		{"chat", half + `data: {"error":{"code":"server_error","message":"said"},"choices":[{"finish_reason":"error"}]}` + "\n\n", model.ErrBroken},
		{"chat", `data: {"error":{"code":400,"message":"said","metadata":{"raw":"prompt is too long"}}}` + "\n\n", model.ErrTooLong},
		{"chat", `data: {"error":{"code":402,"message":"said"}}` + "\n\n", nil},
		{"responses", event("response.failed", `"response":{"error":{"code":"server_error","message":"said"}}`), model.ErrBroken},
		{"responses", event("response.failed", `"response":{"error":{"code":"invalid_prompt","message":"said"}}`), nil},
		{"responses", event("error", `"code":"context_length_exceeded","message":"said"`), model.ErrTooLong},
		{"responses", event("error", `"error":{"code":"invalid_encrypted_content","message":"said"}`), model.ErrStaleThinking},
	} {
		_, err := completeAfter(t, "openai/x", config.Model{API: c.api}, nil, sends(c.stream))
		if err == nil || !strings.Contains(err.Error(), "said") {
			t.Errorf("%s gave %v", c.stream, err)
		}
		for _, kind := range []error{model.ErrBroken, model.ErrTooLong, model.ErrStaleThinking} {
			if errors.Is(err, kind) != errors.Is(c.want, kind) {
				t.Errorf("%s gave %v, want %v", c.stream, err, c.want)
			}
		}
	}
}

func TestEffortReachesEachAPI(t *testing.T) {
	for _, c := range []struct{ name, api, want string }{
		{"anthropic/x", "", `"output_config":{"effort":"high"}`},
		{"openai/x", "chat", `"reasoning_effort":"high"`},
		{"openai/x", "responses", `"reasoning":{"effort":"high"}`},
	} {
		if body := bodyAfter(t, c.name, config.Model{API: c.api, Effort: "high"}, nil); !strings.Contains(string(body), c.want) {
			t.Errorf("sent %s, want %s", body, c.want)
		}
		if body := bodyAfter(t, c.name, config.Model{API: c.api}, nil); strings.Contains(string(body), "effort") {
			t.Errorf("with no effort set, sent %s", body)
		}
	}
}

func TestALongPromptRaisesTheWholeRequestsPrice(t *testing.T) {
	for _, c := range []struct {
		provider, name string
		usage          model.Usage
		want           string
	}{
		{"openai", "gpt-6.2-sol", model.Usage{Input: 72_000, CacheRead: 200_000, Output: 1000}, "0.1740"},
		{"openai", "gpt-6.2-sol-2026-11-18", model.Usage{Input: 100_000, CacheRead: 200_000, Output: 1000}, "0.4550"},
		{"anthropic", "claude-haiku-5-5", model.Usage{CacheWrite: 200_000, Output: 1000}, "0.1275"},
		{"anthropic", "claude-opus-5-6", model.Usage{Input: 800_000}, "3.2000"},
	} {
		if got := fmt.Sprintf("%.4f", listPrice(c.provider, c.name).Cost(c.usage)); got != c.want {
			t.Errorf("%+v costs %s", c, got)
		}
	}
	if price := listPrice("openai", "gpt-5.5-pro"); price != nil {
		t.Errorf("a near name has the price %+v", price)
	}
}
