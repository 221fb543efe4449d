//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/toolgate/toolgate/agent/model/modeltest"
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
	s.answer(t, "Undid: Edit changed a.txt", "see \x1b[200~one\rtwo\x1b[201~ and\\\rmore\r")
	s.answer(t, "Got the paste.", "/greet Ada\r")
	s.answer(t, "Hello.", "\x1b[A\r")
	s.answer(t, "Hello again.", "/cost\r/help\r/mcp\r/tasks\r/nonsense\r/compact\r/clear\rstart over\r")
	s.answer(t, "Fresh.", "\x04")
	ended := s.wait()
	contains(t, ended.stdout, "Read a.txt (", "\x1b[31m-old", "\x1b[32m+new", `\x1b[2J`, "1. change it", "/greet", "no MCP servers", "no command or skill /nonsense", "Compacted.", "--resume")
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
