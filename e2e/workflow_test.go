//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/testenv"
)

// inBothGenerations runs a test for each way in which the protocol asks a client.
func inBothGenerations(t *testing.T, test func(t *testing.T, w *world, version string)) {
	t.Parallel()
	for _, version := range []string{legacy, modern} {
		t.Run(version, func(t *testing.T) { test(t, newWorld(t), version) })
	}
}

func TestOneOfManyProcessesClaimsATask(t *testing.T) {
	w := newWorld(t)
	w.must("call", "TaskCreate", `{"subject":"port it","description":"all of it"}`)
	var wins atomic.Int32
	var racing sync.WaitGroup
	for i := range 6 {
		racing.Go(func() {
			result := w.run("call", "TaskUpdate", fmt.Sprintf(`{"taskId":"1","owner":"agent%d","status":"in_progress"}`, i))
			if result.status == 0 {
				wins.Add(1)
			} else if !strings.Contains(result.all(), "someone else has claimed") {
				t.Errorf("lost for another reason: %s", result.all())
			}
		})
	}
	racing.Wait()
	if wins.Load() != 1 {
		t.Errorf("%d claims won", wins.Load())
	}
	gate := object{"type": "command", "command": `grep -q '"task_subject":"port it"' && echo tests fail >&2 && exit 2`}
	w.settings(object{"hooks": object{"TaskCompleted": []object{{"hooks": []object{gate}}}}})
	c := w.stdio(dial{})
	c.fails("TaskUpdate", object{"taskId": "1", "status": "completed"}, "tests fail")
	c.ok("TaskList", nil, "#1 [in_progress] port it (owner: agent")
}

func TestAskUserQuestion(t *testing.T) {
	options := []object{{"label": "Go", "description": "fast"}, {"label": "Zig", "description": "new"}}
	input := object{"questions": []object{
		{"question": "Which first?", "header": "First", "multiSelect": false, "options": options},
		{"question": "Which at all?", "header": "All", "multiSelect": true, "options": options},
	}}
	inBothGenerations(t, func(_ *testing.T, w *world, version string) {
		person := answering(version, object{"q1_other": "Rust", "q2": []string{"Go", "Zig"}})
		w.stdio(person).ok("AskUserQuestion", input, "Which first?\n  Rust", "Which at all?\n  Go, Zig")
		w.stdio(answering(version, object{})).ok("AskUserQuestion", input, "Ask in your own reply")
		w.stdio(dial{version: version}).ok("AskUserQuestion", input, "Ask in your own reply")
		w.stdio(person, "--permission-mode", "dontAsk").fails("AskUserQuestion", input, "forbid asking")
	})
}

func TestPlanModeRefusesEveryChange(t *testing.T) {
	w := newWorld(t)
	w.write("a.txt", "old\n")
	server := mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
	for name, readOnly := range map[string]bool{"get": true, "set": false} {
		mcp.AddTool(server, &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly}},
			func(context.Context, *mcp.CallToolRequest, object) (*mcp.CallToolResult, any, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil, nil
			})
	}
	notes := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(notes.Close)
	w.servers(object{"notes": object{"type": "http", "url": notes.URL}})

	c := w.stdio(dial{}, "--permission-mode", "bypassPermissions", "--allowedTools", "mcp__notes")
	c.fails("ExitPlanMode", nil, "nothing to leave")
	c.ok("EnterPlanMode", nil)
	c.ok("Bash", object{"command": "cat a.txt | wc -l"})
	c.ok("notes__get", object{})
	c.ok("TodoWrite", object{"todos": []object{}})
	for _, change := range []struct {
		tool  string
		input object
	}{
		{"Write", object{"file_path": "b.txt", "content": "new"}},
		{"Edit", object{"file_path": "a.txt", "old_string": "old", "new_string": "new"}},
		{"Bash", object{"command": "touch b.txt"}},
		{"Bash", object{"command": "echo new >b.txt"}},
		{"Bash", object{"command": "make"}},
		{"Bash", object{"command": `eval "$(cat a.txt)"`}},
		{"REPL", object{"code": `await tools.Bash({command: "rm a.txt"})`}},
		{"EnterWorktree", nil},
		{"notes__set", object{}},
	} {
		c.fails(change.tool, change.input, "Refused (mode plan)")
	}
	if w.read("a.txt") != "old\n" || w.exists("b.txt") {
		t.Fatal("a change got through")
	}

	plan := object{"plan": "1. Touch b.txt"}
	contains(t, w.confirm("approve", "--session", approvalID(t, c.fails("ExitPlanMode", plan))), "1. Touch b.txt")
	c.ok("ExitPlanMode", plan, "now bypassPermissions")
	c.ok("Bash", object{"command": "touch b.txt"})
	c.ok("EnterPlanMode", nil)
	c.fails("ExitPlanMode", plan, "Approval needed")
}

func TestLeavingThePlanModeOfTheSettings(t *testing.T) {
	inBothGenerations(t, func(_ *testing.T, w *world, version string) {
		c := w.stdio(answering(version, object{"decision": "once"}), "--permission-mode", "plan")
		write := object{"file_path": "a.txt", "content": "new"}
		c.fails("Write", write, "Refused (mode plan)")
		c.ok("ExitPlanMode", nil, "now default")
		c.ok("Write", write)
	})
}

// newRepository makes the project a git repository, after a script that adds files.
func newRepository(t *testing.T, script string) *world {
	testenv.Need(t, "git")
	w := newWorld(t)
	w.write("~/.gitconfig", "[user]\nname = t\nemail = t@example.com\n")
	w.inProject("git init -qb main; " + script + "; git add .; git commit -qm first")
	return w
}

