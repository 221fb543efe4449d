package subagent

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

type sendInput struct {
	To      string `json:"to" desc:"An agent's name, or team-lead"`
	Message string `json:"message"`
	Summary string `json:"summary,omitempty"`
}

func (a *Agents) sendTool() *tool.Tool {
	spec := tool.Spec{
		Name: "SendMessage", Deferred: true,
		Description: "Send a message to another agent of this conversation. One at work reads it before its next step; " +
			"one that has finished goes on in the background, with its context. A message cannot approve a call.",
	}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in sendInput) (*tool.Plan, error) {
		if strings.TrimSpace(in.Message) == "" || len(in.Message) > maxReportBytes {
			return nil, fmt.Errorf("a message has 1 to %d bytes; put more in a file, and name that", maxReportBytes)
		}
		t := a.teams.Of(call.Conversation.Top())
		t.mu.Lock()
		to := t.find(in.To)
		t.mu.Unlock()
		if to == nil {
			return nil, fmt.Errorf("no agent is named %.80q; ListAgents names them", in.To)
		}
		plan := &tool.Plan{Run: func(context.Context) (*tool.Result, error) { return a.send(call, to, in.Message) }}
		if to != t.lead {
			plan.Effects = to.kind.effects()
		}
		return plan, nil
	})
}

func (a *Agents) send(call *tool.Call, to *member, text string) (*tool.Result, error) {
	woken, err := to.team.post(call, to, text)
	if err != nil {
		return nil, err
	}
	result := tool.Textf("Sent to %s.", to.name)
	if woken {
		result, err = a.runInBackground(call, to, "")
		if err != nil {
			return nil, err
		}
	}
	type response struct {
		Success bool   `json:"success"`
		Message string `json:"message"`
	}
	sent := response{true, result.String()}
	result.Response = tool.Respond(func() response { return sent })
	return result, nil
}

// post leaves a message, and reports whether its reader was idle and must now be run.
func (t *team) post(call *tool.Call, to *member, text string) (woken bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	from := t.of(call.Conversation)
	woken = to != t.lead && to.reportsTo == nil
	switch {
	case from == to:
		return false, errors.New("that is your own name")
	case len(to.inbox) >= maxUnread:
		return false, fmt.Errorf("%s has %d unread messages; wait until it has read them", to.name, maxUnread)
	case woken:
		if err := t.markBusy(to, call); err != nil {
			return false, err
		}
	}
	to.inbox = append(to.inbox, envelope(from, text))
	t.wakeWaiters()
	return woken, nil
}

// onTeam builds a tool with no effects that works on the caller's team under its lock.
func onTeam[In any](a *Agents, spec tool.Spec, run func(*team, *tool.Call, In) (string, error)) *tool.Tool {
	spec.Deferred = true
	return tool.New(spec, func(_ context.Context, call *tool.Call, in In) (*tool.Plan, error) {
		return &tool.Plan{Run: func(context.Context) (*tool.Result, error) {
			t := a.teams.Of(call.Conversation.Top())
			t.mu.Lock()
			text, err := run(t, call, in)
			t.mu.Unlock()
			if err != nil {
				return nil, err
			}
			result := tool.Text(text)
			a.deliver(call, result)
			return result, nil
		}}, nil
	})
}

func (a *Agents) listTool() *tool.Tool {
	spec := tool.Spec{Name: "ListAgents", Aliases: []string{"ListPeers"}, ReadOnly: true, Description: "List this conversation's agents and the types that Agent can start, and collect your unread messages."}
	return onTeam(a, spec, func(t *team, call *tool.Call, _ struct{}) (string, error) {
		var text strings.Builder
		if t.name != "" {
			fmt.Fprintf(&text, "Team %s. ", t.name)
		}
		fmt.Fprintf(&text, "You are %s. Agents:\n- %s: talks to the user\n", t.of(call.Conversation).name, leadName)
		for _, m := range t.members {
			state := "idle"
			if m.reportsTo != nil {
				state = "at work"
			}
			fmt.Fprintf(&text, "- %s (%s, %s): %s\n", m.name, m.kind.Name, state, termtext.Line(m.description, 200))
		}
		return text.String() + "\nTypes:\n" + Describe(a.Types(call.Conversation.Account)), nil
	})
}

type teamInput struct {
	Name        string `json:"team_name"`
	Description string `json:"description,omitempty"`
}

func (a *Agents) teamCreateTool() *tool.Tool {
	spec := tool.Spec{Name: "TeamCreate", LeadOnly: true, Description: "Start a team that you lead, for work that several agents share through the task list and messages. A conversation has one at a time."}
	return onTeam(a, spec, func(t *team, _ *tool.Call, in teamInput) (string, error) {
		if t.name != "" {
			return "", fmt.Errorf("this conversation has the team %s; call TeamDelete first", t.name)
		}
		if err := checkName(in.Name); err != nil {
			return "", err
		}
		t.name = in.Name
		return "You lead the team " + t.name + ". Lay out the work with TaskCreate, then start members with Agent, each with a name and run_in_background. " +
			"They claim tasks from the workspace's list.", nil
	})
}

func (a *Agents) teamDeleteTool() *tool.Tool {
	spec := tool.Spec{Name: "TeamDelete", LeadOnly: true, Description: "End your team and forget its members. It fails while any is at work. Tasks and worktrees stay."}
	return onTeam(a, spec, func(t *team, _ *tool.Call, _ struct{}) (string, error) {
		if t.name == "" {
			return "", errors.New("this conversation has no team")
		}
		if running := t.running(); running != nil {
			return "", fmt.Errorf("still at work: %s; wait with TaskOutput, or end them with TaskStop", strings.Join(running, ", "))
		}
		text := "The team " + t.name + " has ended."
		t.name, t.members = "", nil
		return text, nil
	})
}

// Briefing tells a sub-agent its place among the others.
func (b *Mailbox) Briefing() string {
	t := b.owner.team
	t.mu.Lock()
	defer t.mu.Unlock()
	text := "You are the sub-agent " + b.owner.name + ". Your last message is your report, and all that its reader sees of your work."
	if t.name != "" {
		text += " You belong to the team " + t.name + ": find work with TaskList, claim it with TaskUpdate under your name, and reach " + leadName + " or other members with SendMessage."
	}
	return text
}
