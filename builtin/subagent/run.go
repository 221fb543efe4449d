package subagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/toolgate/toolgate/builtin/worktree"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

// maxReportBytes bounds the report in a message. TaskOutput has all of it.
const maxReportBytes = 32_000

// agentResponse is the tool_response that hooks receive.
type agentResponse struct {
	Status     string     `json:"status"`
	AgentID    string     `json:"agentId"`
	Prompt     string     `json:"prompt"`
	Content    []textPart `json:"content,omitempty"`
	Calls      int        `json:"totalToolUseCount"`
	DurationMS int64      `json:"totalDurationMs"`
	Tokens     int64      `json:"totalTokens"`
	Worktree   string     `json:"worktreePath,omitempty"`
}

type textPart struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// runInForeground runs an agent while its caller waits.
func (a *Agents) runInForeground(ctx context.Context, call *tool.Call, m *member, prompt string) *tool.Result {
	started := time.Now()
	report, err := a.work(ctx, m, Job{Caller: call, Prompt: prompt})
	response := agentResponse{
		Status: "completed", AgentID: m.id, Prompt: prompt, Content: []textPart{{"text", report.Text}},
		Calls: report.Calls, DurationMS: time.Since(started).Milliseconds(), Tokens: report.Tokens,
	}
	if m.tree != nil {
		response.Worktree = m.tree.Path
	}
	m.team.markIdle(m, "")
	result := tool.Textf("%s\n\n[That was the agent %s. SendMessage continues it.]", report.Text, m.name)
	result.IsError, result.Response = err != nil, tool.Respond(func() agentResponse { return response })
	a.deliver(call, result)
	return result
}

// runInBackground runs an agent as a background task of the caller, who gets its report as a message.
func (a *Agents) runInBackground(call *tool.Call, m *member, prompt string) (*tool.Result, error) {
	ctx, stop := context.WithCancel(context.Background())
	task, err := a.Shell.Register(call, "agent", m.name+": "+m.description, stop)
	if err != nil {
		stop()
		m.team.markIdle(m, "")
		return nil, err
	}
	go func() {
		defer stop()
		announce := func(text string) {
			_, _ = io.WriteString(task, text+"\n\n")
			m.team.tellLead(m, text)
		}
		report, err := a.work(ctx, m, Job{Caller: call, Prompt: prompt, Background: true, Announce: announce})
		status := "Completed"
		if ctx.Err() != nil {
			status = "Stopped"
		} else if err != nil {
			status = "Failed"
		}
		_, _ = io.WriteString(task, report.Text+"\n")
		text, cut := termtext.Clip(report.Text, maxReportBytes)
		if cut {
			text += "\n[TaskOutput " + task.ID + " has the rest.]"
		}
		m.team.markIdle(m, status+". Its report:\n"+text)
		task.Finish(status)
	}()
	result := tool.Textf("Agent %s is at work as the task %s. Its report will come as a message; TaskOutput waits for it, and TaskStop ends it.", m.name, task.ID)
	result.Response = tool.Respond(func() agentResponse { return agentResponse{Status: "async_launched", AgentID: m.id, Prompt: prompt} })
	return result, nil
}

// work runs one job. The report's text includes any failure.
func (a *Agents) work(ctx context.Context, m *member, job Job) (report Report, err error) {
	call := job.Caller
	if m.kind.Isolated && m.tree == nil {
		m.tree, err = a.Worktrees.Create(ctx, call, "")
		if err != nil {
			return Report{Text: "The agent did not start: " + err.Error()}, err
		}
	}
	conversation := tool.NewConversation(m.parent.Account)
	conversation.ID, conversation.Parent, conversation.Client = m.id, m.parent, m.kind.Name
	conversation.SetMode(m.kind.Mode)
	if m.tree != nil {
		conversation.SetRoot(m.tree.Root)
	} else {
		conversation.SetRoot(m.parent.Root())
		conversation.SetDir(m.parent.Dir())
	}
	job.Conversation, job.Name, job.Type, job.Mailbox = conversation, m.name, m.kind, &Mailbox{m}
	report, err = a.Runner.Run(ctx, job)
	conversation.End()
	if err != nil {
		report.Text += fmt.Sprintf("\nThe agent did not finish: %v", err)
	}
	report.Text = cmp.Or(report.Text, "The agent finished and said nothing.")
	if m.tree != nil {
		report.Text += a.removeWorktree(context.WithoutCancel(ctx), call, m)
	}
	return report, err
}

// removeWorktree removes an agent's worktree if it holds no work, and otherwise says where that is.
func (a *Agents) removeWorktree(ctx context.Context, call *tool.Call, m *member) string {
	_, err := a.Worktrees.Remove(ctx, call, m.tree, false)
	switch {
	case err == nil:
		m.tree = nil
		return ""
	case errors.Is(err, worktree.ErrHoldsWork):
		return fmt.Sprintf("\n\nIts work is in the worktree %s, on the branch %s.", m.tree.Path, m.tree.Branch)
	}
	return fmt.Sprintf("\n\nThe worktree %s remains: %v", m.tree.Path, err)
}

// deliver adds the caller's messages to a result. An MCP client has no other way to get them.
func (a *Agents) deliver(call *tool.Call, result *tool.Result) {
	for _, message := range a.Mailbox(call.Conversation).Take() {
		result.Add(message)
	}
}
