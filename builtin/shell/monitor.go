package shell

import (
	"cmp"
	"context"
	"time"

	"github.com/toolgate/toolgate/tool"
)

const (
	monitorKind           = "monitor"
	defaultMonitorTimeout = 5 * time.Minute
	// Lines are returned after a pause of monitorPause, or monitorBatch after the first.
	monitorPause = 750 * time.Millisecond
	monitorBatch = 5 * time.Second
)

// MCP cannot wake a model, so a monitor's events are returned by the calls that wait for them.
const monitorDescription = `Watch for events with a bash command that prints a line for each, such as ` +
	`tail -f app.log | grep --line-buffered ERROR. Returns at the first lines, or after 30 s without any; the command keeps running as a task. ` +
	`TaskOutput then waits for the next lines, and TaskStop ends it. Use it instead of polling with sleep.`

type monitorInput struct {
	Command     string `json:"command"`
	Description string `json:"description,omitempty" desc:"What is being watched"`
	Timeout     int64  `json:"timeout_ms,omitempty" min:"0" max:"1800000" desc:"When the command is killed (default 300000)"`
}

func (s *Shell) monitor() *tool.Tool {
	return tool.New(commandSpec("Monitor", monitorDescription, s.bashShell), func(ctx context.Context, call *tool.Call, in monitorInput) (*tool.Plan, error) {
		input := commandInput{Command: in.Command, Timeout: cmp.Or(in.Timeout, defaultMonitorTimeout.Milliseconds())}
		if call.Conversation.OneShot {
			// No later call could ask for more, so this one stays to the end.
			return s.plan(ctx, call, s.bashShell, input, (*command).runInForeground)
		}
		input.Background = true
		return s.plan(ctx, call, s.bashShell, input, (*command).runAsMonitor)
	})
}

func (c *command) runAsMonitor(ctx context.Context) (*tool.Result, error) {
	task, notes, err := c.startTask(monitorKind)
	if err != nil {
		return nil, err
	}
	if err := task.follow(ctx, defaultOutputWait, c.call.Progress); err != nil {
		task.halt() // the caller has not been told the task's id, and so could not stop it
		return nil, err
	}
	return task.report(notes), nil
}
