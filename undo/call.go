package undo

import (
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
