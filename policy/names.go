package policy

import (
	"strings"
	"sync"

	"github.com/toolgate/toolgate/tool"
)

// builtinNames lists each built-in, followed by its aliases.
const builtinNames = `Read=FileRead Write=FileWrite Edit=FileEdit=MultiEdit NotebookEdit Glob=Find Grep LSP
	Bash PowerShell Monitor TaskOutput=BashOutput=AgentOutput TaskStop=KillShell=KillBash WebFetch WebSearch
	Agent=Task SendMessage ListAgents=ListPeers TeamCreate TeamDelete TodoWrite TodoRead TaskCreate TaskGet TaskList TaskUpdate
	AskUserQuestion EnterPlanMode ExitPlanMode EnterWorktree ExitWorktree Skill ToolSearch Config
	CronCreate=ScheduleCron CronList CronDelete ScheduleWakeup Sleep REPL RemoteTrigger PushNotification
	Brief SendUserMessage SendUserFile Artifact StructuredOutput=SyntheticOutput ListMcpResourcesTool ReadMcpResourceTool mcp`

var canonicalNames = sync.OnceValue(func() map[string]string {
	names := make(map[string]string, 64)
	for entry := range strings.FieldsSeq(builtinNames) {
		name, _, _ := strings.Cut(entry, "=")
		for alias := range strings.SplitSeq(entry, "=") {
			names[nameKey(alias)] = name
		}
	}
	return names
})

func nameKey(name string) string { return strings.TrimSuffix(strings.ToLower(name), "tool") }

// CanonicalName returns a built-in's served name, given that or an alias in any
// letter case. Any other name comes back as it is.
func CanonicalName(name string) string {
	if canonical, ok := canonicalNames()[nameKey(name)]; ok {
		return canonical
	}
	return name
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
	return r == '_' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
}

// names reports whether the rule's tool name stands for t.
func (r *rule) names(t *tool.Tool) bool {
	if t.Upstream == nil {
		return strings.EqualFold(r.tool, t.Name) || r.verdict != Allow && wildcard(strings.ToLower(r.tool)).matches(strings.ToLower(t.Name))
	}
	// A server must not inherit a built-in's allow rule by giving a tool its name.
	if r.tool == t.Name {
		return !r.builtin || r.verdict != Allow
	}
	name, prefixed := strings.CutPrefix(sanitize(r.tool), "mcp__")
	server := sanitize(t.Upstream.Server)
	if prefixed && (name == server || name == t.Name && strings.Contains(name, "__")) {
		return true
	}
	full := server + "__" + sanitize(t.Upstream.Name)
	if r.verdict == Allow {
		return strings.HasPrefix(name, server+"__") && wildcard(name).matches(full)
	}
	pattern := wildcard(strings.ToLower(name))
	return pattern.matches(strings.ToLower(full)) || pattern.matches(strings.ToLower(t.Name)) ||
		prefixed && pattern.matches(strings.ToLower(server)) || wildcard(r.tool).matches("mcp__"+full)
}

// concerns reports whether t is the rule's tool or one of its family.
func (r *rule) concerns(t *tool.Tool) bool {
	switch t.Name {
	case "Monitor":
		return r.tool == "Bash" || r.names(t)
	case "Grep", "Glob", "LSP":
		return r.tool == "Read" || r.names(t)
	case "Write", "NotebookEdit":
		return r.tool == "Edit" || r.names(t)
	}
	return r.names(t)
}
