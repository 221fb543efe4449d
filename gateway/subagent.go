package gateway

import (
	"strings"

	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// Restrict leaves a new conversation, and all that descend from it, only the tools that allows accepts.
// It binds their nested calls too, so that no tool is reached through another.
func (g *Gateway) Restrict(conversation *tool.Conversation, allows func(*tool.Tool) bool) {
	g.sessions.Of(conversation).allows = allows
}

// Confine is Restrict for part of a tool. Where patterns gives any, a call must keep to them. They allow nothing.
func (g *Gateway) Confine(conversation *tool.Conversation, patterns func(*tool.Tool) []string) {
	g.sessions.Of(conversation).patterns = patterns
}

// confined denies a call that leaves the patterns of its agent, or of one above it.
func (j *job) confined(decision policy.Decision) policy.Decision {
	for c := j.call.Conversation; c.Parent != nil && !j.call.FromHook; c = c.Parent {
		of := j.gateway.sessions.Of(c).patterns
		if of == nil {
			continue
		}
		if patterns := of(j.tool); patterns != nil && !j.rules.Policy.Covers(patterns, j.request) {
			return policy.Decision{Verdict: policy.Deny, Reason: "This agent has only " + strings.Join(patterns, ", ") + ".", Rule: "agent type " + c.Client}
		}
	}
	return decision
}

func (g *Gateway) offers(conversation *tool.Conversation, t *tool.Tool) bool {
	for c := conversation; c != nil; c = c.Parent {
		if allows := g.sessions.Of(c).allows; allows != nil && !allows(t) {
			return false
		}
	}
	return true
}

// narrowed is a sub-agent's mode: its parent's, unless its own allows nothing that the parent's does not.
func narrowed(parent, own tool.Mode) tool.Mode {
	lenient := parent == tool.ModeDefault || parent == tool.ModeAcceptEdits || parent == tool.ModeAuto || parent == tool.ModeBypass
	if lenient && (own == tool.ModePlan || own == tool.ModeDontAsk) {
		return own
	}
	return parent
}
