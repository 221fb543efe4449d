package gateway

import "github.com/toolgate/toolgate/internal/tool"

// Restrict leaves a new conversation, and all that descend from it, only the tools that allows accepts.
// It binds their nested calls too, so that no tool is reached through another.
func (g *Gateway) Restrict(conversation *tool.Conversation, allows func(*tool.Tool) bool) {
	g.sessions.Of(conversation).allows = allows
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
	lenient := parent == tool.ModeDefault || parent == tool.ModeAcceptEdits || parent == tool.ModeBypass
	if lenient && (own == tool.ModePlan || own == tool.ModeDontAsk) {
		return own
	}
	return parent
}
