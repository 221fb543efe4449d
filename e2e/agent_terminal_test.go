//go:build linux

package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/agent/model/modeltest"
	"github.com/toolgate/toolgate/internal/testenv"
)

// answer waits until the screen shows text, and types keys.
func (s *screen) answer(t *testing.T, text, keys string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("the screen:\n%s", s)
		}
	}()
	eventually(t, "the screen shows "+text, func() bool { return strings.Contains(s.String(), text) })
	s.press(keys)
}

func TestAgentInATerminal(t *testing.T) {
	w := newWorld(t)
	w.write("a.txt", "old \x1b]0;title\a\n")
	w.write("~/.claude/skills/greet/SKILL.md", "---\ndescription: Greets\narguments: [who]\n---\nSay hello to $who.")
	m := w.useModel("anthropic", inOrder(
		readsFile("a.txt"), uses("Edit", object{"file_path": "a.txt", "old_string": "old", "new_string": "new"}), says("Edited it.\x1b[2J"),
		says("Got the paste."), says("Hello."), says("Hello again."), says("NOTES"), says("Fresh."),
	))
	s := w.open("agent")
	s.answer(t, "> ", "change it\r")
	s.answer(t, "Allow this call?", "session\r")
	s.answer(t, "Edited it.", "/permissions\r")
	s.answer(t, "(this session)", "/undo\r")
	s.answer(t, ": Edit changed a.txt", "see \x1b[200~one\rtwo\x1b[201~ and\\\rmore\r")
	s.answer(t, "Got the paste.", "/greet Ada\r")
	s.answer(t, "Hello.", "\x1b[A\r")
	s.answer(t, "Hello again.", "/cost\r/help\r/mcp\r/tasks\r/nonsense\r/compact\r/clear\rstart over\r")
	s.answer(t, "Fresh.", "\x04")
	ended := s.wait()
	contains(t, ended.stdout, "a.txt\x1b[2m (", "\x1b[31m-old", "\x1b[32m+new", `\x1b[2J`, "1. change it", "/greet", "no MCP servers", "no command or skill /nonsense", "Compacted.", "--resume")
	lacks(t, ended.stdout, "\x1b[2J", "\x1b]0;", "\a")
	requests := m.Requests()
	contains(t, requests[3].Last(), "took back", "see one\ntwo and\nmore")
	contains(t, requests[5].Last(), "Say hello to Ada.")
	if ended.status != 0 || !strings.HasPrefix(w.read("a.txt"), "old") || len(m.last().Messages) != 1 {
		t.Errorf("status %d, a.txt holds %q, and the last request has %d messages", ended.status, w.read("a.txt"), len(m.last().Messages))
	}
}

func TestEscapeInterruptsAndTypingAheadApprovesNothing(t *testing.T) {
	w := newWorld(t)
	typed := make(chan struct{})
	lead := inOrder(runsCommand("echo $((6*7))ticks; sleep 60"), runsCommand("tar cf x ."), says("Understood."))
	m := w.useModel("openai", func(r *heard) step {
		if r.Last() == "second" || strings.HasSuffix(r.Last(), "\nsecond") {
			<-typed
		}
		return lead(r)
	})
	s := w.open("agent", "first", "--allowedTools", "Bash(echo *),Bash(sleep *)")
	s.answer(t, "42ticks", "\x1b")
	s.answer(t, "Interrupted.", "second\ry")
	eventually(t, "the second request", func() bool { return len(m.Requests()) == 2 })
	close(typed)
	s.answer(t, "Allow this call?", "no, use zip\r")
	s.answer(t, "Understood.", "")
	contains(t, m.last().Last(), "the user declined", "They said: use zip")
}

func TestClearKeepsTheModeAndABusyModelIsNamed(t *testing.T) {
	w := newWorld(t)
	busy := step{Status: http.StatusTooManyRequests, RetryAfter: "0", Text: "slow down"}
	m := w.useModel("anthropic", inOrder(busy, says("First."), writesFile("x"), says("Second.")))
	s := w.open("agent", "first", "--permission-mode", "acceptEdits")
	s.answer(t, "(status 429)", "")
	s.answer(t, "First.", "/permissions plan\r/clear\rsecond\r")
	s.answer(t, "Second.", "")
	contains(t, m.last().Last(), "plan")
	if w.exists("x") {
		t.Error("/clear left plan mode")
	}
}

