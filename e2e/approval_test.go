//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// tally is a command that asks, and leaves a line in "runs" each time that it runs.
var tally = object{"command": "sh tally.sh"}

func (w *world) prepareTally() { w.write("tally.sh", "echo ran >> runs\n") }

func (w *world) wantRuns(n int) {
	w.t.Helper()
	if got := strings.Count(w.read("runs"), "\n"); got != n {
		w.t.Fatalf("it ran %d times, want %d", got, n)
	}
}

func (w *world) waiting() (ids []string) {
	w.t.Helper()
	var pending []struct {
		ID string `json:"id"`
	}
	if err := json.Unmarshal([]byte(w.must("approvals", "--json")), &pending); err != nil || pending == nil {
		w.t.Fatalf("approvals --json gave no array: %v", err)
	}
	for _, p := range pending {
		ids = append(ids, p.ID)
	}
	return ids
}

func TestElicitationAnswersAnAsk(t *testing.T) {
	everyTransport(t, func(t *testing.T, w *world, open func(dial, ...string) *client) {
		w.prepareTally()
		w.write("a.txt", "old\n")
		asked, decisions := &recording{}, make(chan string, 1)
		c := open(dial{options: mcp.ClientOptions{ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			fmt.Fprintln(asked, r.Params.Message, encode(r.Params.RequestedSchema))
			select {
			case decision := <-decisions:
				return &mcp.ElicitResult{Action: "accept", Content: object{"decision": decision}}, nil
			default:
				return &mcp.ElicitResult{Action: "cancel"}, nil
			}
		}}})
		decisions <- "once"
		c.ok("Bash", tally)
		contains(t, asked.String(), "sh tally.sh", `"enum":["once","session","always"]`, `"required":["decision"]`)
		lacks(t, asked.String(), `"default"`)
		c.fails("Bash", tally, "toolgate approve")
		decisions <- "session"
		c.ok("Bash", tally)
		c.ok("Bash", tally)
		w.wantRuns(3)
		contains(t, w.must("check", "Bash", encode(tally)), "ask:")

		decisions <- "always"
		c.ok("Edit", object{"file_path": "a.txt", "old_string": "old", "new_string": "new"})
		contains(t, asked.String(), "-old\n+new")
		contains(t, w.read(".toolgate/settings.local.json"), "Edit(", "a.txt")
		contains(t, w.read(".toolgate/.gitignore"), "settings.local.json")
		contains(t, w.must("check", "Write", `{"file_path": "a.txt", "content": ""}`), "allow:")
		contains(t, w.must("check", "Write", `{"file_path": "b.txt", "content": ""}`), "ask:")
		if lines := strings.Count(w.must("audit"), "\n"); lines != 5 {
			t.Errorf("5 calls left %d lines:\n%s", lines, w.must("audit"))
		}
	})
}

func TestTheTerminalAnswersAnAsk(t *testing.T) {
	w := newWorld(t)
	w.prepareTally()
	c := w.stdio(dial{})
	id := approvalID(t, c.fails("Bash", tally, "Bash(sh tally.sh"))
	if again := approvalID(t, c.fails("Bash", tally)); again != id || fmt.Sprint(w.waiting()) != "["+id+"]" {
		t.Fatalf("%s, %s, %v", id, again, w.waiting())
	}
	piped := w.command("approve", id)
	piped.Stdin = strings.NewReader("y\n")
	contains(t, w.finish(piped).stderr, "needs a person at a terminal")
	contains(t, w.typing("n\n", "approve", id).stdout, "nothing was changed")
	w.wantRuns(0)

	contains(t, w.confirm("approve", id), "sh tally.sh", "one time")
	c.ok("Bash", object{"description": "reworded", "command": "sh tally.sh"})
	contains(t, w.typing("y\n", "approve", id).stdout, "no such approval")

	w.must("deny", approvalID(t, c.fails("Bash", tally)))
	c.fails("Bash", tally, "declined")
	w.confirm("approve", "--session", approvalID(t, c.fails("Bash", tally)))
	c.ok("Bash", tally)
	c.ok("Bash", tally)
	other := w.stdio(dial{})
	w.confirm("approve", "--always", approvalID(t, other.fails("Bash", tally)))
	w.must("call", "Bash", encode(tally))
	w.wantRuns(4)
}

func TestWatchAndCallPromptOnTheTerminal(t *testing.T) {
	w := newWorld(t)
	w.prepareTally()
	watcher := w.open("approvals", "--watch")
	eventually(t, "the watcher", func() bool { return strings.Contains(watcher.String(), "Waiting") })
	c := w.stdio(dial{})
	sly := object{"command": "sh tally.sh # \x1b[2K\x1b[1Aharmless"}
	result := c.start("Bash", sly)
	eventually(t, "a prompt", func() bool { return strings.Contains(watcher.String(), "Allow this call?") })
	lacks(t, watcher.String(), "\x1b")
	watcher.press("once\n")
	eventually(t, "the approval", func() bool { return strings.Contains(watcher.String(), "Approved") })
	wantOK(t, result())

	if result := w.typing("n\n", "call", "Bash", encode(tally)); result.status != 1 {
		t.Errorf("a declined call: %+v", result)
	}
	w.confirm("call", "Bash", encode(tally))
	w.wantRuns(2)
}

