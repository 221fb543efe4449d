//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/toolgate/toolgate/agent/model/modeltest"
)

// turn is what a model is shown: the tools, and the result of the last call.
type turn struct {
	tools  []string
	result string
}

// mind picks a model's next call. With no name, the model says that it is done.
type mind func(turn) (name string, input object)

// messagesModel speaks the Messages API and Chat Completions.
func messagesModel(t *testing.T, think mind) string {
	server := modeltest.Start(func(r *modeltest.Request) modeltest.Reply {
		if name, input := think(turn{r.Tools, r.Last()}); name != "" {
			return modeltest.Use(name, encode(input))
		}
		return modeltest.Say("done")
	})
	t.Cleanup(func() {
		server.Close()
		if t.Failed() {
			t.Log("requests refused:", server.Faults())
		}
	})
	return server.URL
}

// streamingModel answers each request with the server-sent events that answer returns.
func streamingModel[Request any](t *testing.T, answer func(Request) []object) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range answer(request) {
			fmt.Fprintf(w, "data: %s\n\n", encode(event))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// responsesModel speaks OpenAI's Responses API, in which a server's tools come in a namespace.
func responsesModel(t *testing.T, think mind) string {
	type request struct {
		Tools []struct {
			Name  string
			Tools []struct{ Name string }
		}
		Input []struct{ Output json.RawMessage }
	}
	return streamingModel(t, func(r request) []object {
		var shown turn
		calls := map[string]object{}
		for _, outer := range r.Tools {
			shown.tools, calls[outer.Name] = append(shown.tools, outer.Name), object{"name": outer.Name}
			for _, inner := range outer.Tools {
				name := outer.Name + "__" + inner.Name
				shown.tools, calls[name] = append(shown.tools, name), object{"namespace": outer.Name, "name": inner.Name}
			}
		}
		for _, item := range r.Input {
			if item.Output != nil {
				shown.result = string(item.Output)
			}
		}
		item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": "done"}}}
		if name, input := think(shown); name != "" {
			item = calls[name]
			item["type"], item["call_id"], item["arguments"] = "function_call", fmt.Sprint("call", len(r.Input)), encode(input)
			if name == "apply_patch" { // it takes plain text
				item["type"], item["input"] = "custom_tool_call", input["patch"]
			}
		}
		return []object{{"type": "response.output_item.done", "item": item}, {"type": "response.completed", "response": object{"id": "r"}}}
	})
}

// geminiModel speaks streamGenerateContent.
func geminiModel(t *testing.T, think mind) string {
	type request struct {
		Tools    []struct{ FunctionDeclarations []struct{ Name string } }
		Contents []struct {
			Parts []struct{ FunctionResponse json.RawMessage }
		}
	}
	return streamingModel(t, func(r request) []object {
		var shown turn
		for _, group := range r.Tools {
			for _, function := range group.FunctionDeclarations {
				shown.tools = append(shown.tools, function.Name)
			}
		}
		for _, content := range r.Contents {
			for _, part := range content.Parts {
				if part.FunctionResponse != nil {
					shown.result = string(part.FunctionResponse)
				}
			}
		}
		part := object{"text": "done"}
		if name, input := think(shown); name != "" {
			part = object{"functionCall": object{"name": name, "args": input}}
		}
		return []object{{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}}}
	})
}
