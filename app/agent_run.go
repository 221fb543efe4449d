package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/instructions"
	"github.com/toolgate/toolgate/builtin/subagent"
	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// unattendedTurns bounds a run that nobody watches.
const unattendedTurns = 200

// equip returns what every local agent starts from, and says which instructions were left out.
func (g *agents) equip(ctx context.Context, c *tool.Conversation, wish, role string, history *agent.History) (options agent.Options, skipped []string, err error) {
	options.Model, err = g.model(c, wish)
	if err != nil {
		return options, nil, err
	}
	places := g.app.configOf(c.Account).Places
	loaded := instructions.Load(places, c.Account.Boundary, func(path fspath.Path, usersOwn bool) error { return g.mayLoad(c, path, usersOwn) })
	surroundings := fmt.Sprintf("Working directory: %s\nPlatform: %s\nDate: %s", c.Root(), runtime.GOOS, time.Now().Format(time.DateOnly))
	options.System = paragraphs(role, agent.Conduct, surroundings, g.app.relay(c.Account).Instructions(ctx), loaded.Text)
	options.Nearby = func(name string) string {
		path, err := c.Account.Boundary.Resolve(c.Dir(), places.Home, name)
		if err != nil || c.Root() != places.Workspace {
			return "" // a worktree holds a second copy of what is loaded
		}
		return loaded.Nearby(path.Given)
	}
	options.History, options.Events, options.Observe = history, conversationEvents{g.app, c}, g.leads.Of(c.Top()).observe
	options.Tools, options.Mailbox, options.Linger = g.app.Gateway.Invoker(tool.Call{Conversation: c}), g.app.tools.subagents.Mailbox(c), true
	if history.Path() != "" {
		g.app.Gateway.SetTranscript(c, history.Path())
	}
	return options, loaded.Skipped, nil
}

// mayLoad applies the Read rules to instructions. The user's own may lie outside the workspace; no mode widens a repository's reach.
func (g *agents) mayLoad(c *tool.Conversation, path fspath.Path, usersOwn bool) error {
	rules, err := g.app.Gateway.Policy(c)
	if err != nil {
		return err
	}
	request := policy.Request{Mode: tool.ModeDefault, HookAllowed: usersOwn}
	if decision := rules.DecideEffect(request, effect.Reads(path)); decision.Verdict != policy.Allow {
		return errors.New(decision.Reason)
	}
	return nil
}

type conversationEvents struct {
	app          *App
	conversation *tool.Conversation
}

func (e conversationEvents) Raise(ctx context.Context, event tool.Event) tool.Reaction {
	if event.Name != hooks.UserPromptSubmit {
		return e.app.Gateway.Raise(ctx, e.conversation, event)
	}
	// What SessionStart hooks said reaches the model with the prompt, and need not wait for a call.
	e.app.Gateway.Begin(e.conversation, "startup")
	reaction := e.app.Gateway.Raise(ctx, e.conversation, event)
	if !reaction.Blocked {
		reaction.Context = append(e.app.Gateway.News(e.conversation), reaction.Context...)
	}
	return reaction
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}

// sessionsDir holds the transcripts of an account's sessions in a place, which is a workspace or a remote gateway.
func (g *agents) sessionsDir(p *tool.Account, place string) (string, error) {
	if g.app.places.StateDir == "" {
		return "", errors.New("transcripts need a state folder; set HOME or pass --state-dir")
	}
	return filepath.Join(g.app.statePath("sessions"), rawjson.Digest(p.Name, place)[:16]), nil
}

