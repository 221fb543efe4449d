package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/toolgate/toolgate/builtin/ask"
	"github.com/toolgate/toolgate/builtin/brief"
	"github.com/toolgate/toolgate/builtin/plan"
	"github.com/toolgate/toolgate/builtin/repl"
	"github.com/toolgate/toolgate/builtin/task"
	"github.com/toolgate/toolgate/builtin/worktree"
	"github.com/toolgate/toolgate/tool"
)

func (a *app) workflowTools() []*tool.Tool {
	tasks := task.New(a.store)
	return slices.Concat(
		tasks.Tools(),
		plan.Tools(plan.Options{Mode: a.modeOf, MayPrompt: a.mayPrompt}),
		[]*tool.Tool{ask.Tool(a.mayPrompt), brief.Tool(a.briefSources(tasks)), repl.Tool()},
		a.worktrees().Tools(),
	)
}

// worktrees makes and removes worktrees, for the tools and for sub-agents.
func (a *app) worktrees() *worktree.Worktrees {
	return worktree.New(worktree.Options{
		Launcher: a.shell.Launcher,
		BaseRef:  func(account *tool.Account) string { return a.realm(account).config.Load().Worktree.BaseRef },
		Edited:   a.files.Edited,
	})
}

func (a *app) modeOf(c *tool.Conversation) tool.Mode {
	return a.realm(c.Account).rules.Load().Mode(c)
}

func (a *app) mayPrompt(c *tool.Conversation) bool {
	return a.modeOf(c) != tool.ModeDontAsk && !a.realm(c.Account).config.Load().Permissions.DenyInsteadOfPrompting
}

func (a *app) briefSources(tasks *task.Tasks) brief.Sources {
	return brief.Sources{
		Mode:    a.modeOf,
		Changed: a.files.Changed,
		Todos: func(c *tool.Conversation) (lines []string) {
			for _, todo := range tasks.Todos(c) {
				if !todo.Done() {
					lines = append(lines, todo.String())
				}
			}
			return lines
		},
		Jobs: func(c *tool.Conversation) (lines []string) {
			for _, job := range a.shell.Jobs(c) {
				if job.Running {
					lines = append(lines, fmt.Sprintf("%s (%s): %s", job.ID, job.Status, job.Description))
				}
			}
			return lines
		},
		Approvals: func(ctx context.Context, account *tool.Account) (lines []string, err error) {
			waiting, err := a.approvals.Pending(ctx, account.Name)
			for _, pending := range waiting {
				// Its preview is for the person alone: it can show a file that the model may not read.
				if pending.Workspace == account.Workspace {
					lines = append(lines, fmt.Sprintf("%s %s: %s", pending.ID, pending.Tool, pending.Reason))
				}
			}
			return lines, err
		},
	}
}