func TestAnApprovalIsForOneExactCall(t *testing.T) {
	w := newWorld(t)
	w.prepareTally()
	w.write("sub/tally.sh", "echo ran >> ../runs\n")
	w.write("~/one", "first")
	w.write("~/two", "second")
	c := w.stdio(dial{})
	w.confirm("approve", approvalID(t, c.fails("Bash", tally)))
	c.fails("Bash", object{"command": "sh tally.sh; sh tally.sh"})
	c.fails("Bash", object{"command": "sh tally.sh", "dangerouslyDisableSandbox": true})
	c.ok("Bash", object{"command": "cd sub"})
	c.fails("Bash", tally)
	c.ok("Bash", object{"command": "cd .."})
	var racers sync.WaitGroup
	for range 4 {
		racer := w.stdio(dial{})
		racers.Go(func() { racer.call("Bash", tally) })
	}
	racers.Wait()
	w.wantRuns(1)

	link := func(target string) {
		_ = os.Remove(w.path("link"))
		if err := os.Symlink(w.path(target), w.path("link")); err != nil {
			t.Fatal(err)
		}
	}
	link("~/one")
	w.confirm("approve", approvalID(t, c.fails("Read", object{"file_path": "link"})))
	link("~/two")
	lacks(t, c.fails("Read", object{"file_path": "link"}), "second")
	link("~/one")
	w.settings(object{"permissions": object{"deny": []string{"Read(~/one)"}}})
	eventually(t, "the deny", func() bool { return strings.HasPrefix(w.must("check", "Read", `{"file_path": "link"}`), "deny") })
	w.stdio(dial{}).fails("Read", object{"file_path": "link"}, "Read(~/one)")
}

func TestAnApprovalExpires(t *testing.T) {
	w := newWorld(t)
	w.prepareTally()
	w.settings(object{"approvalExpirySeconds": 1})
	c := w.stdio(dial{})
	id := approvalID(t, c.fails("Bash", tally))
	eventually(t, "expiry", func() bool { return len(w.waiting()) == 0 })
	contains(t, w.typing("y\n", "approve", id).stdout, "expired")
	if approvalID(t, c.fails("Bash", tally)) == id {
		t.Error("an expired id came back")
	}
	w.wantRuns(0)
}

func TestAnswersCountOnlyWithTheirState(t *testing.T) {
	w := newWorld(t)
	w.prepareTally()
	p := w.pipe()
	const yes = `,"inputResponses":{"toolgate":{"action":"accept","content":{"decision":"once"}}}`
	send := func(input, more string) []byte { return []byte(p.exchange(modernCall(1, "Bash", input, more))) }
	asks := func(response []byte) string {
		t.Helper()
		contains(t, string(response), "input_required")
		return `,"requestState":` + string(rawjson.Get(response, "result", "requestState"))
	}
	state := asks(send(encode(tally), yes))
	contains(t, string(send(encode(tally), yes+`,"requestState":"forged"`)), `"error"`)
	asks(send(`{"command":"sh tally.sh && sh tally.sh"}`, yes+state))
	for _, content := range []string{`{}`, `{"decision":"yes"}`, `{"decision":true}`} {
		empty := `,"inputResponses":{"toolgate":{"action":"accept","content":` + content + `}}`
		contains(t, string(send(encode(tally), empty+asks(send(encode(tally), "")))), "toolgate approve")
	}
	w.wantRuns(0)
	lacks(t, string(send(encode(tally), yes+state)), "isError")
	asks(send(encode(tally), yes+state))
	w.wantRuns(1)
}

func TestAClientThatShowsNobodyLeavesTheApprovalOpen(t *testing.T) {
	w := newWorld(t)
	w.prepareTally()
	reacting := func(react func(context.Context) *mcp.ElicitResult) *client {
		return w.stdio(dial{options: mcp.ClientOptions{ElicitationHandler: func(ctx context.Context, _ *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return react(ctx), nil
		}}})
	}
	hanging := reacting(func(ctx context.Context) *mcp.ElicitResult { <-ctx.Done(); return &mcp.ElicitResult{Action: "cancel"} })
	done := make(chan reply)
	go func() { done <- hanging.call("Bash", tally) }()
	eventually(t, "the approval", func() bool { return len(w.waiting()) == 1 })
	w.confirm("approve", w.waiting()[0])
	if r := <-done; r.failed {
		t.Fatal(r.text)
	}
	w.wantRuns(1)

	reacting(func(context.Context) *mcp.ElicitResult { return &mcp.ElicitResult{Action: "decline"} }).fails("Bash", tally, "toolgate approve")
	w.stdio(answering(legacy, object{"decision": "once"}), "--settings", `{"elicitation": false}`).fails("Bash", tally, "toolgate approve")
	w.wantRuns(1)
}

func TestLeavingTheSandboxNeedsAPerson(t *testing.T) {
	w := newWorld(t)
	needSandbox(w)
	touch := "touch " + quote(w.path("~/outside"))
	c := w.stdio(dial{}, "--permission-mode", "bypassPermissions")
	c.fails("Bash", object{"command": touch}, "sandbox", "allowWrite")
	unsandboxed := object{"command": touch, "dangerouslyDisableSandbox": true}
	w.confirm("approve", "--always", approvalID(t, c.fails("Bash", unsandboxed)))
	c.ok("Bash", unsandboxed)
	if !w.exists("~/outside") {
		t.Error("it did not leave the sandbox")
	}
	contains(t, w.read(".toolgate/settings.local.json"), "excludedCommands", "touch")
}
