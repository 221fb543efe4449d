//go:build unix

package shell

import (
	"context"
	"fmt"
	"testing"

	"github.com/toolgate/toolgate/tool"
)

func TestBackgroundCommand(t *testing.T) {
	bothWays(t, func(_ *testing.T, f *fixture) {
		f.bash("mkdir sub; mkfifo gate")
		f.expect(f.run(commandInput{Command: "read -r <gate; cd sub; seq 100000; exit 2", Background: true}).String(), "ID: bash-1")
		f.expect(f.Run("TaskOutput", `{"task_id":"bash-1","block":false}`).String(), "Running", "(no new output)")
		f.bash("echo >gate")
		f.expect(f.Run("TaskOutput", `{"task_id":"bash-1"}`).String(), "Exit code 2\n1\n2\n", "bytes cut", "100000")
		f.expect(f.Run("TaskOutput", `{"task_id":"bash-1"}`).String(), "Exit code 2\n(no new output)")
		f.equal(f.bash("pwd"), f.Dir)
		f.expect(f.Run("TaskStop", `{"task_id":"bash-9"}`).String(), "no task has the id", "bash-1")
	})
}

func TestEndlessBackgroundOutputIsBounded(t *testing.T) {
	f := newFixture(t, Options{})
	f.bash("mkfifo gate")
	f.run(commandInput{Command: "yes | head -c 80000000; echo >gate; yes", Background: true})
	f.bash("read -r <gate")
	f.expect(f.Run("TaskStop", `{"shell_id":"bash-1"}`).String(), "Stopped", "the first 64 MiB")
	if out := f.shell.sessions.Of(f.Template.Conversation).tasks[0].out; out.saved != maxSaved || len(out.tail) > 3*defaultInline {
		t.Errorf("%d bytes on disk, %d in memory", out.saved, len(out.tail))
	}
}

func TestMonitorReturnsEachEvent(t *testing.T) {
	f := newFixture(t, Options{})
	allDead := f.lifeline()
	f.bash("mkfifo gate")
	f.expect(f.Run("Monitor", `{"command":"exec 5>lifeline; echo first; read -r <gate; echo second; sleep 600"}`).String(), "monitor-1: Running", "\nfirst\n")
	f.bash("echo >gate")
	f.expect(f.Run("TaskOutput", `{"task_id":"monitor-1"}`).String(), "s\nsecond\n")
	f.expect(f.Run("TaskStop", `{"task_id":"monitor-1"}`).String(), "Stopped")
	allDead()
	f.expect(f.Run("Monitor", `{"command":"sleep 600","timeout_ms":10}`).String(), "Timed out")
}

func TestMonitorAndSleepCanBeCancelled(t *testing.T) {
	f := newFixture(t, Options{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	f.expect(f.Call(ctx, tool.Call{Tool: "Sleep", Input: []byte(`{"duration_ms":600000}`)}).String(), "woken")
	f.expect(f.Call(ctx, tool.Call{Tool: "Monitor", Input: []byte(`{"command":"sleep 600"}`)}).String(), "canceled")
	f.equal(f.shell.Jobs(f.Template.Conversation)[0].Status, "Stopped")
	f.equal(f.Run("Sleep", `{"duration_ms":1}`).String(), "Slept for 1ms.")
}

func TestAnotherFamilysTask(t *testing.T) {
	f := newFixture(t, Options{})
	var task *Task
	task, err := f.shell.Register(&f.Template, "agent", "review", func() { task.Finish("Stopped early") })
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintln(task, "half done")
	if jobs := f.shell.Jobs(f.Template.Conversation); len(jobs) != 1 || !jobs[0].Running || jobs[0].Description != "review" {
		t.Errorf("got %+v", jobs)
	}
	f.equal(f.Run("TaskStop", `{"task_id":"agent-1"}`).String(), "Task agent-1: Stopped early\nhalf done")
}
