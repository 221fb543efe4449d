package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/agent/model/provider"
	"github.com/toolgate/toolgate/builtin/subagent"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

// agents is all of the app that rests on a model.
type agents struct {
	app   *App
	leads tool.Slot[*lead]
}

func newAgents(a *App) *agents {
	newLead := func(*tool.Conversation) *lead { return &lead{observe: func(agent.Event) {}} }
	return &agents{app: a, leads: tool.Slot[*lead]{New: newLead}}
}

// lead is what a person's conversation shares with its sub-agents and judges.
type lead struct {
	// meter and observe are set before the first run.
	meter   agent.Meter
	observe func(agent.Event)

	mu sync.Mutex // guards the fields below
	// model is the one that the person chose in place of the settings', if any.
	model string
	// requests are the latest of the person's own words.
	requests []string
}

func (l *lead) hear(request string) {
	const kept, longest = 20, 4000
	l.mu.Lock()
	defer l.mu.Unlock()
	request, _ = termtext.Clip(request, longest)
	if request != "" {
		l.requests = append(slices.Clip(l.requests[max(0, len(l.requests)-kept+1):]), request)
	}
}

func (l *lead) heard() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.requests
}

func (l *lead) chooseModel(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.model = name
}

func (l *lead) chosenModel() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.model
}

// unavailable says why there is no model, or is "".
func (g *agents) unavailable() string {
	_, err := provider.Open(g.app.Config())
	switch {
	case errors.Is(err, provider.ErrNoModel):
		return `it needs a model: pass --model, or set TOOLGATE_MODEL or the "model" setting`
	case err != nil:
		return err.Error()
	}
	return ""
}

func (g *agents) types(p *tool.Account) []subagent.Type {
	return subagent.LoadTypes(p.Boundary, g.app.configOf(p).Places)
}

// model opens the model for a conversation, on its lead's meter. wish picks among those that the settings list.
func (g *agents) model(c *tool.Conversation, wish string) (model.Model, error) {
	cfg, lead := g.app.configOf(c.Account), g.leads.Of(c.Top())
	name := cfg.Model
	if name != "" {
		name = cmp.Or(provider.Find(cfg, wish), lead.chosenModel(), name)
	}
	opened, err := provider.OpenNamed(cfg, name)
	if err != nil {
		return nil, err
	}
	return lead.meter.Wrap(opened), nil
}

// hookJudge serves prompt and agent hooks.
func (a *App) hookJudge(c *tool.Conversation) hooks.Judge {
	g := a.agents
	if g.app.configOf(c.Account).Model == "" {
		return nil
	}
	return func(ctx context.Context, hook config.Hook, prompt string) (bool, string, error) {
		m, err := g.model(c, hook.Model)
		if err != nil {
			return false, "", err
		}
		if hook.Type == "prompt" {
			return agent.Judge(ctx, m, nil, prompt)
		}
		// What the judge reads must not count as read by the conversation.
		own := tool.NewConversation(c.Account)
		own.Parent, own.Client = c, "hook"
		own.SetRoot(c.Root())
		defer own.End()
		return agent.Judge(ctx, m, g.app.Gateway.Invoker(tool.Call{Conversation: own, FromHook: true}), prompt)
	}
}

// reviewCall serves mode auto.
func (a *App) reviewCall(ctx context.Context, c *tool.Conversation, name string, input []byte) (bool, string, error) {
	g := a.agents
	m, err := g.model(c, "")
	if errors.Is(err, provider.ErrNoModel) {
		err = gateway.ErrNoModel
	}
	if err != nil {
		return false, "", err
	}
	return agent.Review(ctx, m, agent.ReviewInput{Requests: g.leads.Of(c.Top()).heard(), Workspace: c.Root(), Dir: c.Dir(), Tool: name, Input: input})
}

// answerFromPage serves WebFetch's prompt.
func (g *agents) answerFromPage(ctx context.Context, call *tool.Call, prompt, page string) (answer string, ok bool, err error) {
	m, err := g.model(call.Conversation, "")
	if errors.Is(err, provider.ErrNoModel) {
		return "", false, nil
	}
	if err != nil {
		return "", true, fmt.Errorf("the model: %w", err)
	}
	answer, err = agent.AnswerFromPage(ctx, m, prompt, page)
	return answer, true, err
}
