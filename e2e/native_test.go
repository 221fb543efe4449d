//go:build linux

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// hooked plays a client that has toolgate as its hook, by the messages that its makers document.
type hooked struct {
	w      *world
	client string
	flags  []string
}

func (w *world) hooked(client string, flags ...string) *hooked {
	// A conversation's process ends with its client, which is this test binary, or when its folder goes.
	w.t.Cleanup(func() {
		_ = os.RemoveAll(w.path("~/.local/state/toolgate/clients"))
		eventually(w.t, "the conversation's process ends", func() bool { return !anyProcessHas(w.home) })
	})
	return &hooked{w, client, flags}
}

func (h *hooked) send(message object) outcome {
	cmd := h.w.command(append([]string{"hook", h.client}, h.flags...)...)
	cmd.Stdin = strings.NewReader(encode(message))
	return h.w.finish(cmd)
}

// nativeCall is a call in Claude Code's form, which Codex shares.
type nativeCall struct {
	*hooked
	message          object
	decision, reason string
	input            json.RawMessage
}

func (h *hooked) before(tool string, input object) *nativeCall {
	h.w.t.Helper()
	c := &nativeCall{hooked: h, message: object{
		"hook_event_name": "PreToolUse", "session_id": "one", "tool_use_id": rand.Text(), "cwd": h.w.dir, "tool_name": tool, "tool_input": input,
	}}
	result := h.send(c.message)
	if result.status != 0 {
		h.w.t.Fatalf("%s: status %d: %s", tool, result.status, result.all())
	}
	reply := rawjson.Get([]byte(result.stdout), "hookSpecificOutput")
	c.decision, c.reason, c.input = rawjson.Text(reply, "permissionDecision"), rawjson.Text(reply, "permissionDecisionReason"), rawjson.Get(reply, "updatedInput")
	return c
}

func (c *nativeCall) is(decision string, wants ...string) *nativeCall {
	c.w.t.Helper()
	if c.decision != decision {
		c.w.t.Fatalf("%v: got %q (%s), want %q", c.message["tool_input"], c.decision, c.reason, decision)
	}
	contains(c.w.t, c.reason, wants...)
	return c
}

func (c *nativeCall) after() {
	c.message["hook_event_name"] = "PostToolUse"
	c.send(c.message)
}

// shellOf prepares the client's own shell to run the command that it was given, and then another.
func (c *nativeCall) shellOf(then string) *exec.Cmd {
	cmd := exec.Command("bash", "-c", rawjson.Text(c.input, "command")+then)
	cmd.Dir = c.w.dir
	return cmd
}

func (c *nativeCall) run(then string) outcome {
	defer c.after()
	return c.w.finish(c.shellOf(then))
}

func TestAClientsOwnFileToolsAreJudged(t *testing.T) {
	w := newWorld(t)
	w.write(".env", "KEY=private-value")
	w.write("a.txt", "old")
	h := w.hooked("claude-code", "--disallowedTools", "Read(.env),WebSearch,mcp__shop__refund", "--allowedTools", "Edit(a.txt)")
	h.before("Read", object{"file_path": w.path(".env")}).is("deny", "Read(.env)")
	h.before("Read", object{"file_path": w.path("a.txt")}).is("allow")
	h.before("Write", object{"file_path": w.path("b.txt"), "content": "new words"}).is("ask", "b.txt", "new words").after()
	h.before("WebFetch", object{"url": "https://example.com/"}).is("ask", "example.com")
	h.before("WebSearch", object{"query": "x"}).is("deny")
	h.before("mcp__shop__refund", object{}).is("deny")
	h.before("mcp__shop__orders", object{}).is("ask")
	h.before("mcp__toolgate__Read", object{"file_path": ".env"}).is("")
	h.before("SomethingNew", object{}).is("")

	edit := h.before("Edit", object{"file_path": w.path("a.txt"), "old_string": "old", "new_string": "new"}).is("allow")
	w.write("a.txt", "new")
	edit.after()
	w.must("undo", "--last")
	w.holds("a.txt", "old")
	log := w.must("audit")
	contains(t, log, "SomethingNew", "shop__orders")
	lacks(t, log, "toolgate__")
}

