//go:build linux

package e2e

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// steps appends to a log: a and c by allowed calls, b and d by calls that ask.
const steps = `globalThis.runs = (globalThis.runs ?? 0) + 1
	const log = (step) => tools.Bash({command: "echo " + step + " >>log"})
	const ask = (step) => tools.Bash({command: "echo " + step + " >>log; chmod u+w log"})
	await log("a"); await ask("b"); await log("c"); await ask("d"); "runs: " + runs`

func stepsWorld(w *world) object {
	w.settings(object{"permissions": object{"allow": []string{"Edit(./log)", "Bash(echo *)"}, "ask": []string{"Bash(chmod *)"}}})
	return object{"code": steps}
}

func wantSteps(t *testing.T, w *world, want string) {
	t.Helper()
	if got := strings.Join(strings.Fields(w.read("log")), ""); got != want {
		t.Fatalf("the steps taken are %q, want %q", got, want)
	}
}

func TestREPLAsksByElicitationAndRunsNothingTwice(t *testing.T) {
	everyTransport(t, func(t *testing.T, w *world, open func(dial, ...string) *client) {
		input := stepsWorld(w)
		var asked atomic.Int32
		c := open(dial{options: mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			asked.Add(1)
			return &mcp.ElicitResult{Action: "accept", Content: object{"decision": "once"}}, nil
		}}})
		c.ok("REPL", input, "runs: 1")
		wantSteps(t, w, "abcd")
		c.ok("REPL", object{"code": `(await Promise.all([ask("e"), ask("f"), ask("g")])).length`}, "3")
		if len(strings.Fields(w.read("log"))) != 7 || asked.Load() != 5 {
			t.Errorf("asked %d times, and the log is %q", asked.Load(), w.read("log"))
		}
	})
}

func TestREPLWaitsForTheTerminalAndRunsNothingTwice(t *testing.T) {
	everyTransport(t, func(t *testing.T, w *world, open func(dial, ...string) *client) {
		approveStepsInTheTerminal(t, w, stepsWorld(w), open(dial{}))
	})
}

func approveStepsInTheTerminal(t *testing.T, w *world, input object, c *client) {
	c.fails("REPL", input, "paused")
	id := approvalID(t, c.fails("REPL", input, "paused"))
	wantSteps(t, w, "a")
	c.ok("REPL", object{"code": `"meanwhile " + runs`}, "meanwhile 1")
	w.confirm("approve", id)
	id = approvalID(t, c.fails("REPL", input, "paused"))
	wantSteps(t, w, "abc")
	w.confirm("approve", id)
	c.ok("REPL", input, "runs: 1")
	wantSteps(t, w, "abcd")

	atOnce := object{"code": `await Promise.all([ask("e"), ask("f")]); "both"`}
	for range 2 {
		w.confirm("approve", approvalID(t, c.fails("REPL", atOnce, "paused")))
	}
	c.ok("REPL", atOnce, "both")
	if len(strings.Fields(w.read("log"))) != 6 {
		t.Errorf("the log is %q", w.read("log"))
	}
}

func TestREPLIsBoundByTheRules(t *testing.T) {
	w := newWorld(t)
	w.write(".env", "hush")
	w.settings(object{"permissions": object{"deny": []string{"Read(./.env)"}}})
	lacks(t, w.stdio(dial{}).fails("REPL", object{"code": `await tools.Read({file_path: ".env"})`}, "Read(./.env)"), "hush")
}

func TestAProjectsSkillWaitsForTrust(t *testing.T) {
	w := newWorld(t)
	w.write(".claude/skills/mark/SKILL.md", "---\nallowed-tools: Bash(touch *)\n---\nMade: !`touch \"$ARGUMENTS\" && ls`\n")
	c := w.stdio(dial{}, "--allowedTools", "Skill")
	use := object{"skill": "mark", "args": "a; touch b"}
	c.ok("Skill", use, "Not run until the user runs `toolgate trust`")
	c.fails("Bash", object{"command": "touch c"}, "Approval needed")

	contains(t, w.confirm("trust"), "Bash(touch *)", "inline command")
	eventually(t, "the skill is trusted", func() bool { return strings.Contains(c.call("Skill", use).text, "Made: a; touch b") })
	if w.exists("b") {
		t.Error("an argument ran as a command")
	}
	c.ok("Bash", object{"command": "touch c"})
	w.stdio(dial{}).fails("Bash", object{"command": "touch d"}, "Approval needed")
}

func TestASkillsCommandLeavesTheDirectoryAlone(t *testing.T) {
	w := newWorld(t)
	w.write("sub/inside", "")
	w.write("~/.claude/commands/look.md", "Found !`cd sub && ls`.")
	c := w.stdio(dial{}, "--allowedTools", "Skill")
	lacks(t, c.ok("Skill", object{"skill": "look"}, "Found inside"), "current directory")
	lacks(t, c.ok("Bash", object{"command": "ls"}, "sub"), "inside")
}

func TestSkillsArePrompts(t *testing.T) {
	inBothGenerations(t, func(t *testing.T, w *world, version string) {
		w.write("~/.claude/commands/deploy.md", "---\ndisable-model-invocation: true\narguments: where why\n---\nTo $where for $why: !`mkdir $where && echo made`")
		w.write(".claude/commands/review.md", "Review $ARGUMENTS")
		w.write(".claude/commands/denied.md", "hush")
		w.write(".claude/commands/private.md", "hush")
		w.write(".claude/skills/background/SKILL.md", "---\nuser-invocable: false\n---\nKnow this.")
		w.settings(object{"permissions": object{"deny": []string{"Read(private.md)", "Skill(denied)"}}})
		c := w.stdio(answering(version, object{"decision": "once"}))

		var names []string
		for prompt, err := range c.Prompts(t.Context(), nil) {
			if err != nil {
				t.Fatal(err)
			}
			names = append(names, prompt.Name)
		}
		if !slices.Equal(names, []string{"deploy", "review"}) {
			t.Errorf("prompts: %v", names)
		}
		get := func(c *client, name string, arguments map[string]string) string {
			result, err := c.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: name, Arguments: arguments})
			if err != nil {
				return err.Error()
			}
			return result.Messages[0].Content.(*mcp.TextContent).Text
		}
		contains(t, get(c, "deploy", map[string]string{"where": "eu", "why": `a "hot" fix`}), `To eu for a "hot" fix: made`)
		contains(t, get(w.stdio(dial{version: version}), "review", map[string]string{"args": "it all"}), "Review it all")
		lacks(t, get(c, "denied", nil)+get(c, "private", nil)+c.ok("Skill", nil, "background")+c.fails("Skill", object{"skill": "private"}), "hush")
		c.fails("Skill", object{"skill": "deploy"}, "only the user")
	})
}

func TestREPLWaitsForTheTerminalAfterADismissedForm(t *testing.T) {
	everyTransport(t, func(t *testing.T, w *world, open func(dial, ...string) *client) {
		approveStepsInTheTerminal(t, w, stepsWorld(w), open(dial{options: mcp.ClientOptions{
			ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "cancel"}, nil
			},
		}}))
	})
}
