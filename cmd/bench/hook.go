package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool/effect"
)

const hookRuns = 60

// hookedClient plays Claude Code with its own tools on, and the hook that init installs.
type hookedClient struct {
	fixture
	// line is the hook's command line, and calls counts those made.
	line  string
	calls int
}

func benchHook(b *suite) error {
	printHeader("Workspace", "Call", "Hook before", "Command, over bare bash", "Hook after", "Added", "Goal")
	small := b.newFixture()
	small.write("README", "text\n")
	small.shell("git init -q")
	start := medianTime(hookRuns, func() {
		check(small.command("sh", "-c", effect.Quote([]string{b.toolgate, "version"})+" || exit 2").Run())
	})
	printRow("", "`toolgate version`, for the cost of starting", ms(start), "", "", "", "")
	b.newHookedClient(small).measure("Small")
	if b.tree != "" {
		large := b.newFixture()
		large.dir = must(filepath.Abs(b.tree))
		b.newHookedClient(large).measure("Large tree")
	}
	fmt.Printf("\nMedians of %d calls in mode `contained`, with a deny rule on `.env`. Each hook is a new process under `sh -c`, where Claude Code would wait for one.\n", hookRuns)
	return nil
}

// newHookedClient writes nothing in the workspace, which may be the tree.
func (b *suite) newHookedClient(s fixture) *hookedClient {
	settings := `{"permissions": {"defaultMode": "contained", "deny": ["Read(**/.env)"]}, "sandbox": {"failIfUnavailable": true}}`
	fixture{dir: s.home}.write(".config/toolgate/settings.json", settings)
	return &hookedClient{fixture: s, line: effect.Quote([]string{b.toolgate, "hook", "claude-code", "-C", s.dir}) + " || exit 2"}
}

func (c *hookedClient) measure(workspace string) {
	file := filepath.Join(c.dir, "README")
	first := timed(func() { c.call("Bash", object{"command": "true"}) })
	for _, row := range []struct {
		tool, goal string
		input      object
	}{
		{"Read", "20 ms", object{"file_path": file}},
		{"Grep", "20 ms", object{"pattern": "text"}},
		{"Edit", "20 ms", object{"file_path": file, "old_string": "a", "new_string": "a"}},
		{"Bash", "25 ms", object{"command": "true"}},
	} {
		var before, command, after, added []time.Duration
		for range hookRuns {
			b, r, a := c.call(row.tool, row.input)
			before, command, after, added = append(before, b), append(command, r), append(after, a), append(added, b+r+a)
		}
		printRow(workspace, row.tool, ms(median(before)), ms(median(command)), ms(median(after)), ms(median(added)), row.goal)
	}
	printRow(workspace, "The first of a conversation, a command", "", "", "", ms(first), "")
	// The conversation's process ends once its folder has gone.
	check(os.RemoveAll(filepath.Join(c.home, ".local", "state", "toolgate", "clients")))
}

// call returns what each of its steps adds to a call with no hook.
func (c *hookedClient) call(tool string, input object) (before, command, after time.Duration) {
	c.calls++
	message := object{"hook_event_name": "PreToolUse", "session_id": "bench", "tool_use_id": fmt.Sprint(c.calls), "cwd": c.dir, "tool_name": tool, "tool_input": input}
	var reply []byte
	before = timed(func() { reply = c.hook(message) })
	if rawjson.Text(reply, "hookSpecificOutput", "permissionDecision") != "allow" {
		panic(fmt.Sprintf("%s was not allowed: %s", tool, reply))
	}
	if tool == "Bash" {
		rewritten := rawjson.Text(reply, "hookSpecificOutput", "updatedInput", "command")
		if rewritten == "" {
			panic("the command was not put in the sandbox")
		}
		command = timed(func() { c.shell(rewritten) }) - timed(func() { c.shell(input["command"].(string)) })
	}
	// Claude Code's hook is awaited after an edit alone.
	if tool == "Edit" {
		message["hook_event_name"] = "PostToolUse"
		after = timed(func() { c.hook(message) })
	}
	return before, command, after
}

func (c *hookedClient) hook(message object) []byte {
	cmd := c.command("sh", "-c", c.line)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(must(json.Marshal(message))), os.Stderr
	return must(cmd.Output())
}
