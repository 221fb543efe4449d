package tool

import (
	"fmt"
	"strings"

	"github.com/segmentio/encoding/json"
)

// Result is what a call returns to the model.
type Result struct {
	Content []Block
	IsError bool
	// Raw is an upstream's whole result object, passed on as it came. Content follows its blocks.
	Raw json.RawMessage
	// ProtocolError is an upstream's JSON-RPC error object, which the MCP server passes on in place of a result.
	ProtocolError json.RawMessage
	// Response builds the tool_response that hooks receive. It runs only if a hook needs it.
	Response func() json.RawMessage
	// Verbatim marks a result that its caller passes on as something other than a tool's, with no room for remarks.
	Verbatim bool
	// Refused is set by the gateway when the call did not run for want of permission.
	Refused bool
	// UnknownTool is set by the gateway when no tool has the name called.
	UnknownTool bool
	// Stop is set by the gateway when a hook asked for the whole run to end.
	Stop bool
}

// Block is text, or an image or file when Data is set.
type Block struct {
	Text     string
	Data     []byte
	MIMEType string
	// Aside marks toolgate's own remark, as against the tool's output.
	Aside bool
	// URI makes the block an embedded resource.
	URI string
}

// Text returns a result of one text block.
func Text(text string) *Result {
	return &Result{Content: []Block{{Text: text}}}
}

// Textf returns a result of one formatted text block.
func Textf(format string, args ...any) *Result {
	return Text(fmt.Sprintf(format, args...))
}

// Failure returns a failed result.
func Failure(text string) *Result {
	return &Result{Content: []Block{{Text: text}}, IsError: true}
}

// Add appends a text block.
func (r *Result) Add(text string) {
	r.Content = append(r.Content, Block{Text: text})
}

// AddAside appends a remark of toolgate's own.
func (r *Result) AddAside(text string) {
	r.Content = append(r.Content, Block{Text: text, Aside: true})
}

// Blocks returns all of the result's content, decoding an upstream's as far as it is understood.
func (r *Result) Blocks() []Block {
	if r.Raw == nil {
		return r.Content
	}
	return append(decodeBlocks(r.Raw), r.Content...)
}

// String joins the result's text.
func (r *Result) String() string {
	var texts []string
	for _, block := range r.Blocks() {
		if block.Data == nil {
			texts = append(texts, block.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// RefusedKey is true in the _meta of an MCP result that is [Result.Refused].
const RefusedKey = "toolgate/refused"

// Respond makes a [Result.Response] from a function that builds its fields.
func Respond[T any](build func() T) func() json.RawMessage {
	return func() json.RawMessage { return JSON(build()) }
}

// JSON encodes a value whose type is known to be encodable.
func JSON[T any](value T) json.RawMessage {
	data, err := json.Append(nil, value, json.SortMapKeys)
	if err != nil {
		panic(fmt.Sprintf("tool.JSON: %v", err))
	}
	return data
}

func decodeBlocks(result json.RawMessage) []Block {
	var decoded struct {
		Content    []json.RawMessage `json:"content"`
		Structured json.RawMessage   `json:"structuredContent"`
	}
	if json.Unmarshal(result, &decoded) != nil {
		return []Block{{Text: string(result)}}
	}
	if len(decoded.Content) == 0 && decoded.Structured != nil {
		return []Block{{Text: string(decoded.Structured)}}
	}
	blocks := make([]Block, len(decoded.Content))
	for i, raw := range decoded.Content {
		blocks[i] = decodeBlock(raw)
	}
	return blocks
}

// decodeBlock keeps a block of any other type as its JSON, which a model can still read.
func decodeBlock(raw json.RawMessage) Block {
	var block struct {
		Type     string `json:"type"`
		Text     string `json:"text"`
		Data     []byte `json:"data"`
		MIMEType string `json:"mimeType"`
	}
	if json.Unmarshal(raw, &block) == nil {
		switch block.Type {
		case "text":
			return Block{Text: block.Text}
		case "image", "audio":
			return Block{Data: block.Data, MIMEType: block.MIMEType}
		}
	}
	return Block{Text: string(raw)}
}
