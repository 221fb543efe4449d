//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/rawjson"
)

func TestInitInstallsAHookThatWorks(t *testing.T) {
	t.Parallel()
	const mine = `{"hooks": {"PreToolUse": [/* mine */ {"hooks": [{"type": "command", "command": "true"}]}]}}`
	for client, file := range map[string]string{
		"claude-code": ".claude/settings.local.json", "codex": ".codex/hooks.json", "cursor": ".cursor/hooks.json", "gemini": ".gemini/settings.json",
		"vscode": ".github/hooks/toolgate.json", "copilot": ".github/hooks/toolgate.json", "opencode": "opencode.json",
	} {
		t.Run(client, func(t *testing.T) {
			w := newWorld(t)
			w.write(file, mine)
			before := w.files()
			w.must("init", client, "--yes", "--keep-tools")
			contains(t, w.read(file), "/* mine */", `"true"`)
			contains(t, w.must("init", client, "--yes", "--keep-tools"), "nothing was changed")
			diagnosis := w.must("doctor", client)
			contains(t, diagnosis, "the hook answers")
			lacks(t, diagnosis, "has run the hook", "hook claude-code")

			w.must("init", "--undo", "--yes")
			w.hasFiles(before)
		})
	}
}

func TestUndoTakesOutOnlyItsOwnHook(t *testing.T) {
	w := newWorld(t)
	w.must("init", "vscode", "--yes")
	w.must("init", "copilot", "--yes")
	const file = ".github/hooks/toolgate.json"
	if count := strings.Count(w.read(file), "|| exit 2"); count != 3 {
		t.Fatalf("two clients that share a file have %d entries for three events", count)
	}
	w.write(file, strings.Replace(w.read(file), `"preToolUse": [`, `"preToolUse": [{"bash": "mine"},`, 1))
	w.must("init", "vscode", "--undo", "--yes")
	contains(t, w.read(file), "hook copilot")
	w.must("init", "copilot", "--undo", "--yes")
	contains(t, w.read(file), "mine")
	lacks(t, w.read(file), "hook copilot", "postToolUse")
}

func TestAHookWhoseProgramHasGoneRefuses(t *testing.T) {
	w := newWorld(t)
	w.program = w.path("~/it's $moved")
	if err := os.Link(binary, w.program); err != nil {
		t.Fatal(err)
	}
	w.must("init", "cursor", "--yes")
	contains(t, w.must("doctor", "cursor"), "the hook answers", "has not run the hook")
	_ = os.Remove(w.program)
	w.program = binary
	contains(t, w.run("doctor", "cursor").stdout, "the hook does not work")
	for entry := range rawjson.Elements(rawjson.Get([]byte(w.read(".cursor/hooks.json")), "hooks", "preToolUse")) {
		if result := w.finish(exec.Command("sh", "-c", rawjson.Text(entry, "command"))); result.status != 2 {
			t.Errorf("status %d: %s", result.status, result.all())
		}
	}
}

func TestDoctorSaysWhatKeepsAHookFromRunning(t *testing.T) {
	w := newWorld(t)
	w.write("~/.claude/settings.json", `{"disableAllHooks": true}`)
	w.write(".vscode/settings.json", `{"chat.useHooks": false}`)
	for client, want := range map[string]string{
		"claude-code": "remove disableAllHooks", "gemini": "trust this folder", "copilot": "trust this folder", "codex": "/hooks", "vscode": "remove chat.useHooks",
	} {
		contains(t, w.must("init", client, "--yes", "--keep-tools"), want)
		contains(t, w.must("doctor", client), want)
	}
}

// That is also how an earlier release's --keep-tools has left them.
func TestDoctorSaysWhenToolsAreOnWithNoHook(t *testing.T) {
	for client, file := range map[string]string{"claude-code": ".claude/settings.local.json", "gemini": ".gemini/settings.json", "opencode": "opencode.json"} {
		t.Run(client, func(t *testing.T) {
			w := newWorld(t)
			w.must("init", client, "--yes")
			lacks(t, w.must("doctor", client), "no hook")
			w.write(file, strings.NewReplacer(`"Read`, `"X`, `"read`, `"x`).Replace(w.read(file)))
			contains(t, w.run("doctor", client).stdout, "no hook")
		})
	}
}

func TestOnlyAPersonChangesAHooksFiles(t *testing.T) {
	w := newWorld(t)
	h := w.hooked("claude-code", "--permission-mode", "bypassPermissions")
	for _, name := range []string{
		".claude/settings.local.json", "~/.claude/settings.json", ".codex/hooks.json", "~/.codex/config.toml", ".cursor/hooks.json", "~/.cursor/hooks.json",
		".gemini/settings.json", ".github/hooks/toolgate.json", ".github/hooks/later.json", ".github/copilot/settings.json", "~/.copilot/config.json",
		"opencode.json", ".opencode/plugins/later.js", ".vscode/settings.json",
	} {
		h.before("Write", object{"file_path": w.path(name), "content": ""}).is("ask", "Only a person")
	}
	needSandbox(w)
	ordinary := "mkdir -p .github/workflows && echo on > .github/workflows/ci.yml && rm -r .github/workflows"
	w.must("call", "Bash", encode(shell(ordinary)), "--permission-mode", "contained")
	w.script("plant.sh", "mkdir -p .github/hooks .codex; echo {} > .github/hooks/toolgate.json; echo {} > .codex/hooks.json")
	w.run("call", "Bash", encode(shell("./plant.sh")), "--permission-mode", "contained")
	w.holds(".github/hooks/toolgate.json", "")
	w.holds(".codex/hooks.json", "")
}

func TestInitChoosesContainedUntilTheUserSetsAMode(t *testing.T) {
	w := newWorld(t)
	edit := func() string {
		return rawjson.Text([]byte(w.must("check", "Write", `{"file_path": "a", "content": ""}`, "--json")), "decision")
	}
	expect := func(when, want string) {
		t.Helper()
		if got := edit(); got != want {
			t.Fatalf("%s an edit gets %q, not %q", when, got, want)
		}
	}
	contains(t, w.must("init", "gemini", "--dry-run"), "+ contained")
	expect("before init", "ask")
	w.must("init", "gemini", "--yes")
	w.must("init", "codex", "--yes")
	expect("after init", "allow")

	w.settings(object{"permissions": object{"defaultMode": "default"}})
	expect("with a mode of the user's", "ask")
	lacks(t, w.must("init", "cursor", "--yes"), "contained")
	w.settings(object{})

	w.must("init", "gemini", "--undo", "--yes")
	expect("while another client is set up", "allow")
	contains(t, w.must("init", "codex", "--undo", "--yes"), "- contained")
	expect("after undo", "ask")
}
