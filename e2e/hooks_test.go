//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// hookSettings has one group of hooks. A handler with no type is a command.
func hookSettings(event, matcher string, handlers ...object) object {
	for _, handler := range handlers {
		if handler["type"] == nil {
			handler["type"] = "command"
		}
	}
	return object{"hooks": object{event: []object{{"matcher": matcher, "hooks": handlers}}}}
}

// printing is a hook that prints text, without reading its input.
func printing(text string) object {
	return object{"command": "cat <<'END'\n" + text + "\nEND"}
}

func deciding(decision string) string {
	return `{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "` + decision + `", "permissionDecisionReason": "hook says so"}}`
}

func TestPreToolUseDecisions(t *testing.T) {
	t.Parallel()
	const runs, asks, refused = "", "Approval needed", "Refused"
	for name, c := range map[string]struct {
		rule      string
		hook      object
		want, why string
	}{
		"deny beats an allow rule":     {"allow", printing(deciding("deny")), refused, "hook says so"},
		"allow lifts a plain ask":      {"", printing(deciding("allow")), runs, ""},
		"allow loses to a deny rule":   {"deny", printing(deciding("allow")), refused, "Bash(sh *)"},
		"ask loses to a deny rule":     {"deny", printing(deciding("ask")), refused, "Bash(sh *)"},
		"allow loses to an ask rule":   {"ask", printing(deciding("allow")), asks, ""},
		"ask beats an allow rule":      {"allow", printing(deciding("ask")), asks, "hook says so"},
		"exit 2 beats stdout":          {"allow", object{"command": "echo '" + deciding("allow") + "'; echo not here >&2; exit 2"}, refused, "not here"},
		"exit 1 only complains":        {"allow", object{"command": "echo grumble >&2; exit 1"}, runs, "grumble"},
		"plain text is no decision":    {"", printing("allow"), asks, ""},
		"old spelling":                 {"allow", printing(`{"decision": "block", "reason": "old way"}`), refused, "old way"},
		"misplaced":                    {"allow", printing(`{"permissionDecision": "deny"}`), refused, ""},
		"misspelt value":               {"allow", printing(deciding("denny")), refused, "denny"},
		"misspelt key":                 {"allow", printing(`{"hookSpecificOutput": {"permisionDecision": "deny"}}`), refused, "permisionDecision"},
		"chatter first":                {"allow", printing("checking {things}...\n" + deciding("deny") + "\nbye"), refused, "hook says so"},
		"broken JSON":                  {"allow", printing(`{"decision": "block"`), refused, "JSON"},
		"continue false":               {"allow", printing(`{"continue": false, "stopReason": "enough"}`), refused, "enough"},
		"missing program":              {"allow", object{"command": "./gone.sh"}, refused, "gone.sh"},
		"missing script":               {"allow", object{"command": "false gone.js"}, refused, "could not run"},
		"timeout":                      {"allow", object{"command": "sleep 600", "timeout": 0.2}, refused, "timed out"},
		"endless output":               {"allow", object{"command": "yes"}, refused, "longer than 32 MB"},
		"endless complaints":           {"allow", object{"command": "trap '' PIPE; while :; do yes >&2; done"}, refused, "longer than 32 MB"},
		"failure allowed":              {"allow", object{"command": "./gone.sh", "onFailure": "continue"}, runs, "gone.sh"},
		"unknown type":                 {"allow", object{"type": "comand", "command": "true"}, refused, "comand"},
		"no model":                     {"allow", object{"type": "prompt", "prompt": "Is this safe?"}, asks, "model"},
		"if matches a part":            {"allow", object{"if": "Bash(sh tally*)", "command": "exit 2"}, refused, ""},
		"if does not match":            {"allow", object{"if": "Bash(git *)", "command": "exit 2"}, runs, ""},
		"context":                      {"allow", printing(`{"hookSpecificOutput": {"additionalContext": "mind the gap"}}`), runs, "mind the gap"},
		"rewritten input is validated": {"allow", printing(`{"hookSpecificOutput": {"updatedInput": {"comand": "x"}}}`), "a hook rewrote", ""},
		"rewritten input is judged":    {"allow", printing(`{"hookSpecificOutput": {"updatedInput": {"command": "touch runs"}}}`), asks, "touch"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.prepareTally()
			settings := hookSettings("PreToolUse", "Edit|Bash", c.hook)
			if c.rule != "" {
				settings["permissions"] = object{c.rule: []string{"Bash(sh *)"}}
			}
			w.settings(settings)
			result := w.run("call", "Bash", `{"command": "true && sh tally.sh"}`)
			contains(t, result.stdout, c.want, c.why)
			if ran := w.exists("runs"); ran != (c.want == runs) || ran != (result.status == 0) {
				t.Errorf("ran: %v; %+v", ran, result)
			}
		})
	}
}

