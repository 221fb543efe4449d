package conform

import (
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/wire"
)

// The end-to-end tests check validity against the published schemas. These check that the meaning is kept.

func TestResults(t *testing.T) {
	tools := func(members string) string {
		return `{"tools":[{"name":"t","inputSchema":{"type":"object"}` + members + `}]}`
	}
	for _, test := range []struct{ method, revision, sent, want string }{
		{"tools/call", wire.Legacy, `{"content":[],"structuredContent":[1]}`, `{"content":[],"structuredContent":{"result":[1]}}`},
		{"tools/call", wire.Modern, `{"content":[],"structuredContent":[1]}`, ""},
		{"tools/call", wire.Legacy, `{"content":[{"type":"text","text":"a"},{"type":"new"}]}`, `{"content":[{"type":"text","text":"a"},{"type":"text","text":"{\"type\":\"new\"}"}]}`},
		{"tools/call", wire.Legacy, `{"isError":null,"n":1e400}`, `{"n":1e400,"content":[]}`},
		{"tools/call", wire.Modern, `{"content":"plain","resultType":"task"}`, `{"content":[{"type":"text","text":"plain"}]}`},
		{"tools/call", "2024-11-05", `{"content":[{"type":"audio","data":"","mimeType":"a"}]}`, `{"content":[{"type":"text","text":"{\"type\":\"audio\",\"data\":\"\",\"mimeType\":\"a\"}"}]}`},
		{"tools/list", wire.Modern, tools(`,"outputSchema":{"type":"array"}`), ""},
		{
			"tools/list", wire.Legacy, tools(`,"outputSchema":{"type":"array"}`),
			tools(`,"outputSchema":{"type":"object","properties":{"result":{"type":"array"}},"required":["result"]}`),
		},
		{"tools/list", wire.Legacy, tools(`,"outputSchema":{"type":"array","items":{"$ref":"#"}}`), tools("")},
		{"tools/list", wire.Legacy, tools(`,"execution":{"taskSupport":"required"}`), tools(`,"execution":{"taskSupport":"optional"}`)},
		{"resources/list", wire.Legacy, `{"resources":[{"uri":"a"},{"uri":"b","name":"b","size":"?"}]}`, `{"resources":[{"uri":"b","name":"b"}]}`},
	} {
		if test.want == "" {
			test.want = test.sent
		}
		if got, err := Result(test.method, []byte(test.sent), test.revision); err != nil || string(got) != test.want {
			t.Errorf("in %s, %s became %s (%v), want %s", test.revision, test.sent, got, err, test.want)
		}
	}
}

func TestAFormLosesNoRequiredField(t *testing.T) {
	const form = `{"message":"m","requestedSchema":{"type":"object","required":["NAME"],"properties":{"a":{"type":"string"},"b":{"type":"object"}}}}`
	got, err := Request("elicitation/create", []byte(strings.Replace(form, "NAME", "a", 1)), wire.Legacy)
	if err != nil || strings.Contains(string(got), `"b"`) {
		t.Errorf("with an optional field that cannot be shown: %s, %v", got, err)
	}
	if got, err := Request("elicitation/create", []byte(strings.Replace(form, "NAME", "b", 1)), wire.Legacy); err == nil {
		t.Errorf("with a required one: %s", got)
	}
}

var validResults = map[string][]byte{
	"text":       []byte(`{"content":[{"type":"text","text":"sixteen bytes..."}]}`),
	"long text":  []byte(`{"content":[{"type":"text","text":"` + strings.Repeat("sixteen bytes...", 1024) + `"}]}`),
	"structured": []byte(`{"content":[{"text":"{\"a\":1}","type":"text"}],"structuredContent":{"a":1},"isError":false}`),
}

func TestAValidResultIsNotCopied(t *testing.T) {
	for name, result := range validResults {
		if allocations := testing.AllocsPerRun(10, func() { _, _ = Result("tools/call", result, wire.Legacy) }); allocations > 0 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
}

func BenchmarkValidResult(b *testing.B) {
	for name, result := range validResults {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = Result("tools/call", result, wire.Legacy)
			}
		})
	}
}
