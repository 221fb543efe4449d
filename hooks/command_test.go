package hooks

import (
	"encoding/json"
	"os"
	"runtime"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/policy"
)

func TestMain(m *testing.M) {
	proc.Main()
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/toolgate/toolgate/internal/proc.(*reaperLink).start.func1")) // the reaper lasts as long as the process
}

func TestAHookNeedNotReadItsInput(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the hooks are Unix commands")
	}
	input := json.RawMessage(`{"text":"` + strings.Repeat("a", 4<<20) + `"}`)
	for _, c := range []struct {
		hook config.Hook
		want policy.Verdict
		why  string
	}{
		{config.Hook{Command: "true"}, "", ""},
		{config.Hook{Command: `echo '{"decision":"block","reason":"no"}'`}, policy.Deny, "no"},
		{config.Hook{Command: "sleep 600", Timeout: 0.1}, policy.Deny, "timed out"},
		{config.Hook{Command: "yes"}, policy.Deny, "longer than 32 MB"},
	} {
		set := Compile(map[string][]config.HookGroup{PreToolUse: {{Hooks: []config.Hook{c.hook}}}}, policy.Places{})
		got := set.Run(t.Context(), &Trigger{Event: PreToolUse, Dir: t.TempDir(), Env: os.Environ(), Input: func() json.RawMessage { return input }})
		if got.Verdict != c.want || !strings.Contains(got.Reason, c.why) || got.Context != nil {
			t.Errorf("%s: %+v", c.hook.Command, got)
		}
	}
}
