//go:build linux

package e2e

import (
	"context"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/testenv"
)

// answerer is a person who answers each of a client's questions alike, and remembers them.
type answerer struct {
	decision string

	mu        sync.Mutex
	questions []string
}

func (p *answerer) dial(version string) dial {
	answer := func(_ context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.questions = append(p.questions, request.Params.Message)
		return &mcp.ElicitResult{Action: "accept", Content: object{"decision": p.decision}}, nil
	}
	return dial{version: version, options: mcp.ClientOptions{ElicitationHandler: answer}}
}

// wasAsked checks the questions since it was last called: one with all of wants, or with no wants none.
func (p *answerer) wasAsked(t *testing.T, wants ...string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	questions := p.questions
	p.questions = nil
	if len(questions) != min(len(wants), 1) {
		t.Fatalf("the person was asked %d questions: %q", len(questions), questions)
	}
	if wants != nil {
		contains(t, questions[0], wants...)
	}
}

// withDeploy puts a program named deploy on PATH, which appends its arguments to the file "deployed".
func (w *world) withDeploy() {
	w.script("~/bin/deploy", `echo "$@" >> deployed`)
	w.env = append(w.env, "PATH="+w.path("~/bin")+":/usr/bin:/bin")
}

func TestADenyHoldsHoweverDeepAProgramStarts(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "make", "python3")
	w.withDeploy()
	w.write("Makefile", "release:\n\t@deploy prod\n")
	w.script("run.sh", "make release")
	c := w.free(dial{}, "--disallowedTools", "Bash(deploy prod*)")
	for _, command := range []string{
		"make release",
		"./run.sh",
		`CMD=$(echo deploy); $CMD prod`,
		`eval "$(echo ZGVwbG95IHByb2Q= | base64 -d)"`,
		`python3 -c 'import subprocess; subprocess.run(["deploy", "prod"], check=True)'`,
		"echo prod | xargs deploy",
	} {
		c.fails("Bash", shell(command), "Bash(deploy prod*)")
	}
	c.ok("Bash", shell(`CMD=$(echo deploy); $CMD staging`))
	w.holds("deployed", "staging\n")
	contains(t, w.must("audit", "--json"), `"during"`, "Start deploy prod")
}

func TestAnAskPausesTheCommand(t *testing.T) {
	for _, version := range []string{legacy, modern} {
		t.Run(version, func(t *testing.T) {
			w := newWorld(t)
			w.withDeploy()
			w.settings(object{"permissions": object{"ask": []string{"Bash(deploy *)"}}})
			w.script("run.sh", "echo start >> log; deploy prod")
			p := &answerer{decision: "once"}
			c := w.free(p.dial(version))

			c.ok("Bash", shell("./run.sh"))
			p.wasAsked(t, "deploy prod", "./run.sh")
			w.holds("log", "start\n")
			c.ok("Bash", shell("deploy staging"))
			p.wasAsked(t, "deploy staging")
			w.holds("deployed", "prod\nstaging\n")
		})
	}
}

func TestWithNobodyToAskAStartIsRefusedWithItsApproval(t *testing.T) {
	w := newWorld(t)
	w.withDeploy()
	w.settings(object{"permissions": object{"ask": []string{"Bash(deploy *)"}}})
	w.script("run.sh", "deploy prod")
	c := w.free(dial{})
	w.confirm("approve", approvalID(t, c.fails("Bash", shell("./run.sh"), "Approval needed")))
	c.ok("Bash", shell("./run.sh"))
	c.fails("Bash", shell("./run.sh"), "Approval needed")
	w.holds("deployed", "prod\n")
}

func TestRulesHoldWithTheSandboxOff(t *testing.T) {
	w := newWorld(t)
	w.withDeploy()
	w.write("a", "0")
	w.script("run.sh", "rm a; deploy prod")
	c := w.free(dial{}, "--no-sandbox", "--disallowedTools", "Bash(deploy *)")
	c.fails("Bash", shell("./run.sh"), "Bash(deploy *)")
	c.ok("Undo", object{})
	w.holds("a", "0")
}

func TestWhatOnlyARunCanTellIsNoReasonToAsk(t *testing.T) {
	w := newWorld(t)
	w.write(".env", "old=secret\n")
	w.write("a.txt", "old\n")
	c := w.free(dial{}, "--disallowedTools", "Read(.env)", "--disallowedTools", "Bash(sudo *)")
	lacks(t, c.call("Bash", shell("grep -rl old . | xargs sed -i s/old/new/")).text, "Approval needed", "secret")
	w.holds("a.txt", "new\n")
	w.holds(".env", "old=secret\n")
	c.ok("Bash", shell(`CMD=$(echo cat); $CMD a.txt`), "new")
}