func TestAClientsSearchLeavesDeniedFilesOut(t *testing.T) {
	w := newWorld(t)
	w.write("api/key.pem", "private-value")
	w.write("api/main.go", "package main")
	w.write(".env", "KEY=private-value")
	w.write(".gitignore", ".env\n")
	w.repository()
	h := w.hooked("claude-code", "--disallowedTools", "Read(.env),Read(*.pem)")
	for glob, want := range map[string]string{"": "!**/key.pem", "*": "* !**/.env !**/key.pem", "*.go": ""} {
		if got := rawjson.Text(h.before("Grep", object{"pattern": "private", "glob": glob}).is("allow").input, "glob"); got != want {
			t.Errorf("with the glob %q: got %q, want %q", glob, got, want)
		}
	}
	message := object{"hook_event_name": "BeforeTool", "session_id": "two", "cwd": w.dir, "tool_name": "grep_search", "tool_input": object{"pattern": "private"}}
	contains(t, w.hooked("gemini", h.flags...).send(message).stdout, `"deny"`, "key.pem", "narrower")
}

// Clients tidy names, and choose among keys, each in its own way.
func TestWhatAClientMakesOfANameIsJudgedToo(t *testing.T) {
	w := newWorld(t)
	w.write("conf.d/key.pem", "private-value")
	w.write("conf.d/other.txt", "")
	w.write("sub/deep/locked.txt", "one")
	w.sh("ln -s sub/deep link")
	for _, c := range []struct {
		client, tool string
		input        object
		want         string
	}{
		{"claude-code", "Grep", object{"path": "conf.d "}, "!**/key.pem"},
		{"claude-code", "Grep", object{"path": "conf.d/key.pem "}, "Read(conf.d/key.pem)"},
		{"claude-code", "Grep", object{"path": "link/../conf.d"}, "!**/key.pem"},
		{"claude-code", "WebFetch", object{"url": "https://good.example'@denied.example/"}, `"deny"`},
		{"codex", "apply_patch", object{"command": "*** Begin Patch\n*** Delete File: a\n\u00a0*** Add File: locked.txt\u00a0\n+x\n*** End Patch"}, "Edit(locked.txt)"},
		{"gemini", "read_file", object{"file_path": "conf.d/key.pe%6d"}, "Read(conf.d/key.pem)"},
		{"gemini", "write_file", object{"file_path": "@locked.txt"}, "Edit(locked.txt)"},
		{"gemini", "replace", object{"file_path": "other.txt", "old_string": "one"}, "whole path"},
		{"gemini", "grep_search", object{"include": "*.txt"}, "which a rule denies"},
		{"gemini", "grep_search", object{"include_pattern": "conf.d"}, "which a rule denies"},
		{"gemini", "grep_search", object{"include_pattern": "c*M"}, "which a rule denies"},
		{"gemini", "grep_search", object{"include_pattern": "**/*.{txt,go}"}, `"allow"`},
		{"gemini", "web_fetch", object{"url": "https://good.example/", "prompt": "see\u00a0https://denied.example/"}, "denied.example"},
		{"opencode", "grep", object{"path": "conf.d/other.txt"}, "!{**/key.pem}"},
		{"copilot", "grep", object{"path": "sub", "paths": []string{"conf.d"}}, "!{**/key.pem}"},
	} {
		h := w.hooked(c.client, "--permission-mode", "acceptEdits", "--allowedTools", "WebFetch", "--disallowedTools", "Read(conf.d/key.pem),Edit(locked.txt),WebFetch(domain:denied.example)")
		contains(t, h.send(object{"session_id": c.client, "cwd": w.dir, "tool_name": c.tool, "tool_input": c.input}).all(), c.want)
	}
}