func TestTheNextMessageEndsASkillsRules(t *testing.T) {
	w := newWorld(t)
	w.write("~/.claude/skills/careful/SKILL.md", carefulSkill)
	m := w.useModel("openai", inOrder(runsCommand("touch a"), says("First."), writesFile("b"), runsCommand("touch c"), says("Second.")))
	s := w.open("agent", "/careful", "--allowedTools", "Write", "--permission-mode", "dontAsk")
	s.answer(t, "First.", "go on\r")
	s.answer(t, "Second.", "")
	if !w.exists("a") || !w.exists("b") || w.exists("c") {
		t.Errorf("the model was told %s", encode(m.last().Messages))
	}
}

func TestABackgroundAgentReachesThePerson(t *testing.T) {
	w := newWorld(t)
	idle := make(chan struct{})
	inner := inOrder(uses("Write", object{"file_path": "x", "content": "x"}), says("Written."))
	m := w.useModel("anthropic", byPrompt(map[string]modeltest.Script{
		"outer": inOrder(delegates("inner", object{"run_in_background": true}), says("Started."), says("It has reported.")),
		"inner": func(r *heard) step { <-idle; return inner(r) },
	}))
	s := w.open("agent", "outer")
	s.answer(t, "Started.", "")
	close(idle)
	s.answer(t, "Allow this call?", "1\r")
	s.answer(t, "It has reported.", "")
	contains(t, m.last().Last(), "Written.")
	if !w.exists("x") {
		t.Error("the approved call did not run")
	}
}

func TestAQuestionWaitsWhileAMessageIsBeingTyped(t *testing.T) {
	w := newWorld(t)
	typing := make(chan struct{})
	lead := inOrder(writesFile("x"), says("Declined."), says("Heard."))
	m := w.useModel("openai", func(r *heard) step { <-typing; return lead(r) })
	s := w.open("agent", "go")
	s.answer(t, "Thinking", "run the test")
	s.answer(t, "run the test", "")
	close(typing)
	s.answer(t, "Running Write", "s\r") // at the question, this would mean "session"
	s.answer(t, "Allow this call?", "n\r")
	s.answer(t, "Heard.", "")
	if w.exists("x") || m.last().Last() != "run the tests" {
		t.Errorf("x exists: %v, and the model heard %q", w.exists("x"), m.last().Last())
	}
}

func TestTypedCommandsAndMentionedFilesKeepToTheRules(t *testing.T) {
	w := newWorld(t)
	w.write("src/my notes.txt", "the notes")
	w.write("key.pem", "the key")
	m := w.useModel("openai", inOrder(says("Seen.")))
	s := w.open("agent", "--disallowedTools", "Read(key.pem),Bash(mkdir *)")
	s.answer(t, "> ", "!touch made; echo $((6*7))ticks\r!mkdir never\rsee @s\tM\tand @key.pem, @nobody\r")
	s.answer(t, "Seen.", "")
	contains(t, m.last().Last(), "42ticks", `see @src/my\ notes.txt and`, "the notes")
	lacks(t, m.last().Last(), "the key", "never")
	lacks(t, s.String(), "Allow this call?")
	if !w.exists("made") || w.exists("never") || len(m.Requests()) != 1 {
		t.Errorf("the screen:\n%s", s)
	}
}

func TestSwitchingTheModelAndContinuing(t *testing.T) {
	w := newWorld(t)
	w.settings(object{"models": object{"openai/second": object{"api": "responses"}}})
	m := w.useModel("anthropic", inOrder(step{Thinking: "PONDERED", Text: "One."}, says("Two."), says("Three."), says("Four.")))
	s := w.open("agent", "first")
	s.answer(t, "One.", "/mod\to\t\rsecond\r/clear\r!true\rthe last prompt\r\x04")
	if ended := s.wait(); ended.status != 0 {
		t.Fatal(ended.stdout)
	}
	requests := m.Requests()
	if requests[1].Model != "second" || requests[1].Turn() != 1 || requests[2].Model != "second" {
		t.Errorf("after /model came %s\nand after /clear %s", requests[1].Body, requests[2].Body)
	}
	lacks(t, string(requests[1].Body), "PONDERED")

	s = w.open("agent", "--continue")
	s.answer(t, "Three.", "")
	contains(t, s.String(), "the last prompt")
	lacks(t, s.String(), "The user ran")
	s.press("\x1b[A\r")
	s.answer(t, "Four.", "")
	contains(t, m.last().Last(), "the last prompt")
}

