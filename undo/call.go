package undo

import (
	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/tool"
)

// OriginOf is the origin of a change that a call makes.
func OriginOf(call *tool.Call) Origin {
	conversation := call.Conversation
	origin := Origin{Workspace: conversation.Account.Workspace, Conversation: conversation.Top().ID, Tool: call.Tool, Call: call.ID}
	if conversation.Parent != nil {
		origin.Agent = conversation.ID
	}
	return origin
}

// IgnoreRulesOf says where the caller's own ignore rules for git are.
func IgnoreRulesOf(call *tool.Call) ignore.User {
	return ignore.User{Home: call.Env.Get("HOME"), ConfigHome: call.Env.Get("XDG_CONFIG_HOME"), Boundary: call.Conversation.Account.Boundary}
}
