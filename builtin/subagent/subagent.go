// Package subagent provides the tools that start other agents and let them talk to each other.
package subagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/builtin/shell"
	"github.com/toolgate/toolgate/builtin/worktree"
	"github.com/toolgate/toolgate/tool"
)

const (
	family = "agents"

	defaultDepth   = 3
	defaultRunning = 20
)

// Runner runs an agent loop.
type Runner interface {
	Run(ctx context.Context, job Job) (Report, error)
}

// Job is one stretch of a sub-agent's work.
type Job struct {
	// Caller is the call that starts or wakes the agent. It may have returned if Background is set.
	Caller     *tool.Call
	Background bool
	// Conversation is new for each job. An agent that is woken keeps its ID, and has no Prompt.
	Conversation *tool.Conversation
	Name, Prompt string
	Type         Type
	Mailbox      *Mailbox
	// Announce tells a background job's caller something before the report.
	Announce func(text string)
}

// Report is what a job achieved, also when it failed.
type Report struct {
	Text   string
	Calls  int
	Tokens int64
}

// Options connect the tools to the rest of toolgate.
type Options struct {
	Runner Runner
	// Types lists the types of agent that an account has.
	Types     func(*tool.Account) []Type
	Shell     *shell.Shell
	Worktrees *worktree.Worktrees
	// Unavailable says why there is no model, if there is none.
	Unavailable string
}

// Agents is the family of tools.
type Agents struct {
	Options
	teams tool.Slot[*team]
}

// New returns the family. It starts nothing.
func New(options Options) *Agents {
	return &Agents{Options: options, teams: tool.Slot[*team]{New: newTeam}}
}

// Tools lists the family's tools.
func (a *Agents) Tools() []*tool.Tool {
	tools := []*tool.Tool{a.agentTool(), a.sendTool(), a.listTool(), a.teamCreateTool(), a.teamDeleteTool()}
	for _, t := range tools {
		t.Family, t.Unavailable = family, a.Unavailable
	}
	return tools
}

type agentInput struct {
	Description string `json:"description" desc:"The task in a few words"`
	Prompt      string `json:"prompt" desc:"All it needs: it does not see this conversation"`
	Type        string `json:"subagent_type,omitempty" desc:"Default general-purpose"`
	Model       string `json:"model,omitempty"`
	Background  bool   `json:"run_in_background,omitempty"`
	Name        string `json:"name,omitempty" desc:"For SendMessage"`
	Isolation   string `json:"isolation,omitempty" enum:"worktree"`
	Team        string `json:"team_name,omitempty"`
}

func (a *Agents) agentTool() *tool.Tool {
	spec := tool.Spec{
		Name: "Agent", Aliases: []string{"Task"}, Rules: tool.AgentRules, NeedsWorkspace: true,
		Description: "Hand a self-contained task to a sub-agent with a fresh context and at most your rights, and get its report. " +
			"Types: general-purpose; Explore and Plan, which only read; ListAgents shows the user's own. " +
			"Start several with run_in_background to have them work at once. isolation gives it a git worktree.",
	}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in agentInput) (*tool.Plan, error) {
		kind, err := findType(a.Types(call.Conversation.Account), cmp.Or(in.Type, generalPurpose))
		if err != nil {
			return nil, err
		}
		if err := checkStart(call, in); err != nil {
			return nil, err
		}
		kind.Model = cmp.Or(in.Model, kind.Model)
		kind.Isolated = kind.Isolated || in.Isolation != ""
		// The process of a single call would end before a background agent does.
		background := (in.Background || kind.Background) && !call.Conversation.Top().OneShot
		return &tool.Plan{
			Effects: kind.effects(),
			// An MCP client can answer an ask by repeating this call. Elsewhere the person is asked on the spot, or not at all.
			Nests: call.Client != nil && !background,
			Run: func(ctx context.Context) (*tool.Result, error) {
				team := a.teams.Of(call.Conversation.Top())
				m, err := team.addMember(call, kind, in.Name, in.Description)
				if err != nil {
					return nil, err
				}
				if background {
					return a.runInBackground(call, m, in.Prompt)
				}
				return a.runInForeground(ctx, call, m, in.Prompt), nil
			},
		}, nil
	})
}

func checkStart(call *tool.Call, in agentInput) error {
	depth := 0
	for c := call.Conversation; c.Parent != nil; c = c.Parent {
		depth++
	}
	switch deepest := limit(call, "CLAUDE_CODE_MAX_SUBAGENT_SPAWN_DEPTH", defaultDepth); {
	case depth >= deepest:
		return fmt.Errorf("agents may be nested %d deep, and this one would be deeper; do the work yourself", deepest)
	case strings.TrimSpace(in.Prompt) == "":
		return errors.New("the prompt is empty")
	case in.Name != "":
		return checkName(in.Name)
	}
	return nil
}

func checkName(name string) error {
	if name == "" || len(name) > 64 || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" {
		return errors.New("a name has 1 to 64 letters, digits, dots, dashes and underscores")
	}
	return nil
}

func limit(call *tool.Call, variable string, fallback int) int {
	if value, err := strconv.Atoi(call.Env.Get(variable)); err == nil && value > 0 {
		return value
	}
	return fallback
}
