// Package tool is the vocabulary shared by tools, the policy and the gateway:
// what a tool is, what a call would do, and what comes back.
package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/schema"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool/effect"
)

// RuleFamily is the rule that binds a tool besides those with its own name. It also says what stands in the parentheses.
type RuleFamily string

// The families of rules. A tool in none is bound by Name and Name(parameter:pattern).
const (
	ReadRules       RuleFamily = "Read"       // a path that is read
	EditRules       RuleFamily = "Edit"       // a path that is changed
	BashRules       RuleFamily = "Bash"       // a command
	PowerShellRules RuleFamily = "PowerShell" // a command, in any letter case
	WebFetchRules   RuleFamily = "WebFetch"   // a domain
	AgentRules      RuleFamily = "Agent"      // a type of agent
	SkillRules      RuleFamily = "Skill"      // a skill
)

// TakesPath reports whether the family's rules match paths.
func (f RuleFamily) TakesPath() bool { return f == ReadRules || f == EditRules }

// TakesCommand reports whether the family's rules match commands.
func (f RuleFamily) TakesCommand() bool { return f == BashRules || f == PowerShellRules }

// Spec is all that the rest of toolgate knows about a tool. No other package keeps a list of tools' names.
type Spec struct {
	Name string
	// Aliases are other names by which rules and calls know the tool.
	Aliases     []string
	Description string
	// Family is the group that --tools can name, such as "files".
	Family string
	Rules  RuleFamily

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
	// StartsProcess marks a tool that runs programs. A team's server offers it only with a whole sandbox.
	StartsProcess bool
	// LocalOnly says why a team's server cannot offer the tool, if it cannot.
	LocalOnly string
	// LeadOnly keeps from sub-agents a tool that speaks to the person, moves the conversation or starts other runs.
	LeadOnly bool
	// StoresPrompt marks a tool that saves a prompt to run later. Such a run does not have it.
	StoresPrompt bool
	// Discovery is the tool's part, if any, in reaching upstream servers.
	Discovery Discovery
	// Unavailable says why the tool is not served, and what would change that.
	Unavailable string
}

// Discovery is a built-in's part in reaching what upstream servers offer.
type Discovery uint8

// The parts. Upstream tools are left off the list only while both a finder and a caller are served.
const (
	FindsTools Discovery = iota + 1
	CallsTools
	ReadsResources
)

// GetPrompt is the name by which rules, hooks and the audit log know a client's request for an upstream's prompt.
const GetPrompt = "GetMcpPrompt"

// NameKey is the spelling in which built-ins' names are compared: in lower case, and without a final "Tool".
func NameKey(name string) string { return strings.TrimSuffix(strings.ToLower(name), "tool") }

// IsNamed reports whether name is the built-in's own or one of its aliases.
func (s *Spec) IsNamed(name string) bool {
	same := func(own string) bool { return NameKey(own) == NameKey(name) }
	return same(s.Name) || slices.ContainsFunc(s.Aliases, same)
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
	// HasApp is set if a client can show the tool's result in an MCP App, and AppOnly if the tool is not for a model.
	HasApp, AppOnly bool
	// AppName is the name by which the server's apps call the tool, or "" if they cannot.
	AppName string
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
	// Identity is the part of the input to which an approval is bound. Nil means all of it.
	Identity json.RawMessage
	// Preview renders the call for the person asked to approve it. The model
	// never sees it. When nil, the person sees the input.
	Preview func() string
	// Survey, if set, finds out more for that person, to go below the preview. It may run programs, but only read-only under the profile.
	Survey func(context.Context, *confine.Profile) string
	// Change, if set, names what the call would change, where that depends on more than its input and effects.
	// An approval is bound to it. Once it has been called, Run makes that change or none.
	Change func() string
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

// decode reads a valid input.
func decode[In any](input json.RawMessage) (in In, err error) {
	err = json.Unmarshal(input, &in)
	if err == nil {
		return in, nil
	}
	// The decoder takes no 10.0 for an int. Writing the input anew spells it 10.
	var fields map[string]any
	if json.Unmarshal(input, &fields) == nil {
		err = json.Unmarshal(JSON(fields), &in)
	}
	return in, err
}
