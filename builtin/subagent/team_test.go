package subagent

import (
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/tool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAgentsCannotBeSetToWorkWithoutEnd(t *testing.T) {
	call := &tool.Call{Conversation: tool.NewConversation(&tool.Account{})}
	team := newTeam(call.Conversation)
	for range maxJobs {
		m, err := team.addMember(call, Type{}, "", "")
		if err != nil {
			t.Fatal(err)
		}
		team.markIdle(m, "")
	}
	if _, err := team.post(call, team.members[0], "again"); err == nil || !strings.Contains(err.Error(), "1000 times") {
		t.Errorf("waking one more gave %v", err)
	}
}
