// Package tool is the vocabulary shared by tools, the policy and the gateway:
// what a tool is, what a call would do, and what comes back.
package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/toolgate/toolgate/internal/schema"
	"github.com/toolgate/toolgate/tool/effect"
)

// Spec is what a model is told about a tool.
type Spec struct {
	Name        string
	Description string
	// Family is the group that --tools can name, such as "files".
	Family string

	ReadOnly    bool
	Destructive bool
	Idempotent  bool
	OpenWorld   bool

	// NeedsWorkspace makes the gateway refuse the tool while no workspace is known.
	NeedsWorkspace bool
	// PagesItself exempts results from the gateway's cap. The tool then bounds
	// its own output, and each cut says how to get the rest.
	PagesItself bool
	// Deferred marks a rarely used tool that an agent finds through ToolSearch.
	Deferred bool
	// Unavailable says why the tool is not served, and what would change that.
	Unavailable string
}

// Tool is a Spec with the means to prepare a call. It is immutable once built.
type Tool struct {
	Spec
	// Schema describes and validates a built-in's input. An upstream validates its own.
	Schema *schema.Schema
	// Upstream is set for a tool that another MCP server provides.
	Upstream *Upstream
	// Prepare works out what a valid call would do. It changes nothing, and it
	// reveals nothing: it runs before the policy has spoken, so its errors must
	// not depend on what a file holds.
	Prepare func(context.Context, *Call) (*Plan, error)
}

// Upstream is a tool's origin on another MCP server.
type Upstream struct {
	Server string
	Name   string
	// Local is set when the server runs on this machine, where its arguments can name our files.
	Local bool
	// AlwaysLoad keeps the tool in the list when others are left to ToolSearch.
	AlwaysLoad bool
	// Definition is the server's own listing of the tool, renamed and otherwise untouched.
	Definition json.RawMessage
	// HeaderSchema is the input schema if it has arguments repeated in HTTP headers, and else nil.
	HeaderSchema json.RawMessage
}

// HookName is the name that hooks receive: mcp__server__tool for an upstream's tool.
func (t *Tool) HookName() string {
	if t.Upstream == nil {
		return t.Name
	}
	return "mcp__" + t.Upstream.Server + "__" + t.Upstream.Name
}

// UnavailableError says that a tool exists, or may, but cannot be reached just now.
type UnavailableError struct{ Reason string }

func (e *UnavailableError) Error() string { return e.Reason }

// Plan is a prepared call. Run works on the same resolved values that Effects
// name, so what was judged is what runs.
type Plan struct {
	Effects []effect.Effect
	// Preview renders the call for the person asked to approve it. The model
	// never sees it. When nil, the person sees the input.
	Preview func() string
	// Run does the work. Its error becomes the text of a failed result, so it
	// should say what to do next.
	Run func(context.Context) (*Result, error)
	// Nests is set when Run makes calls of its own that must not be repeated.
	// If one of them has to wait for a person, this call is parked, not failed.
	Nests bool
}

// New builds a tool whose schema comes from the struct In; see [schema.Of] for the tags.
func New[In any](spec Spec, prepare func(context.Context, *Call, In) (*Plan, error)) *Tool {
	return &Tool{
		Spec:   spec,
		Schema: schema.Of(reflect.TypeFor[In]()),
		Prepare: func(ctx context.Context, call *Call) (*Plan, error) {
			in, err := decode[In](call.Input)
			if err != nil {
				return nil, fmt.Errorf("invalid input: %w", err)
			}
			return prepare(ctx, call, in)
		},
	}
}

// decode reads a valid input. The decoder takes no 10.0 for an int, so such an input is first written anew, which spells it 10.
func decode[In any](input json.RawMessage) (in In, err error) {
	var fields map[string]any
	if err = json.Unmarshal(input, &in); err != nil && json.Unmarshal(input, &fields) == nil {
		err = json.Unmarshal(JSON(fields), &in)
	}
	return in, err
}
