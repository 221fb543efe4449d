package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/toolgate/toolgate/tool"
)

const defaultOutputWait = 30 * time.Second

// startTask runs the command until it ends, is stopped, or the conversation ends.
func (c *command) startTask(kind string) (task *Task, notes []string, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	task, err = c.shell.Register(c.call, kind, c.Command, cancel)
	if err != nil {
		cancel()
		return nil, nil, err
	}
	run, notes, err := c.start(ctx, task.out)
	if err != nil {
		task.Finish("Failed to start")
		return nil, nil, err
	}
	go func() {
		end := run.wait(ctx, c.timeout())
		latest, _ := task.out.since(0, maxInline)
		changeNotes := c.watch.finish()
		task.Finish(end.status(), append(run.process.Notes(latest), changeNotes...)...)
	}()
	return task, notes, nil
}

func (c *command) runInBackground(context.Context) (*tool.Result, error) {
	task, notes, err := c.startTask(c.interpreter.name)
	if err != nil {
		return nil, err
	}
	path, _ := task.out.savedAs()
	result := tool.Text(withNotes(fmt.Sprintf("Running in the background with ID: %s\nTaskOutput reads it and TaskStop ends it. Its output goes to %s", task.ID, path), notes))
	result.Response = tool.Respond(func() commandResponse { return commandResponse{TaskID: task.ID} })
	return result, nil
}

type taskOutputInput struct {
	TaskID  string `json:"task_id"`
	Block   *bool  `json:"block,omitempty" desc:"Wait for the task to end, or for a monitor's next lines (default true)"`
	Timeout *int64 `json:"timeout,omitempty" min:"0" max:"600000" desc:"Milliseconds to wait at most (default 30000)"`
}

// taskResponse is the tool_response that hooks receive.
type taskResponse struct {
	Message  string `json:"message"`
	TaskID   string `json:"task_id"`
	TaskType string `json:"task_type"`
	Command  string `json:"command,omitempty"`
}

func (s *Shell) taskOutput() *tool.Tool {
	spec := tool.Spec{
		Name: "TaskOutput", Aliases: []string{"BashOutput", "AgentOutput"}, Family: family, ReadOnly: true, PagesItself: true,
		Description: "Get the status of a background command, monitor or agent, and its output since you last asked. " +
			"Waits for it to end unless block is false; use block false for a server.",
	}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in taskOutputInput) (*tool.Plan, error) {
		return &tool.Plan{Run: func(ctx context.Context) (*tool.Result, error) {
			task, err := s.sessions.Of(call.Conversation).find(in.TaskID)
			if err != nil {
				return nil, err
			}
			timeout := defaultOutputWait
			if in.Timeout != nil {
				timeout = time.Duration(*in.Timeout) * time.Millisecond
			}
			if in.Block == nil || *in.Block {
				if err := task.follow(ctx, timeout, call.Progress); err != nil {
					return nil, err
				}
			}
			return task.report(nil), nil
		}}, nil
	})
}

// follow waits as await does, streaming the output. A cancelled caller will not see a result, so it must take nothing.
func (t *Task) follow(ctx context.Context, timeout time.Duration, progress func(string)) error {
	defer streamProgress(t.out, t.out.taken(), progress)()
	t.await(ctx, timeout)
	return ctx.Err()
}

// report takes the task's new output.
func (t *Task) report(notes []string) *tool.Result {
	// The status is read first: a task seen as finished has written everything.
	job := t.job()
	if !job.Running {
		notes = append(notes, t.notes...)
	} else if t.byLine {
		notes = append(notes, "TaskOutput waits for the next lines, and TaskStop ends it.")
	}
	output := cmp.Or(strings.TrimRight(t.out.take(), "\n"), "(no new output)")
	text := withNotes(fmt.Sprintf("Task %s: %s\n%s", t.ID, job.Status, output), notes)
	result := tool.Text(text)
	result.Response = tool.Respond(func() taskResponse {
		return taskResponse{Message: text, TaskID: t.ID, TaskType: t.kind, Command: t.description}
	})
	return result
}

type taskStopInput struct {
	TaskID  string `json:"task_id,omitempty"`
	ShellID string `json:"shell_id,omitempty" desc:"Older name of task_id"`
}

func (s *Shell) taskStop() *tool.Tool {
	spec := tool.Spec{
		Name: "TaskStop", Aliases: []string{"KillShell", "KillBash"}, Family: family, Idempotent: true, PagesItself: true,
		Description: "End a background command, monitor or agent, with every process it started, and get its remaining output.",
	}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in taskStopInput) (*tool.Plan, error) {
		id := cmp.Or(in.TaskID, in.ShellID)
		if id == "" {
			return nil, errors.New("task_id is required")
		}
		return &tool.Plan{Run: func(context.Context) (*tool.Result, error) {
			task, err := s.sessions.Of(call.Conversation).find(id)
			if err != nil {
				return nil, err
			}
			task.halt()
			return task.report(nil), nil
		}}, nil
	})
}
