//go:build linux

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/agent/model/modeltest"
)

func writesFile(name string) step { return uses("Write", object{"file_path": name, "content": "x"}) }

// storeTrigger stores a prompt from a process of its own, and returns its id.
func (w *world) storeTrigger(args ...string) string {
	created := w.must(append([]string{"call", "RemoteTrigger", `{"action":"create","body":{"prompt":"Work."}}`}, args...)...)
	return strings.TrimSuffix(strings.Fields(created)[1], ".")
}

// runTrigger returns the log of a run once it has ended.
func (c *client) runTrigger(id string) (log string) {
	run := strings.TrimSuffix(strings.Fields(c.ok("RemoteTrigger", object{"action": "run", "trigger_id": id}))[1], ";")
	eventually(c.t, "the run ended", func() bool {
		log = c.ok("RemoteTrigger", object{"action": "get_run_log", "session_id": run})
		return !strings.Contains(log, ": running\n")
	})
	return log
}

func TestAStoredPromptHasNoMoreThanItsCreator(t *testing.T) {
	w := newWorld(t)
	w.write("secret", "hush")
	w.useModel("anthropic", byPrompt(map[string]modeltest.Script{
		"Work.": inOrder(writesFile("ok"), writesFile("bad1"), runsCommand("touch bad2"), uses("Grep", object{"pattern": "hus.", "output_mode": "content"}),
			uses("TodoRead", object{}), delegates("help", nil), says("over")),
		"help": inOrder(writesFile("bad3"), says("over")),
	}))
	id := w.storeTrigger("--allowedTools", "Edit(ok)", "--disallowedTools", "Read(secret)", "--tools", "files,search,shell,schedule,agents")
	log := w.stdio(dial{}, "--permission-mode", "bypassPermissions").runTrigger(id)
	if bad, _ := filepath.Glob(w.path("bad*")); bad != nil || !w.exists("ok") {
		t.Errorf("the run wrote %v, or not what it may:\n%s", bad, log)
	}
	contains(t, log, "completed", "TodoRead")
	lacks(t, log, "hush")
}

func TestAStoredPromptFollowsWhoeverLastWroteOrRanIt(t *testing.T) {
	w := newWorld(t)
	w.useModel("anthropic", inOrder(writesFile("ok"), says("over"), writesFile("bad"), says("over")))
	id := w.storeTrigger("--permission-mode", "bypassPermissions")
	wide := w.stdio(dial{}, "--permission-mode", "acceptEdits")
	wide.runTrigger(id)
	w.must("call", "RemoteTrigger", encode(object{"action": "update", "trigger_id": id, "body": object{"prompt": "Other work."}}))
	log := wide.runTrigger(id)
	if !w.exists("ok") || w.exists("bad") {
		t.Errorf("the runs did not keep to their authors' modes:\n%s", log)
	}

	guard := w.write("~/guard.json", encode(object{"hooks": object{"PreToolUse": []object{{"matcher": "Write", "hooks": []object{{"type": "command", "command": "exit 2"}}}}}}))
	contains(t, wide.runTrigger(w.storeTrigger("--settings", guard)), "failed", "not those that the job was stored under")
}

const carefulSkill = "---\nallowed-tools: Bash(touch *)\ndisallowed-tools: Write, Bash(touch never*)\n---\nBe careful."

func TestASkillsRulesLastForItsTurn(t *testing.T) {
	w := newWorld(t)
	w.write("~/.claude/skills/careful/SKILL.md", carefulSkill)
	w.write("~/.claude/skills/broken/SKILL.md", "---\ndisallowed-tools: WebFetch(nonsense)\n---\nx")
	m := w.useModel("anthropic", byPrompt(map[string]modeltest.Script{
		"Be careful": inOrder(runsCommand("touch ok"), runsCommand("touch never1"), writesFile("never2"), delegates("help", nil), uses("Skill", object{"skill": "careful"}), says("done")),
		"help":       inOrder(writesFile("never3"), says("over")),
	}))
	w.agent("success", "/careful", "--allowedTools", "Write")
	if never, _ := filepath.Glob(w.path("never*")); never != nil || !w.exists("ok") {
		t.Errorf("the agent wrote %v, or not what it may", never)
	}
	contains(t, m.Requests()[3].Last(), "Refused", "disallowed-tools of the skill careful")
	contains(t, m.last().Last(), "Approval needed")
	contains(t, w.run("call", "Skill", `{"skill":"broken"}`, "--allowedTools", "Skill").all(), "was not loaded", "WebFetch(nonsense)")
}

func TestOverMCPTheNextPromptEndsASkillsRules(t *testing.T) {
	w := newWorld(t)
	w.write("~/.claude/skills/careful/SKILL.md", carefulSkill)
	w.write("~/.claude/skills/other/SKILL.md", "Other work.")
	c := w.stdio(dial{}, "--allowedTools", "Write,Skill")
	c.ok("Skill", object{"skill": "careful"})
	c.ok("Bash", object{"command": "touch a"})
	c.fails("Write", object{"file_path": "b", "content": "x"}, "Approval needed", "the skill careful")
	if _, err := c.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "other"}); err != nil {
		t.Fatal(err)
	}
	c.fails("Bash", object{"command": "touch c"}, "Approval needed")
	c.ok("Write", object{"file_path": "b", "content": "x"})
}

func TestAForkedSkillRunsInASubAgent(t *testing.T) {
	w := newWorld(t)
	w.write("~/.claude/skills/apart/SKILL.md", "---\ncontext: fork\nallowed-tools: Bash(touch *)\ndisallowed-tools: Write\n---\nTouch $0.")
	use := object{"skill": "apart", "args": "ok"}
	w.stdio(dial{}, "--allowedTools", "Skill").ok("Skill", use, "Touch ok.", "has none to start")

	w.useModel("openai", inOrder(runsCommand("touch ok"), writesFile("never"), says("Touched.")))
	c := w.stdio(dial{}, "--allowedTools", "Skill,Write", "--permission-mode", "dontAsk")
	lacks(t, c.ok("Skill", use, "Touched."), "Touch ok.")
	if !w.exists("ok") || w.exists("never") {
		t.Error("the skill's rules did not bind its agent")
	}
	c.fails("Bash", object{"command": "touch later"}, "Refused")
	c.ok("Write", object{"file_path": "later", "content": "x"})
}