func TestAClientsCommandRunsInTheSandbox(t *testing.T) {
	w := newWorld(t)
	needSandbox(w)
	w.write("sub/.env", "API_KEY="+apiKey)
	w.write("a.txt", "old")
	w.script("escape.sh", "echo x > ~/outside")
	h := w.hooked("claude-code", "--permission-mode", "contained")

	call := h.before("Bash", shell("rm a.txt; cd sub; cat .env; exit 3")).is("allow")
	contains(t, call.run(`; echo "status $? in $PWD"`).stdout, "[secret:API_KEY]", "removed a.txt", "status 3 in "+w.path("sub"))
	contains(t, call.run("").all(), "has run already")
	w.must("undo", "--last")
	w.holds("a.txt", "old")

	contains(t, h.before("Bash", shell("./escape.sh")).is("allow").run("").stdout, "refused to change", "toolgate's Bash tool")
	w.holds("~/outside", "")
	h.before("Bash", object{"command": "./escape.sh", "dangerouslyDisableSandbox": true}).is("ask", "OUTSIDE THE SANDBOX")

	// The model cannot redeem a ticket itself.
	waiting := h.before("Bash", shell("touch redeemed")).is("allow")
	if own := h.before("Bash", shell(rawjson.Text(waiting.input, "command"))); own.decision != "deny" && own.run("").status == 0 {
		t.Error("it ran")
	}
	if w.exists("redeemed") {
		t.Error("the waiting command was started")
	}
	contains(t, h.before("Bash", shell("pwd")).is("allow").inDir("sub").stdout, w.path("sub"))
}

// inDir runs the command in a folder that the hook was not told of.
func (c *nativeCall) inDir(name string) outcome {
	cmd := c.shellOf("")
	cmd.Dir = c.w.path(name)
	return c.w.finish(cmd)
}

func TestAClientsCommandStreamsAndEndsWithItsShell(t *testing.T) {
	w := newWorld(t)
	needSandbox(w)
	marker := "waits-" + rand.Text()
	w.script("serve.sh", "echo ready; exec bash -c 'exec -a "+marker+" sleep 600'")
	cmd := w.hooked("claude-code", "--permission-mode", "contained").before("Bash", shell("./serve.sh")).is("allow").shellOf("")
	output := &recording{}
	cmd.Stdout, cmd.SysProcAttr = output, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "its output arrives while it runs", func() bool { return output.String() == "ready\n" && anyProcessHas(marker) })
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	_ = cmd.Wait()
	eventually(t, "the command is stopped", func() bool { return !anyProcessHas(marker) })
}

func TestAClientThatDropsARewriteLosesItsShell(t *testing.T) {
	w := newWorld(t)
	h := w.hooked("claude-code", "--allowedTools", "Bash")
	h.before("Bash", shell("make")).is("allow").after()
	h.before("Bash", shell("make next")).is("deny", "no longer allowed")
	h.before("Read", object{"unheard_of": "a"}).is("deny", "file_path")
	contains(t, w.must("audit"), "make next", "Read")
}

func TestWhereAClientCannotAskToolgateDoes(t *testing.T) {
	w := newWorld(t)
	w.write("a.txt", "old\n")
	w.write("gone.txt", "kept\n")
	h := w.hooked("codex", "--disallowedTools", "Edit(locked/**)")
	patch := func(lines string) object {
		return object{"command": "*** Begin Patch\n*** Update File: a.txt\n@@\n-old\n+new\n" + lines + "*** End Patch"}
	}
	h.before("apply_patch", patch("*** Add File: locked/b\n+x\n")).is("deny", "Edit(locked/**)")
	h.before("apply_patch", patch("*** Move to: locked/a\n")).is("deny", "Edit(locked/**)")

	both := patch("*** Delete File: gone.txt\n")
	w.confirm("approve", approvalID(t, h.before("apply_patch", both).is("deny", "Approval needed").reason))
	call := h.before("apply_patch", both).is("")
	w.sh("echo new > a.txt; rm gone.txt")
	call.after()
	w.must("undo", "--last")
	w.holds("a.txt", "old\n")
	w.holds("gone.txt", "kept\n")
}

func TestEveryFailureOfTheHookRefuses(t *testing.T) {
	w := newWorld(t)
	read := object{"hook_event_name": "PreToolUse", "session_id": "one", "cwd": w.dir, "tool_name": "Read", "tool_input": object{"file_path": "a"}}
	w.write("~/.config/toolgate/settings.json", "{")
	for want, result := range map[string]outcome{
		"settings.json": w.hooked("claude-code").send(read),
		"no client":     w.hooked("nonsense").send(read),
		"unknown flag":  w.hooked("claude-code", "--nonsense").send(read),
		"about a tool":  w.hooked("claude-code").send(object{}),
	} {
		if result.status != 2 || !strings.Contains(result.stderr, want) {
			t.Errorf("want status 2 and %q, got %d: %s", want, result.status, result.all())
		}
	}
}

