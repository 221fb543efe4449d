package policy

import (
	"strings"

	"github.com/toolgate/toolgate/tool"
)

// writeRule is the rule that, as a deny or an ask, counts as one of [tool.EditRules].
const writeRule = "Write"

// keywords are the names that rules can use whichever tools exist: the families of rules, the request for a prompt,
// and tools of Claude Code's that toolgate lacks, which users' settings may name.
var keywords = []tool.Spec{
	{Name: string(tool.ReadRules), Rules: tool.ReadRules},
	{Name: string(tool.EditRules), Rules: tool.EditRules},
	{Name: writeRule, Rules: tool.EditRules},
	{Name: string(tool.BashRules), Rules: tool.BashRules},
	{Name: string(tool.PowerShellRules), Rules: tool.PowerShellRules},
	{Name: string(tool.WebFetchRules), Rules: tool.WebFetchRules},
	{Name: string(tool.AgentRules), Rules: tool.AgentRules},
	{Name: string(tool.SkillRules), Rules: tool.SkillRules},
	{Name: gitRule},
	{Name: tool.GetPrompt},
	{Name: "Config"},
	{Name: "ScheduleWakeup"},
	{Name: "SendUserMessage"},
	{Name: "StructuredOutput", Aliases: []string{"SyntheticOutput"}},
}

// Builtins finds a built-in tool by any name that a rule may use. A nil one knows no tool.
type Builtins struct {
	byKey map[string]*tool.Spec
}

// NewBuiltins indexes tools by their names and aliases.
func NewBuiltins(tools []*tool.Tool) *Builtins {
	b := &Builtins{byKey: make(map[string]*tool.Spec, 2*len(tools))}
	for _, t := range tools {
		b.byKey[tool.NameKey(t.Name)] = &t.Spec
		for _, alias := range t.Aliases {
			b.byKey[tool.NameKey(alias)] = &t.Spec
		}
	}
	return b
}

// Canonical returns a built-in's own name, given that or an alias in any letter case. Any other name comes back as it is.
func (b *Builtins) Canonical(name string) string {
	if spec := b.find(name); spec != nil {
		return spec.Name
	}
	return name
}

// find returns nil for a name that is no built-in's and no keyword.
func (b *Builtins) find(name string) *tool.Spec {
	if b != nil {
		if spec := b.byKey[tool.NameKey(name)]; spec != nil {
			return spec
		}
	}
	for i := range keywords {
		if keywords[i].IsNamed(name) {
			return &keywords[i]
		}
	}
	return nil
}

// sanitize spells an upstream's name as rules do: other characters become _.
func sanitize(name string) string {
	return strings.Map(func(r rune) rune {
		if isNameChar(r) || r == '-' || r == '*' {
			return r
		}
		return '_'
	}, name)
}

func isNameChar(r rune) bool {
	isLetter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	isDigit := '0' <= r && r <= '9'
	return isLetter || isDigit || r == '_'
}

// names reports whether the rule's tool name stands for t, which may be nil.
func (r *rule) names(t *tool.Tool) bool {
	switch {
	case t == nil:
		return false
	case t.Upstream != nil:
		return r.namesUpstream(t.Name, t.Upstream.Server, t.Upstream.Name)
	case r.verdict == Allow:
		return strings.EqualFold(r.tool, t.Name)
	}
	return wildcard(strings.ToLower(r.tool)).matches(strings.ToLower(t.Name))
}

// namesServer reports whether the rule's tool name stands for any tool that a server could have.
func (r *rule) namesServer(server string) bool {
	const anyTool = "\x00"
	return r.namesUpstream(server+"__"+anyTool, server, anyTool)
}

// namesUpstream is names for a server's tool own, which toolgate serves under the name served.
func (r *rule) namesUpstream(served, server, own string) bool {
	if r.tool == served {
		// A server must not inherit a built-in's allow rule by giving a tool its name.
		return !r.builtin || r.verdict != Allow
	}
	name, prefixed := strings.CutPrefix(sanitize(r.tool), "mcp__")
	server = sanitize(server)
	wholeServer := name == server
	byServedName := name == served && strings.Contains(name, "__")
	if prefixed && (wholeServer || byServedName) {
		return true
	}
	full := server + "__" + sanitize(own)
	if r.verdict == Allow {
		return strings.HasPrefix(name, server+"__") && wildcard(name).matches(full)
	}
	// A deny or ask rule matches any spelling, in any letter case.
	matches := func(spelling string) bool { return wildcard(strings.ToLower(name)).matches(strings.ToLower(spelling)) }
	if prefixed && matches(server) {
		return true
	}
	return matches(full) || matches(served) || wildcard(r.tool).matches("mcp__"+full)
}

// is reports whether the rule is written with the family's own name.
func (r *rule) is(family tool.RuleFamily) bool { return r.tool == string(family) }

// concerns reports whether t is the rule's tool or one of its family.
func (r *rule) concerns(t *tool.Tool) bool { return r.names(t) || t != nil && r.is(t.Rules) }

// bindsCalls reports whether a rule for a command or for a whole call is one for t.
// A bare Read or Edit is none for the others of its family: it stands for every path.
func (r *rule) bindsCalls(t *tool.Tool) bool {
	return r.names(t) || takesCommand(t) && r.is(t.Rules)
}

func takesCommand(t *tool.Tool) bool { return t != nil && t.Rules.TakesCommand() }