func TestDecliningARemoteCallWithAReason(t *testing.T) {
	gateway := newWorld(t).listen()
	w := &world{t: t, program: binary, home: t.TempDir(), dir: t.TempDir(), env: []string{"TOOLGATE_TOKEN=" + token}}
	m := w.useModel("openai", inOrder(writesFile("x"), says("Understood.")))
	s := w.open("agent", "go", "--remote", gateway.url)
	s.answer(t, "Allow this call?", "no, call it y\r")
	s.answer(t, "Understood.", "")
	contains(t, m.last().Last(), "call it y")
}

// A real terminal shows what the escape sequences come to: each line once, and nothing left of the footer.
func TestTheScreenInTmux(t *testing.T) {
	testenv.Need(t, "tmux")
	w := newWorld(t)
	w.settings(object{"models": object{"openai/scripted": object{"contextTokens": 100_000, "price": object{"input": 10, "output": 0}}}})
	queued := make(chan struct{})
	counted := func(reply step) step {
		reply.InputTokens = 25_000
		return reply
	}
	lead := inOrder(
		counted(uses("TodoWrite", object{"todos": []object{{"content": "Look", "status": "in_progress", "activeForm": "Looking"}}})),
		counted(says("# Found\n- **one** that is long enough to be wrapped at the edge\n- `two`")), counted(says("Done.")))
	w.useModel("openai", func(r *heard) step { <-queued; return lead(r) })
	socket := filepath.Join(w.home, "s")
	tmux := func(args ...string) string {
		cmd := w.command()
		client := exec.Command("tmux", slices.Concat([]string{"-u", "-f", os.DevNull, "-S", socket}, args)...)
		client.Dir, client.Env = cmd.Dir, cmd.Env
		out, _ := client.CombinedOutput() // a failure shows in place of the screen
		return string(out)
	}
	shows := func(want string) {
		t.Helper()
		var shown string
		defer func() {
			if t.Failed() {
				t.Logf("the screen:\n%s", shown)
			}
		}()
		eventually(t, "the screen shows "+want, func() bool {
			shown = tmux("capture-pane", "-p", "-S", "-")
			return strings.Contains(shown, want)
		})
	}
	tmux("new-session", "-d", "-x", "50", "-y", "8", w.program, "agent")
	t.Cleanup(func() { tmux("kill-server") })
	shows("context")
	tmux("send-keys", "look", "Enter", "next", "Enter", "half")
	shows("Escape interrupts)\n  queued: next\n> half\n  default")
	close(queued)
	shows(`leaves.

> look

● TodoWrite
  │ ▶ Look

Found

• one that is long enough to be wrapped at the
  edge
• two

> next

Done.

> half
  default · context 25% · $0.75 · openai/scripted
`)
}

func TestDiffCoversEditsAndCommands(t *testing.T) {
	w := newWorld(t)
	w.write("a.txt", "first\n")
	w.useModel("openai", inOrder(uses("Write", object{"file_path": "b.txt", "content": "written\n"}), runsCommand("sed -i s/first/second/ a.txt"), says("Changed.")))
	s := w.open("agent", "/diff", "--allowedTools", "Write,Bash(sed *)")
	s.answer(t, "no recorded change", "go\r")
	s.answer(t, "Changed.", "!echo typed > c.txt\r/undo\r/diff\r\x04")
	_, diff, _ := strings.Cut(s.wait().stdout, "--- a/a.txt")
	contains(t, diff, "\x1b[31m-first", "\x1b[32m+second", "+++ b/b.txt", "\x1b[32m+written")
	lacks(t, diff, "+typed")
	if w.exists("c.txt") || !w.exists("b.txt") {
		t.Errorf("/undo did not take back just the typed command:\n%s", s)
	}
}
