package tool

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/segmentio/encoding/json"
)

// Listed reports whether an MCP client's model is shown the tool. An upstream's that is not can still be called.
func (t *Tool) Listed() bool {
	isLeftToSearch := t.Upstream != nil && t.Deferred
	return t.Unavailable == "" && !isLeftToSearch && !t.AppOnly()
}

// AppOnly reports whether the tool is for an MCP App, and not for a model.
func (t *Tool) AppOnly() bool { return t.Upstream != nil && t.Upstream.AppOnly }

// InputSchema is the tool's JSON Schema.
func (t *Tool) InputSchema() json.RawMessage {
	if t.Upstream == nil {
		return t.Schema.AppendJSON(nil)
	}
	var definition struct {
		InputSchema json.RawMessage `json:"inputSchema"`
	}
	_ = json.Unmarshal(t.Upstream.Definition, &definition) // it was checked when it was listed
	return definition.InputSchema
}

// Definition is the tool's entry in MCP's tools/list.
func (t *Tool) Definition() json.RawMessage {
	if t.Upstream != nil {
		return t.Upstream.Definition
	}
	out := appendText(append(make([]byte, 0, 1024), `{"name":`...), t.Name)
	out = appendText(append(out, `,"description":`...), t.Description)
	out = t.Schema.AppendJSON(append(out, `,"inputSchema":`...))
	out = strconv.AppendBool(append(out, `,"annotations":{"readOnlyHint":`...), t.ReadOnly)
	// A hint that means nothing for a read-only tool is left out, since every conversation pays for it.
	if !t.ReadOnly {
		out = strconv.AppendBool(append(out, `,"destructiveHint":`...), t.Destructive)
	}
	if !t.ReadOnly && t.Idempotent {
		out = append(out, `,"idempotentHint":true`...)
	}
	return append(strconv.AppendBool(append(out, `,"openWorldHint":`...), t.OpenWorld), "}}"...)
}

// mcpBlock is a block of MCP content.
type mcpBlock struct {
	Type     string    `json:"type,omitempty"`
	URI      string    `json:"uri,omitempty"`
	MIMEType string    `json:"mimeType,omitempty"`
	Text     *string   `json:"text,omitempty"`
	Data     string    `json:"data,omitempty"`
	Blob     string    `json:"blob,omitempty"`
	Resource *mcpBlock `json:"resource,omitempty"`
}

func (b Block) mcp() json.RawMessage {
	encoded := base64.StdEncoding.EncodeToString(b.Data)
	switch {
	case b.URI != "" && b.Data != nil:
		return JSON(mcpBlock{Type: "resource", Resource: &mcpBlock{URI: b.URI, MIMEType: b.MIMEType, Blob: encoded}})
	case b.URI != "":
		return JSON(mcpBlock{Type: "resource", Resource: &mcpBlock{URI: b.URI, MIMEType: b.MIMEType, Text: &b.Text}})
	case b.Data != nil:
		kind, _, _ := strings.Cut(b.MIMEType, "/")
		return JSON(mcpBlock{Type: kind, MIMEType: b.MIMEType, Data: encoded})
	default:
		return JSON(mcpBlock{Type: "text", Text: &b.Text})
	}
}

// ContentJSON is the result's own blocks as MCP content, after those given.
func (r *Result) ContentJSON(before []json.RawMessage) []json.RawMessage {
	content := slices.Clip(before)
	for _, block := range r.Content {
		content = append(content, block.mcp())
	}
	return content
}

func appendText(out []byte, text string) []byte { return json.AppendEscape(out, text, 0) }