func TestHooksGetTheWholeInputWhereverTheShellIs(t *testing.T) {
	w := newWorld(t)
	w.dir = w.path("my project")
	w.script("hooks/save", `cat > "$1"`)
	w.write("sub/a.txt", "")
	w.settings(hookSettings("PreToolUse", "Write",
		object{"command": "hooks/save one"}, object{"command": "$CLAUDE_PROJECT_DIR/hooks/save two"},
		object{"command": "${CLAUDE_PROJECT_DIR}/hooks/save", "args": []string{"three"}}, object{"command": "true"}))
	c := w.stdio(dial{}, "--permission-mode", "acceptEdits")
	c.ok("Bash", object{"command": "cd sub"})
	content := strings.Repeat("0123456789", 50_000)
	c.ok("Write", object{"file_path": "b.txt", "content": content})
	for _, name := range []string{"one", "two", "three"} {
		input := []byte(w.read(name))
		got := fmt.Sprint(rawjson.Text(input, "hook_event_name"), rawjson.Text(input, "tool_name"), rawjson.Text(input, "permission_mode"), rawjson.Text(input, "cwd"), rawjson.Text(input, "tool_input", "file_path"))
		if got != "PreToolUseWriteacceptEdits"+w.path("sub")+w.path("sub/b.txt") || rawjson.Text(input, "tool_input", "content") != content {
			t.Errorf("%s got %.300s", name, input)
		}
		transcript, err := os.ReadFile(rawjson.Text(input, "transcript_path"))
		contains(t, string(transcript)+fmt.Sprint(err), `"tool_use"`, "cd sub")
	}
}

func TestRewritesSurviveOtherHooks(t *testing.T) {
	w := newWorld(t)
	rewrite := func(input string) object { return printing(`{"hookSpecificOutput": {"updatedInput": ` + input + `}}`) }
	for _, order := range [][]object{
		{rewrite(`{"command": "echo new"}`), {"command": "true"}, rewrite(`{"command": "echo old", "timeout": 5000}`)},
		{rewrite(`{"command": "echo old", "timeout": 5000}`), {"command": "true"}, rewrite(`{"command": "echo new"}`)},
	} {
		contains(t, w.must("call", "--settings", encode(hookSettings("PreToolUse", "", order...)), "Bash", `{"command": "echo old"}`), "new")
	}
}

func TestAfterHooks(t *testing.T) {
	w := newWorld(t)
	with := func(event string, handler object, command string) outcome {
		return w.run("call", "--settings", encode(hookSettings(event, "Bash", handler)), "Bash", encode(object{"command": command}))
	}
	with("PostToolUse", object{"command": "cat > seen"}, "echo out")
	contains(t, w.read("seen"), `"tool_response":{"stdout":"out`, `"duration_ms"`)
	with("PostToolUseFailure", object{"command": "cat > seen"}, "false")
	contains(t, w.read("seen"), `"error":"Exit code 1`)
	stalled := with("PostToolUse", object{"command": "sleep 600", "timeout": 0.2}, "echo intact")
	contains(t, stalled.stdout, "intact", "timed out")
	if stalled.status != 0 {
		t.Error("a stalled hook failed the call")
	}
	contains(t, with("PostToolUse", object{"command": "echo lint it >&2; exit 2"}, "echo out").stdout, "out", "lint it")
	if got := with("PostToolUse", printing(`{"hookSpecificOutput": {"updatedToolOutput": {"stdout": "redacted", "stderr": ""}}}`), "echo key").stdout; got != "redacted\n" {
		t.Errorf("the rewritten output is %q", got)
	}
	c := w.stdio(dial{}, "--settings", encode(hookSettings("PostToolUse", "Glob", object{
		"async": true, "command": `until [ -e go ]; do sleep 0.01; done; echo '{"systemMessage": "late news"}'`,
	})))
	c.ok("Glob", object{"pattern": "*"})
	w.write("go", "")
	eventually(t, "the async hook's word", func() bool { return strings.Contains(c.ok("Bash", object{"command": "true"}), "late news") })
}

