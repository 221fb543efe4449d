// Package brief provides Brief, which sums up a conversation's state for a model that has lost sight of it.
package brief

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

const (
	maxItems = 15
	maxWidth = 160
)

// Sources tell of the state that others keep. A list has one line for each item.
type Sources struct {
	Mode func(*tool.Conversation) tool.Mode
	// Changed lists the paths that the file tools changed.
	Changed     func(*tool.Conversation) []string
	Todos, Jobs func(*tool.Conversation) []string
	Approvals   func(context.Context, *tool.Account) ([]string, error)
}

// Tool returns Brief.
func Tool(sources Sources) *tool.Tool {
	spec := tool.Spec{
		Name: "Brief", Family: "session", ReadOnly: true, Idempotent: true, Deferred: true,
		Description: "Sum up this conversation's state: directory, mode, open todos, files changed by the file tools, background jobs, " +
			"granted rules and waiting approvals. Use it when you resume work or have lost earlier context.",
	}
	return tool.New(spec, func(_ context.Context, call *tool.Call, _ struct{}) (*tool.Plan, error) {
		return &tool.Plan{Run: func(ctx context.Context) (*tool.Result, error) {
			return tool.Text(sources.describe(ctx, call.Conversation)), nil
		}}, nil
	})
}

func (s Sources) describe(ctx context.Context, c *tool.Conversation) string {
	dir := c.Dir()
	lines := []string{"Directory: " + dir, "Mode: " + string(s.Mode(c))}
	switch root := c.Root(); {
	case root == "":
		lines[0] = "Directory: none, since there is no workspace"
	case root != c.Account.Workspace:
		lines = append(lines, fmt.Sprintf("Worktree: %s, of %s", root, c.Account.Workspace))
	}
	changed := s.Changed(c)
	for i, path := range changed {
		if fspath.Within(dir, path) {
			changed[i], _ = filepath.Rel(dir, path)
		}
	}
	approvals, err := s.Approvals(ctx, c.Account)
	if err != nil {
		approvals = []string{"unknown: " + err.Error()}
	}
	for _, section := range []struct {
		title, rest string
		items       []string
	}{
		{"Open todos", "TodoRead", s.Todos(c)},
		{"Files changed", "`toolgate undo`", changed},
		{"Jobs", "", s.Jobs(c)},
		{"Allowed for this conversation", "", c.Grants()},
		{"Waiting for approval", "`toolgate approvals`", approvals},
	} {
		if len(section.items) == 0 {
			continue
		}
		lines = append(lines, section.title+":")
		for i, item := range section.items {
			if i == maxItems && section.rest != "" {
				lines = append(lines, fmt.Sprintf("  and %d more; %s lists them all", len(section.items)-i, section.rest))
				break
			}
			lines = append(lines, "  "+termtext.Line(item, maxWidth))
		}
	}
	return strings.Join(lines, "\n")
}
