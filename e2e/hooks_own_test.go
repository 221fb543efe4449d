//go:build linux

package e2e

import (
	"testing"

	"github.com/toolgate/toolgate/agent/model/modeltest"
)

const hookedSkill = `---
description: Be careful
hooks:
  PreToolUse:
    - matcher: Bash
      hooks:
        - type: command
          command: ./check.sh && true
  PostToolUse:
    - matcher: Bash
      hooks:
        - type: command
          command: echo ran >> ~/once
          once: true
---
Take care.
`

func TestASkillsHooksRunOnceItIsLoadedAndTrusted(t *testing.T) {
	w := newWorld(t)
	w.write(".claude/skills/careful/SKILL.md", hookedSkill)
	w.script("check.sh", "touch ~/checked; if grep -q risky; then echo not that >&2; exit 2; fi")
	open := func(more ...string) *client {
		return w.stdio(dial{}, append([]string{"--allowedTools", "Bash,Skill", "--permission-mode", "acceptEdits"}, more...)...)
	}
	load, risky, harmless := object{"skill": "careful"}, object{"command": "echo risky"}, object{"command": "echo fine"}

	c := open()
	c.ok("Skill", load, "Take care", "toolgate trust")
	c.fails("Bash", harmless, "Approval needed", "toolgate trust")
	if w.exists("~/checked") {
		t.Fatal("a hook ran with no trust")
	}
	contains(t, w.confirm("trust"), "hooks.PreToolUse", "./check.sh && true")

	c = open()
	c.ok("Bash", risky)
	c.fails("Write", object{"file_path": "check.sh", "content": "true"}, "Approval needed")
	c.ok("Skill", load)
	c.fails("Bash", risky, "not that")
	c.ok("Bash", harmless)
	c.ok("Bash", harmless)
	if ran := w.read("~/once"); ran != "ran\n" {
		t.Errorf("the hook that is to run once left %q", ran)
	}

	c = open("--settings", `{"disableAllHooks": true}`)
	c.ok("Skill", load)
	c.ok("Bash", risky)
}

func TestAnAgentsHooksBindItAlone(t *testing.T) {
	w := newWorld(t)
	w.write(".claude/agents/reader.md", `---
name: reader
hooks:
  PreToolUse:
    - matcher: Bash
      hooks: [{type: command, command: "echo no commands >&2; exit 2"}]
  Stop:
    - hooks: [{type: command, command: "cat >> ~/stops"}]
---
Read.
`)
	contains(t, w.confirm("trust"), "reader.md", "hooks.Stop")
	m := w.useModel("anthropic", byPrompt(map[string]modeltest.Script{
		"outer": inOrder(delegates("inner", object{"subagent_type": "reader"}), runsCommand("echo the lead may"), says("done")),
		"inner": inOrder(runsCommand("touch x"), says("inner report")),
	}))
	w.agent("success", "outer", "--allowedTools", "Bash,Agent")
	contains(t, m.of("inner")[1].Last(), "no commands")
	contains(t, m.of("outer")[2].Last(), "the lead may")
	contains(t, w.read("~/stops"), "SubagentStop", "inner report")
	lacks(t, w.read("~/stops"), "done")
}