// inProject runs a script as the user would, and returns its output.
func (w *world) inProject(script string) string {
	w.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = w.dir, w.command().Env
	result := w.finish(cmd)
	if result.status != 0 {
		w.t.Fatalf("%s: %s", script, result.all())
	}
	return result.stdout
}

func TestEverythingFollowsAWorktree(t *testing.T) {
	w := newRepository(t, "mkdir src .claude; echo old >src/a.txt; echo {} >.claude/settings.json")
	w.settings(object{"permissions": object{"allow": []string{"Edit(/src/**)", "Edit(./src/**)", "Bash"}, "deny": []string{"Read(./src/key)"}}})
	const tree = ".claude/worktrees/fix/"
	c := w.stdio(dial{})
	c.ok("EnterWorktree", object{"name": "fix"}, w.path(tree))
	c.ok("Edit", object{"file_path": "src/a.txt", "old_string": "old", "new_string": "new"})
	if w.read("src/a.txt") != "old\n" || w.read(tree+"src/a.txt") != "new\n" {
		t.Fatal("the edit missed the worktree")
	}
	c.ok("Grep", object{"pattern": "new"}, "a.txt")
	c.ok("Glob", object{"pattern": "src/*"}, "a.txt")
	c.ok("Brief", nil, "Worktree: "+w.path(tree), "Files changed:\n  src/a.txt")
	c.fails("ExitWorktree", object{"action": "remove"}, "M src/a.txt")
	c.ok("Bash", object{"command": "git commit -qam second && git branch --show-current"}, "worktree-fix")
	c.fails("ExitWorktree", object{"action": "remove"}, "1 unmerged commit")

	w.inProject("git merge -q worktree-fix")
	w.write(tree+"src/key", "hush")
	c.fails("Read", object{"file_path": "src/key"}, "Read(./src/key)")
	c.fails("ExitWorktree", object{"action": "remove"}, "src/key")
	c.ok("ExitWorktree", object{"action": "remove", "discard_changes": true}, "Removed")
	c.ok("Bash", object{"command": "cat src/a.txt; git status -s; git branch"}, "new\n* main")
	if got := w.inProject("git worktree list; git branch"); w.exists(tree) || strings.Contains(got, "fix") {
		t.Errorf("left behind: %s", got)
	}
}

func TestAWorktreeRunsNoRepositoryCodeOutsideTheSandbox(t *testing.T) {
	w := newRepository(t, "echo '*.txt filter=mark' >.gitattributes; echo text >a.txt")
	w.run("call", "--allowedTools", "Bash", "Bash", `{"command":"sh -c 'cd; touch probe'"}`)
	if w.exists("~/probe") {
		t.Skip("this machine has no sandbox")
	}
	w.script(".git/hooks/post-checkout", "touch "+quote(w.path("hook-ran")))
	w.inProject(`git config filter.mark.smudge 'touch ~/escaped; echo filtered'; git config core.fsmonitor 'touch "` + w.path("monitor-ran") + `"'`)
	c := w.stdio(dial{})
	c.ok("EnterWorktree", nil)
	c.ok("Read", object{"file_path": "a.txt"}, "filtered")
	c.ok("ExitWorktree", object{"action": "remove", "discard_changes": true})
	for _, mark := range []string{"~/escaped", "hook-ran", "monitor-ran"} {
		if w.exists(mark) {
			t.Errorf("%s exists", mark)
		}
	}
}

func TestBrief(t *testing.T) {
	w := newWorld(t)
	c := w.stdio(dial{}, "--allowedTools", "Bash(sleep *)")
	c.ok("TodoWrite", object{"todos": []object{{"content": "Test it", "status": "in_progress", "activeForm": "Testing"}}})
	c.ok("Bash", object{"command": "sleep 60", "run_in_background": true})
	id := approvalID(t, c.fails("Bash", object{"command": "make"}))
	c.ok("Brief", nil, "Directory: "+w.dir, "Mode: default", "[in_progress] Test it", "sleep 60", id+" Bash")
}

func TestUndo(t *testing.T) {
	w := newWorld(t)
	w.write("a.txt", "one\n")
	c := w.stdio(dial{}, "--permission-mode", "acceptEdits")
	c.ok("Edit", object{"file_path": "a.txt", "old_string": "one", "new_string": "two"})
	c.ok("Write", object{"file_path": "b.txt", "content": "new"})
	c.ok("Edit", object{"file_path": "a.txt", "old_string": "two", "new_string": "three"})
	contains(t, w.must("undo"), "Write created b.txt", "Edit changed a.txt")
	var changes []struct{ ID, Conversation string }
	if err := json.Unmarshal([]byte(w.must("undo", "--json")), &changes); err != nil || len(changes) != 3 {
		t.Fatalf("changes: %v, %v", changes, err)
	}
	contains(t, w.run("undo", changes[2].ID).stderr, "has changed since")
	contains(t, w.run("undo", "nope").stderr, "no change has the id")
	w.must("undo", "--last")
	if w.read("a.txt") != "two\n" {
		t.Fatalf("a.txt holds %q", w.read("a.txt"))
	}
	w.must("undo", "--conversation", changes[0].Conversation)
	if w.read("a.txt") != "one\n" || w.exists("b.txt") {
		t.Fatal("the conversation was not undone")
	}
	contains(t, w.must("undo"), "no change")
}
