package app

import (
	"context"
	"fmt"

	"github.com/toolgate/toolgate/builtin/brief"
	"github.com/toolgate/toolgate/tool"
)

func (a *App) modeOf(c *tool.Conversation) tool.Mode {
	return a.userOf(c.Account).rules.Load().Mode(c)
}

func (a *App) mayPrompt(c *tool.Conversation) bool {
	return a.modeOf(c) != tool.ModeDontAsk && !a.configOf(c.Account).Permissions.DenyInsteadOfPrompting
}

func (a *App) briefSources(b *builtins) brief.Sources {
	return brief.Sources{
		Mode:    a.modeOf,
		Changed: b.files.Changed,
		Todos: func(c *tool.Conversation) (lines []string) {
			for _, todo := range b.tasks.Todos(c) {
				if !todo.Done() {
					lines = append(lines, todo.String())
				}
			}
			return lines
		},
		Jobs: func(c *tool.Conversation) (lines []string) {
			for _, job := range b.shell.Jobs(c) {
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
