package tool

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
)

// Listed reports whether an MCP client is shown the tool. An upstream's that is not can still be called.
func (t *Tool) Listed() bool {
	return t.Unavailable == "" && (t.Upstream == nil || !t.Deferred)
}

// InputSchema is the tool's JSON Schema.
func (t *Tool) InputSchema() json.RawMessage {
	if t.Upstream == nil {
		return JSON(t.Schema)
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
	// A hint that means nothing for a read-only tool is left out, since every conversation pays for it.
	type annotations struct {
		ReadOnly    bool  `json:"readOnlyHint"`
		Destructive *bool `json:"destructiveHint,omitempty"`
		Idempotent  bool  `json:"idempotentHint,omitempty"`
		OpenWorld   bool  `json:"openWorldHint"`
	}
	hints := annotations{ReadOnly: t.ReadOnly, OpenWorld: t.OpenWorld}
	if !t.ReadOnly {
		hints.Destructive, hints.Idempotent = &t.Destructive, t.Idempotent
	}
	return JSON(struct {
		Name        string      `json:"name"`
		Description string      `json:"description"`
		InputSchema *Schema     `json:"inputSchema"`
		Annotations annotations `json:"annotations"`
	}{t.Name, t.Description, t.Schema, hints})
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
