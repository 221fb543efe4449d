package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/agent/model/provider"
	"github.com/toolgate/toolgate/builtin/notify"
	"github.com/toolgate/toolgate/builtin/schedule"
	"github.com/toolgate/toolgate/builtin/subagent"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

// agents is all of the app that rests on a model.
type agents struct {
	app       *app
	family    *subagent.Agents
	scheduler *schedule.Scheduler
	leads     tool.Slot[*lead]
}

// lead is what a person's conversation shares with its sub-agents and judges.
type lead struct {
	// meter and observe are set before the first run.
	meter   agent.Meter
	observe func(agent.Event)

	mu sync.Mutex // guards requests
	// requests are the latest of the person's own words.
	requests []string
}

func (l *lead) hear(request string) {
	const kept, longest = 20, 4000
	l.mu.Lock()
	defer l.mu.Unlock()
	if request, _ = termtext.Clip(request, longest); request != "" {
		l.requests = append(slices.Clip(l.requests[max(0, len(l.requests)-kept+1):]), request)
	}
}

func (l *lead) heard() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.requests
}

func (a *app) agentTools() []*tool.Tool {
	unavailable := ""
	if _, err := provider.Open(a.config(), ""); errors.Is(err, provider.ErrNoModel) {
		unavailable = `it needs a model: pass --model, or set TOOLGATE_MODEL or the "model" setting`
	} else if err != nil {
		unavailable = err.Error()
	}
	g := &agents{app: a, leads: tool.Slot[*lead]{New: func(*tool.Conversation) *lead { return &lead{observe: func(agent.Event) {}} }}}
	g.family = subagent.New(subagent.Options{Runner: g, Types: g.types, Shell: a.shell, Worktrees: a.worktrees(), Unavailable: unavailable})
	g.scheduler = schedule.New(schedule.Options{Store: a.store, Log: a.log, Run: g.runStored, Rights: g.rights, Account: a.creator, Unavailable: unavailable})
	a.agents, a.gateway.Judge, a.gateway.Settle = g, g.judge, g.settle
	a.onClose(g.scheduler.Close)
	if a.purpose == lasting && unavailable == "" {
		g.scheduler.Watch(a.hasDatabase)
	}
	notifications := func(p *tool.Account) config.Notifications { return g.config(p).Notifications }
	return slices.Concat(g.family.Tools(), g.scheduler.Tools(), notify.Tools(notifications))
}

func (g *agents) config(p *tool.Account) *config.Config { return g.app.realm(p).config.Load() }

func (g *agents) types(p *tool.Account) []subagent.Type {
	places := g.config(p).Places
	var dirs []string
	if places.ClaudeDir != "" {
		dirs = append(dirs, filepath.Join(places.ClaudeDir, "agents"))
	}
	if places.Workspace != "" {
		dirs = append(dirs, filepath.Join(places.Workspace, ".claude", "agents"))
	}
	return subagent.LoadTypes(fspath.Boundary(places.Folder), dirs...)
}

// model opens the model for a conversation, on its lead's meter.
func (g *agents) model(c *tool.Conversation, wish string) (model.Model, error) {
	opened, err := provider.Open(g.config(c.Account), wish)
	if err != nil {
		return nil, err
	}
	return g.leads.Of(c.Top()).meter.Wrap(opened), nil
}

// judge serves prompt and agent hooks.
func (g *agents) judge(c *tool.Conversation) hooks.Judge {
	if g.config(c.Account).Model == "" {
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
		return agent.Judge(ctx, m, g.app.gateway.Invoker(tool.Call{Conversation: own, FromHook: true}), prompt)
	}
}

// settle serves mode auto.
func (g *agents) settle(ctx context.Context, c *tool.Conversation, name string, input []byte) (bool, string, error) {
	m, err := g.model(c, "")
	if errors.Is(err, provider.ErrNoModel) {
		err = gateway.ErrNoModel
	}
	if err != nil {
		return false, "", err
	}
	return agent.Settle(ctx, m, agent.Case{Requests: g.leads.Of(c.Top()).heard(), Workspace: c.Root(), Dir: c.Dir(), Tool: name, Input: input})
}

// answerFromPage serves WebFetch's prompt.
func (a *app) answerFromPage(ctx context.Context, call *tool.Call, prompt, page string) (answer string, ok bool, err error) {
	m, err := a.agents.model(call.Conversation, "")
	if errors.Is(err, provider.ErrNoModel) {
		return "", false, nil
	}
	if err != nil {
		return "", true, fmt.Errorf("the model: %w", err)
	}
	answer, err = agent.AnswerFromPage(ctx, m, prompt, page)
	return answer, true, err
}