// Run implements [subagent.Runner].
func (g *agents) Run(ctx context.Context, job subagent.Job) (report subagent.Report, err error) {
	c := job.Conversation
	dir, err := g.sessionsDir(c.Account, c.Account.Workspace)
	if err != nil {
		return report, err
	}
	dir = filepath.Join(dir, c.Top().ID)
	history := agent.NewHistory(dir, c.ID)
	if job.Prompt == "" {
		history, err = agent.ResumeHistory(dir, c.ID)
		if err != nil {
			return report, err
		}
	}
	defer history.Close()
	notes, err := g.limit(c, job.Type)
	if err != nil {
		return report, err
	}
	options, _, err := g.equip(ctx, c, job.Type.Model, paragraphs(job.Type.Role, job.Mailbox.Briefing()), history)
	if err != nil {
		return report, err
	}
	// An MCP request cannot carry a question once it has been answered.
	connected := !job.Background || job.Caller.Client == nil
	if connected {
		options.Tools = callerTools{job.Caller.Invoker, g.app.Gateway.Invoker(tool.Call{Conversation: c}), c}
	} else {
		expiry := time.Duration(g.app.configOf(c.Account).ApprovalExpirySeconds) * time.Second
		options.Tools = g.app.Gateway.Invoker(tool.Call{Conversation: c, Asker: distantAsker{job.Announce, expiry * 9 / 10}})
	}
	var calls atomic.Int64
	observe := options.Observe
	options.Type, options.MaxTurns = job.Type.Name, cmp.Or(job.Type.MaxTurns, unattendedTurns)
	options.Observe = func(event agent.Event) {
		switch event.Kind {
		case agent.Replied:
			report.Tokens += event.Reply.Usage.Total()
		case agent.Called:
			calls.Add(1)
			if connected && job.Caller.Client != nil && job.Caller.Progress != nil {
				job.Caller.Progress(agent.Headline(event.Call) + "\n")
			}
		}
		event.Parent, event.Agent = job.Caller.ID, job.Name
		observe(event)
	}
	outcome, err := agent.New(options).Run(ctx, job.Prompt)
	report.Text, report.Calls = outcome.Text, int(calls.Load())
	for _, note := range notes {
		report.Text += "\n[" + note + ".]"
	}
	return report, err
}

// limit binds a sub-agent's conversation by its type, and by what its parent's skills forbid. notes say which of the type's hooks do not run as written.
func (g *agents) limit(c *tool.Conversation, kind subagent.Type) (notes []string, err error) {
	rules, err := g.app.Gateway.Policy(c)
	if err != nil {
		return nil, err
	}
	lacks := func(t *tool.Tool) bool { return !kind.Allows(t) }
	g.app.Gateway.LimitModel(c, policy.Withhold(lacks), rules.KeepTo("agent type "+c.Client, kind.Patterns))
	g.app.Gateway.Inherit(c)
	if len(kind.Hooks.Hooks) > 0 {
		_, notes, err = g.app.Gateway.AddHooks(c, kind.Hooks.ForAgent(kind.Name))
	}
	return notes, err
}

// distantAsker serves a background agent of an MCP client. It passes a question on through
// that client, and holds the call while the person answers elsewhere.
type distantAsker struct {
	announce func(string)
	// patience is short of the approval's expiry, at which the gateway would ask anew.
	patience time.Duration
}

// Ask implements [tool.Asker]. The gateway ends ctx once the approval is answered.
func (d distantAsker) Ask(ctx context.Context, question tool.Question) (tool.Answer, error) {
	shown, _ := termtext.Clip(question.Message, 2000)
	d.announce("A call of this agent waits for the user. Ask them to answer it with `toolgate approvals` in a terminal, or in the console.\n" + shown)
	_ = pause.For(ctx, d.patience) // either way, no answer comes through this asker
	return tool.Answer{}, tool.ErrNoAnswer
}

// callerTools makes a sub-agent's calls inside the call that started it, so that its asks reach the same person.
type callerTools struct {
	caller, lister tool.Invoker
	conversation   *tool.Conversation
}

func (t callerTools) Tools(ctx context.Context) []*tool.Tool { return t.lister.Tools(ctx) }

func (t callerTools) Call(ctx context.Context, call tool.Call) *tool.Result {
	call.Conversation = t.conversation
	return t.caller.Call(ctx, call)
}
