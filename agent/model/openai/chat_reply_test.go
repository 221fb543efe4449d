package openai

import (
	"encoding/json"
	"strings"
	"testing"

	sdk "github.com/openai/openai-go/v3"

	"github.com/toolgate/toolgate/agent/model"
)

func TestCallsAsServersReallyStreamThem(t *testing.T) {
	for name, parts := range map[string][]string{
		"interleaved": {
			`{"index":0,"id":"a","function":{"name":"Read","arguments":"{\"n\""}}`, `{"index":1,"id":"b","function":{"name":"Glob"}}`,
			`{"index":0,"function":{"arguments":":1}"}}`,
		},
		"every index is 0":         {`{"index":0,"id":"a","function":{"name":"Read","arguments":"{\"n\":1}"}}`, `{"index":0,"id":"b","function":{"name":"Glob"}}`},
		"no ids":                   {`{"index":0,"function":{"name":"Read","arguments":"{\"n\":1}"}}`, `{"index":1,"function":{"name":"Glob"}}`},
		"no ids, every index is 0": {`{"function":{"name":"Read","arguments":"{\"n\":1}"}}`, `{"function":{"name":"Glob"}}`},
		"one id for all":           {`{"id":"a","function":{"name":"Read","arguments":"{\"n\":1}"}}`, `{"id":"a","function":{"name":"Glob"}}`},
		"id and name repeated": {
			`{"index":0,"id":"a","function":{"name":"Read","arguments":"{\"n\""}}`, `{"index":0,"id":"a","function":{"name":"Read","arguments":":1}"}}`,
			`{"index":1,"id":"b","function":{"name":"Glob","arguments":"{}"}}`,
		},
	} {
		var d replyBuilder
		for _, part := range parts {
			var chunk sdk.ChatCompletionChunk
			if err := json.Unmarshal([]byte(`{"choices":[{"delta":{"tool_calls":[`+part+`]},"finish_reason":"stop"}]}`), &chunk); err != nil {
				t.Fatal(err)
			}
			if _, err := d.add(chunk); err != nil {
				t.Fatal(err)
			}
		}
		reply := d.reply()
		var got []string
		for _, call := range reply.Calls() {
			got = append(got, call.Name+string(call.Input))
		}
		if strings.Join(got, " ") != `Read{"n":1} Glob{}` || reply.Calls()[0].ID == reply.Calls()[1].ID || reply.StopReason != model.StopCalls {
			t.Errorf("%s: got %+v", name, reply)
		}
	}
}

func FuzzDraft(f *testing.F) {
	f.Add(`{"index":0,"id":"a","function":{"name":"Read","arguments":"{\"n\""}}` + "\n" + `{"id":"a","function":{"name":"Glob","arguments":":1}"}}`)
	f.Fuzz(func(t *testing.T, parts string) {
		var d replyBuilder
		for part := range strings.Lines(parts) {
			var chunk sdk.ChatCompletionChunk
			if json.Unmarshal([]byte(`{"choices":[{"delta":{"tool_calls":[`+part+`]}}]}`), &chunk) != nil {
				continue
			}
			if _, err := d.add(chunk); err != nil {
				return
			}
		}
		seen := map[string]bool{"": true}
		for _, call := range d.reply().Calls() {
			if seen[call.ID] || !json.Valid(call.Input) {
				t.Errorf("a call has the id %q and the input %q", call.ID, call.Input)
			}
			seen[call.ID] = true
		}
	})
}