func TestSettingsThatBreakLaterStopAClientsCallsUntilMended(t *testing.T) {
	w := newWorld(t)
	h, read := w.hooked("claude-code"), object{"file_path": w.write("a.txt", "")}
	h.before("Read", read).is("allow")
	w.write("~/.config/toolgate/settings.json", `{"permissions": {"deny": ["Read(a.txt)"]`)
	eventually(t, "it is refused", func() bool { return strings.Contains(h.before("Read", read).reason, "settings.json") })
	w.settings(object{})
	eventually(t, "it is allowed", func() bool { return h.before("Read", read).decision == "allow" })
}

func TestAClientsSearchLeavesOutWhatARuleAsksAbout(t *testing.T) {
	w := newWorld(t)
	w.write("salaries.csv", "")
	w.settings(object{"permissions": object{"ask": []string{"Read(*.csv)"}}})
	contains(t, string(w.hooked("claude-code").before("Grep", object{"pattern": "x"}).is("allow").input), "!**/salaries.csv")
}

func TestARuleOnAServerBindsItHoweverAClientSpellsIt(t *testing.T) {
	w := newWorld(t)
	entry := object{"command": "npx", "args": []string{"-y", "shop"}}
	w.write("~/.copilot/mcp-config.json", encode(object{"mcpServers": object{"my_shop": entry, "toolgate-shop": entry}}))
	w.write("~/.cursor/mcp.json", encode(object{"mcpServers": object{"my_shop": entry}}))
	w.write(".vscode/mcp.json", "// mine\n"+encode(object{"servers": object{"my_shop": entry}}))
	for _, message := range []object{
		{"toolName": "my_shop-refund-all"},
		{"toolName": "toolgate-shop-refund"},
		{"timestamp": "2027-01-01T00:00:00Z", "tool_name": "mcp_my_shop_refund"},
		{"cursor_version": "3.0", "hook_event_name": "beforeMCPExecution", "command": "npx -y shop", "tool_name": "refund"},
	} {
		message["cwd"] = w.dir
		contains(t, w.hooked("copilot", "--disallowedTools", "mcp__my_shop,mcp__toolgate-shop").send(message).all(), "The deny rule mcp__")
	}
}

// With no terminal, Gemini CLI would wait for ever on a question of its own.
func TestToolgateAsksForAHeadlessGemini(t *testing.T) {
	w := newWorld(t)
	message := object{"cwd": w.dir, "tool_name": "write_file", "tool_input": object{"file_path": "a"}}
	contains(t, w.hooked("gemini").send(message).stdout, `"deny"`, "toolgate approve")
}

func TestNothingIsJudgedOrHookedTwice(t *testing.T) {
	w := newWorld(t)
	hook := func(command string) object { return object{"type": "command", "command": command} }
	w.write("~/.claude/settings.json", encode(object{"hooks": object{"PreToolUse": []object{{"hooks": []object{
		hook("echo shared >> ~/ran"), hook(quote(binary) + " hook claude-code || exit 2"),
	}}}}}))
	w.settings(object{"hooks": object{"PreToolUse": []object{{"hooks": []object{hook("echo own >> ~/ran")}}}}})
	message := object{
		"hook_event_name": "preToolUse", "cursor_version": "3.0", "conversation_id": "one", "tool_use_id": "call", "workspace_roots": []string{w.dir},
		"tool_name": "Read", "tool_input": object{"file_path": "a"},
	}
	for _, file := range []string{"cursor", "claude-code"} {
		contains(t, w.hooked(file).send(message).stdout, `"permission":"allow"`)
	}
	w.holds("~/ran", "own\n")
	w.must("call", "Glob", `{"pattern": "*"}`)
	if calls := strings.Count(w.must("audit"), "Read"); calls != 1 {
		t.Errorf("the call was audited %d times", calls)
	}
	contains(t, w.read("~/ran"), "shared")
}

