package hooks

import (
	"strings"
	"testing"

	"github.com/toolgate/toolgate/policy"
)

// FuzzADenyIsNeverLost checks that whatever a hook prints around its deny, the call is blocked: by the deny, or as a failure.
func FuzzADenyIsNeverLost(f *testing.F) {
	for _, chatter := range []string{"", "checking\n", "{", "{}", `{"a":`, `"`, `{"decision":"allow"}`, strings.Repeat("{ ", 200), "\xef\xbb\xbf"} {
		f.Add(chatter, "")
		f.Add("", chatter)
	}
	f.Add(`{"note":`, "}")
	f.Add(`{"reason":`, "}")
	f.Fuzz(func(t *testing.T, before, after string) {
		printed := before + `{"hookSpecificOutput":{"permissionDecision":"deny"}}` + after
		outcome, err := (&Hook{Event: PreToolUse}).interpret(reply{stdout: []byte(printed)})
		if err == nil && outcome.Verdict != policy.Deny {
			t.Fatalf("%q gave %+v", printed, outcome)
		}
	})
}

func TestOnlyABareProjectDirIsQuoted(t *testing.T) {
	for script, want := range map[string]string{
		`$CLAUDE_PROJECT_DIR/a.sh && sh ${CLAUDE_PROJECT_DIR}/b`:  `"$CLAUDE_PROJECT_DIR"/a.sh && sh "${CLAUDE_PROJECT_DIR}"/b`,
		`"$CLAUDE_PROJECT_DIR"/a.sh '$CLAUDE_PROJECT_DIR' $FLAGS`: `"$CLAUDE_PROJECT_DIR"/a.sh '$CLAUDE_PROJECT_DIR' $FLAGS`,
	} {
		if got := quotePathVariables(script); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
