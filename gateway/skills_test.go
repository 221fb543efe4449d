package gateway

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

func TestOnlyOverMCPDoASkillsRulesExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rules, err := Compile(&config.Config{}, policy.Places{}, nil, noUpstreams{})
		if err != nil {
			t.Fatal(err)
		}
		g := New(Options{Settings: &bench{rules: rules}})
		defer g.Close()
		own := &tool.Call{Conversation: tool.NewConversation(&tool.Account{})}
		overMCP := &tool.Call{Conversation: tool.NewConversation(&tool.Account{}), Client: struct{ tool.Client }{}}
		for _, call := range []*tool.Call{own, overMCP} {
			g.Allow(call, "s", []string{"Bash"})
			if _, err := g.Forbid(call, "s", []string{"Write"}); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(allowedOverMCP + time.Second)
		if left := g.skillRulesOf(overMCP.Conversation); len(left) != 1 || left[0].allow != nil {
			t.Errorf("%d sets of rules are left, not the forbidden alone", len(left))
		}
		time.Sleep(forbiddenOverMCP)
		if len(g.skillRulesOf(overMCP.Conversation)) != 0 || len(g.skillRulesOf(own.Conversation)) != 2 {
			t.Error("the wrong rules expired")
		}

		child := tool.NewConversation(own.Conversation.Account)
		child.Parent = own.Conversation
		g.Inherit(child)
		g.EndTurn(own.Conversation, "")
		if len(g.skillRulesOf(child)) != 1 || len(g.Forbidden(child)) != 1 {
			t.Error("a sub-agent that outlasts the turn must keep what was forbidden, and no more")
		}
	})
}