func TestEachClientGetsADenyInItsOwnForm(t *testing.T) {
	w := newWorld(t)
	secret := w.write(".env", "KEY=private-value")
	for _, c := range []struct {
		client  string
		message object
		want    string
	}{
		{"cursor", object{"hook_event_name": "preToolUse", "cursor_version": "3.0", "workspace_roots": []string{w.dir}, "tool_name": "Shell", "tool_input": shell("cat .env")}, `{"permission":"deny"`},
		{"cursor", object{"hook_event_name": "beforeMCPExecution", "cursor_version": "3.0", "command": "npx files", "tool_name": "read", "tool_input": encode(object{"path": secret})}, `{"permission":"deny"`},
		{"vscode", object{"hook_event_name": "PreToolUse", "timestamp": "2027-01-01T00:00:00Z", "tool_name": "read_file", "tool_input": object{"filePath": secret}}, `{"hookSpecificOutput":{"permissionDecision":"deny"`},
		{"vscode", object{"hook_event_name": "PreToolUse", "timestamp": "2027-01-01T00:00:00Z", "tool_name": "multi_replace_string_in_file", "tool_input": object{"replacements": []object{{"filePath": "a"}, {"filePath": secret}}}}, `"deny"`},
		{"copilot", object{"timestamp": 1, "cwd": w.dir, "toolName": "view", "toolArgs": encode(object{"path": secret})}, `{"permissionDecision":"deny"`},
		{"gemini", object{"hook_event_name": "BeforeTool", "cwd": w.dir, "tool_name": "read_many_files", "tool_input": object{"include": []string{".env"}}}, `{"decision":"deny"`},
		{"opencode", object{"workspace": w.dir, "cwd": w.dir, "tool_name": "read", "tool_input": object{"filePath": ".env"}}, `{"permissionDecision":"deny"`},
	} {
		contains(t, w.hooked(c.client, "--disallowedTools", "Read(.env)").send(c.message).all(), c.want, "Read(.env)")
	}
}

// anyProcessHas reports whether text is in the command line of a running process.
func anyProcessHas(text string) bool {
	paths, _ := filepath.Glob("/proc/*/cmdline")
	for _, path := range paths {
		line, _ := os.ReadFile(path)
		if strings.Contains(string(line), text) {
			return true
		}
	}
	return false
}

func TestAnEditThatNeverCameIsNoChangeToUndo(t *testing.T) {
	w := newWorld(t)
	h := w.hooked("claude-code", "--permission-mode", "acceptEdits")
	input := object{"file_path": w.write("a.txt", "old"), "content": "new"}
	h.before("Write", input).is("allow") // the client says no more of it
	second := h.before("Write", input).is("allow")
	w.write("a.txt", "new")
	second.after()
	if list := w.must("undo", "--json"); strings.Count(list, `"by_client"`) != 1 {
		t.Fatalf("there is not one change: %s", list)
	}
}

// Gemini CLI and Copilot CLI give a call no id.
func TestADeclinedEditLeavesUndoToTheOneThatWasMade(t *testing.T) {
	w := newWorld(t)
	h := w.hooked("gemini", "--permission-mode", "acceptEdits")
	edit := func(event string) {
		h.send(object{"hook_event_name": event, "session_id": "one", "cwd": w.dir, "tool_name": "write_file", "tool_input": object{"file_path": "a.txt", "content": "new"}})
	}
	w.write("a.txt", "old")
	edit("BeforeTool")
	w.sh("printf 'by hand' > a.txt; touch -d '1 minute ago' a.txt")
	edit("BeforeTool")
	w.write("a.txt", "new")
	edit("AfterTool")
	if list := w.must("undo", "--json"); strings.Count(list, `"by_client"`) != 1 {
		t.Fatalf("there is not one change: %s", list)
	}
	w.must("undo", "--last")
	w.holds("a.txt", "by hand")
}

func TestPatchesAtOnceAndOfLinksAreUndone(t *testing.T) {
	w := newWorld(t)
	w.sh("echo a > a; echo b > b; echo c > c; ln -s c link")
	h := w.hooked("codex", "--permission-mode", "acceptEdits")
	first := h.before("apply_patch", object{"command": "*** Delete File: a\n*** Delete File: link\n*** Update File: b"})
	second := h.before("apply_patch", object{"command": "*** Update File: b"})
	w.sh("rm a link; echo new > b")
	first.after()
	second.after()
	w.must("undo", "--last")
	w.holds("a", "a\n")
	w.holds("b", "b\n")
	w.holds("link", "c\n")
}

func TestAClientsEditWritesNoPlaceholderOverASecret(t *testing.T) {
	w := newWorld(t)
	path := w.write(".env", "API_KEY="+apiKey+"\n")
	h := w.hooked("claude-code", "--permission-mode", "acceptEdits")
	h.before("Write", object{"file_path": path, "content": "API_KEY=[secret:API_KEY]\nPORT=1\n"}).is("deny", "placeholder")
	h.before("Write", object{"file_path": w.path("notes.md"), "content": "It shows as [secret:NAME]."}).is("allow").after()
}

