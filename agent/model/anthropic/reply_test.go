package anthropic

import (
	"encoding/json"
	"strings"
	"testing"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
)

func FuzzDraft(f *testing.F) {
	f.Add(`{"type":"message_start","message":{"content":[{"type":"text"}]}}
{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","input":{}}}
{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"a\":"}}
{"type":"message_stop"}`)
	f.Fuzz(func(t *testing.T, events string) {
		var d replyBuilder
		for line := range strings.Lines(events) {
			var event sdk.MessageStreamEventUnion
			if json.Unmarshal([]byte(line), &event) == nil && d.add(&event) != nil {
				return
			}
		}
		for _, call := range d.reply().Calls() {
			if !json.Valid(call.Input) || call.Input[0] != '{' {
				t.Errorf("a call has the input %q", call.Input)
			}
		}
	})
}