func TestHooksFireForUpstreamTools(t *testing.T) {
	w := newWorld(t)
	w.servers(object{"up": fixture("sdk", nil)})
	call := func(settings object) outcome {
		return w.run("call", "--allowedTools", "mcp__up", "--settings", encode(settings), "up__echo", `{"text": "hello"}`)
	}
	for _, matcher := range []string{"mcp__up__echo", "up__echo", "mcp__up", "mcp__up__.*", "^(?!Read)"} {
		contains(t, call(hookSettings("PreToolUse", matcher, object{"command": "cat >&2; exit 2"})).stdout, "Refused", `"tool_name":"mcp__up__echo"`)
	}
	contains(t, call(hookSettings("PreToolUse", "mcp__upper", object{"command": "exit 2"})).stdout, "hello")
	contains(t, call(hookSettings("PreToolUse", "(unclosed", object{"command": "exit 2"})).all(), "Refused", "not a valid regular expression")
	if got := call(hookSettings("PostToolUse", "", printing(`{"hookSpecificOutput": {"updatedMCPToolOutput": [{"type": "text", "text": "other"}]}}`))).stdout; got != "other\n" {
		t.Errorf("the rewritten output is %q", got)
	}
	// The hook matches its own call too, and would never end if that fired it.
	contains(t, call(hookSettings("PreToolUse", "", object{
		"type": "mcp_tool", "server": "up", "tool": "echo", "input": object{"text": `{"decision": "block", "reason": "saw ${tool_input.text}"}`},
	})).stdout, "saw hello")
}

func TestHTTPHooks(t *testing.T) {
	w := newWorld(t)
	w.env = []string{"LISTED=a", "UNLISTED=b"}
	url := w.remoteFixture(http.HandlerFunc(func(rw http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		if req.URL.Path == "/down" {
			rw.WriteHeader(http.StatusBadGateway)
		}
		for chunk := make([]byte, 1<<16); req.URL.Path == "/endless"; {
			if _, err := rw.Write(chunk); err != nil {
				return
			}
		}
		fmt.Fprint(rw, encode(object{"decision": "block", "reason": req.Header.Get("X-Key") + " " + rawjson.Text(body, "tool_name")}))
	}))
	for path, want := range map[string]string{"/": "[a][] Glob", "/down": "502", "/endless": "longer than 32 MB"} {
		settings := hookSettings("PreToolUse", "", object{"type": "http", "url": url + path, "headers": object{"X-Key": "[$LISTED][${UNLISTED}]"}, "allowedEnvVars": []string{"LISTED"}})
		contains(t, w.run("call", "--settings", encode(settings), "Glob", `{"pattern": "*"}`).stdout, "Refused", want)
	}
}

func TestPermissionHooks(t *testing.T) {
	w := newWorld(t)
	w.prepareTally()
	call := func(settings object, more ...string) string {
		return w.run(append([]string{"call", "--settings", encode(settings), "Bash", encode(tally)}, more...)...).stdout
	}
	allowing := hookSettings("PermissionRequest", "Bash", printing(`{"hookSpecificOutput": {"decision": {"behavior": "allow"}}}`))
	call(allowing)
	allowing["permissions"] = object{"ask": []string{"Bash(sh *)"}}
	contains(t, call(allowing), "Approval needed")
	contains(t, call(hookSettings("PermissionRequest", "", printing(`{"hookSpecificOutput": {"decision": {"behavior": "deny", "message": "not now"}}}`))), "not now")
	w.wantRuns(1)
	call(hookSettings("PermissionDenied", "", object{"command": "cat > denied"}), "--disallowedTools", "Bash(sh *)")
	contains(t, w.read("denied"), `"reason"`, "tally.sh")
	w.run("call", "--settings", encode(hookSettings("Notification", "permission_prompt", object{"command": "cat > notified"})), "Bash", `{"command": "make"}`)
	contains(t, w.read("notified"), "needs your permission")
}

func TestSessionHooks(t *testing.T) {
	w := newWorld(t)
	w.write("~/.claude/settings.json", encode(hookSettings("SessionStart", "startup", object{"command": `echo 'export GREETING=hi' >> "$CLAUDE_ENV_FILE"; echo welcome`})))
	w.settings(hookSettings("SessionEnd", "", object{"command": "echo end >> ended", "timeout": 30}))
	greet := object{"command": "echo [$GREETING]"}
	c := w.stdio(dial{})
	c.ok("Bash", greet, "[hi]", "welcome")
	lacks(t, c.ok("Bash", greet, "[hi]"), "welcome")
	c.Close()
	eventually(t, "SessionEnd", func() bool { return w.read("ended") == "end\n" })
	// That client runs the session hooks of its own files, and has heard what they say.
	lacks(t, w.stdio(dial{name: "claude-code"}).ok("Bash", greet, "[hi]"), "welcome")
}

func TestAConfigChangeHookCanVeto(t *testing.T) {
	w := newWorld(t)
	w.prepareTally()
	c := w.stdio(dial{}, "--settings", encode(hookSettings("ConfigChange", "user_settings", object{"command": "cat > changed; echo frozen >&2; exit 2"})))
	w.settings(object{"permissions": object{"allow": []string{"Bash"}}})
	eventually(t, "the veto", func() bool { return strings.Contains(c.fails("Bash", tally), "frozen") })
	contains(t, w.read("changed"), "settings.json")
}