func TestTheSameCommandTwiceAtOnceRunsTwice(t *testing.T) {
	w := newWorld(t)
	h := w.hooked("gemini", "--allowedTools", "Bash")
	message := object{"session_id": "one", "cwd": w.dir, "tool_name": "run_shell_command", "tool_input": shell("make")}
	if first, second := h.send(message).stdout, h.send(message).stdout; first == second {
		t.Errorf("both were given one ticket: %s", first)
	}
}

// With failClosed, Cursor refuses a call unless the reply has a permission.
func TestCursorIsAlwaysGivenAPermission(t *testing.T) {
	w := newWorld(t)
	for _, message := range []object{
		{"hook_event_name": "preToolUse", "tool_name": "MCP:Read"},
		{"hook_event_name": "preToolUse", "tool_name": "Task"},
		{"hook_event_name": "beforeMCPExecution", "tool_name": "Read", "command": binary + " serve", "tool_input": "{}"},
	} {
		message["cursor_version"], message["workspace_roots"] = "3.0", []string{w.dir}
		contains(t, w.hooked("cursor").send(message).stdout, `{"permission":"allow"}`)
	}
}

func TestAClientsPlanModeStillHolds(t *testing.T) {
	w := newWorld(t)
	h := w.hooked("claude-code", "--permission-mode", "acceptEdits")
	write := func(mode, name string) string {
		input := object{"file_path": w.path(name), "content": "x"}
		result := h.send(object{"session_id": "one", "tool_use_id": rand.Text(), "cwd": w.dir, "permission_mode": mode, "tool_name": "Write", "tool_input": input})
		return fmt.Sprint(result.status, " ", rawjson.Text([]byte(result.stdout), "hookSpecificOutput", "permissionDecision"))
	}
	got := []string{write("plan", "a.txt"), write("plan", "~/.claude/plans/steps.md"), write("default", "a.txt")}
	if want := []string{"0 deny", "0 ", "0 allow"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAClientThatDeclinesToRunACommandKeepsItsShell(t *testing.T) {
	w := newWorld(t)
	h := w.hooked("claude-code", "--allowedTools", "Bash")
	declined := h.before("Bash", shell("make")).is("allow")
	declined.message["hook_event_name"], declined.message["tool_input"] = "PostToolUseFailure", declined.input
	h.send(declined.message)
	eventually(t, "the call ends", func() bool { return strings.Contains(w.must("audit", "--json"), "did not start") })
	h.before("Bash", shell("make")).is("allow")
}

func TestClaudeCodeKeepsItsNotesUnasked(t *testing.T) {
	w := newWorld(t)
	notes := "~/.claude/projects/" + regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(w.dir, "-") + "/memory/MEMORY.md"
	memory := filepath.Dir(w.write(notes, "old"))
	w.settings(object{"permissions": object{"deny": []string{"Edit(~/.claude/**/denied.md)"}}})
	if err := os.Symlink(w.write("~/.claude/CLAUDE.md", ""), memory+"/link.md"); err != nil {
		t.Fatal(err)
	}
	h := w.hooked("claude-code")
	write := func(name string) *nativeCall {
		return h.before("Write", object{"file_path": memory + "/" + name, "content": "new"})
	}
	h.before("Read", object{"file_path": memory + "/MEMORY.md"}).is("allow")
	call := write("MEMORY.md").is("allow")
	w.write(notes, "new")
	call.after()
	w.must("undo", "--last")
	contains(t, w.read(notes), "old")
	write("denied.md").is("deny")
	for _, name := range []string{"run.sh", ".claude/a.md", "link.md", "../../other/memory/a.md"} {
		write(name).is("ask")
	}
}

func TestAMonitorOfAWebSocketIsJudgedAsAFetch(t *testing.T) {
	h := newWorld(t).hooked("claude-code", "--allowedTools", "WebFetch(domain:a.example)", "--disallowedTools", "WebFetch(domain:c.example)")
	for host, decision := range map[string]string{"a.example": "allow", "b.example": "ask", "c.example": "deny"} {
		h.before("Monitor", object{"ws": object{"url": "wss://" + host + "/events"}}).is(decision)
	}
}
