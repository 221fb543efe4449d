package app

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/remote"
	"github.com/toolgate/toolgate/builtin/subagent"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

// AgentOptions are what the command line decides for toolgate agent.
type AgentOptions struct {
	// Resume is the id of a session to go on with. Latest takes the workspace's newest.
	Resume string
	Latest bool
	// Remote is the URL of another toolgate whose tools are used.
	Remote string
	// Appended is added to the system prompt.
	Appended string
	MaxTurns int
	Budget   float64
}

// frontend is how a session reaches its person or program.
type frontend struct {
	observe func(agent.Event)
	// asker is nil where nobody can be asked.
	asker tool.Asker
	// source is what SessionStart hooks are told, if not "startup" or "resume".
	source string
	// model is the one that the person chose in an earlier session of this run, if any.
	model string
}

// agentSession is one conversation of `toolgate agent`.
type agentSession struct {
	app          *App
	conversation *tool.Conversation
	lead         *lead
	agent        *agent.Agent
	// dir holds the transcript.
	dir      string
	isRemote bool
}

func (g *agents) openSession(ctx context.Context, f AgentOptions, front frontend) (*agentSession, error) {
	a := g.app
	s := &agentSession{app: a, conversation: tool.NewConversation(a.Owner.Account()), isRemote: f.Remote != ""}
	s.conversation.Client = "toolgate-agent"
	history, err := s.openHistory(f)
	if err != nil {
		return nil, err
	}
	s.conversation.OnEnd(history.Close)
	s.lead = g.leads.Of(s.conversation)
	s.lead.observe, s.lead.meter.BudgetUSD = front.observe, f.Budget
	s.lead.chooseModel(front.model)
	equip := s.equipLocal
	if s.isRemote {
		equip = s.equipRemote
	}
	options, err := equip(ctx, f, front, history)
	if err != nil {
		s.close()
		return nil, err
	}
	options.System, options.MaxTurns, options.Linger = paragraphs(options.System, f.Appended), f.MaxTurns, front.asker == nil
	s.agent = agent.New(options)
	if len(history.Messages()) > 0 {
		front.source = "resume"
	}
	a.Gateway.Begin(s.conversation, cmp.Or(front.source, "startup"))
	return s, nil
}

func (s *agentSession) openHistory(f AgentOptions) (history *agent.History, err error) {
	c := s.conversation
	s.dir, err = s.app.agents.sessionsDir(c.Account, cmp.Or(f.Remote, c.Account.Workspace))
	if err != nil {
		return nil, err
	}
	if f.Latest {
		f.Resume, err = agent.LatestSession(s.dir)
		if err != nil {
			return nil, err
		}
	}
	if f.Resume == "" {
		return agent.NewHistory(s.dir, c.ID), nil
	}
	c.ID = f.Resume
	return agent.ResumeHistory(s.dir, c.ID)
}

func (s *agentSession) equipLocal(ctx context.Context, _ AgentOptions, front frontend, history *agent.History) (agent.Options, error) {
	g, rules := s.app.agents, s.app.Owner.Rules()
	options, skipped, err := g.equip(ctx, s.conversation, "", agent.Role, history)
	options.Tools = s.app.Gateway.Invoker(tool.Call{Conversation: s.conversation, Asker: front.asker})
	if types := g.types(s.conversation.Account); len(types) > len(subagent.BuiltinTypes()) {
		options.System += "\n\nTypes of sub-agent:\n" + subagent.Describe(types)
	}
	if findings := slices.Concat(rules.Config.Ignored, rules.Notices, skipped); findings != nil {
		front.observe(agent.Event{Kind: agent.Noticed, Text: strings.Join(findings, "\n")})
	}
	return options, err
}

// equipRemote keeps the model, the transcript and the session's hooks here. The project, and so its instructions, are there.
func (s *agentSession) equipRemote(ctx context.Context, f AgentOptions, front frontend, history *agent.History) (options agent.Options, err error) {
	c, catalog := s.conversation, s.app.Owner.Rules().Catalog
	gateway, err := remote.Connect(ctx, remote.Options{
		URL: f.Remote, Token: os.Getenv("TOOLGATE_TOKEN"), Version: s.app.options.Version, Conversation: c.ID, Asker: front.asker,
		Builtin: catalog.Builtin,
	})
	if err != nil {
		return options, err
	}
	c.OnEnd(gateway.Close)
	s.app.Gateway.SetTranscript(c, history.Path())
	options = agent.Options{
		Tools: gateway, History: history, Events: conversationEvents{s.app, c}, Observe: front.observe,
		System: paragraphs(agent.Role, agent.Conduct, "The tools run on another machine. Relative paths start at its workspace."),
	}
	for _, name := range []string{"CLAUDE.md", "AGENTS.md"} {
		if read := gateway.Call(ctx, tool.Call{Tool: "Read", Input: rawjson.Object{}.AddText("file_path", name).Bytes()}); !read.IsError {
			options.System += "\n\nInstructions from " + name + ":\n\n" + read.String()
			break
		}
	}
	options.Model, err = s.app.agents.model(c, "")
	return options, err
}

func (s *agentSession) close() { s.conversation.End() }

// run works on the person's words. piped and files are data that came with them, and say nothing of what they want.
func (s *agentSession) run(ctx context.Context, words, piped string, files ...string) (agent.Outcome, error) {
	s.lead.hear(words)
	if words != "" {
		s.app.Gateway.EndTurn(s.conversation, "")
	}
	prompt, err := s.expandSkill(ctx, words)
	if err != nil {
		return agent.Outcome{}, err
	}
	return s.agent.Run(ctx, paragraphs(prompt, piped), files...)
}

// expandSkill turns "/name arguments" into that skill's text, and leaves anything else as it is.
func (s *agentSession) expandSkill(ctx context.Context, words string) (string, error) {
	name, arguments := splitCommand(words)
	prompts := s.app.tools.skills.Prompts(s.conversation.Account)
	if name == "" || s.isRemote || !prompts.Has(name) {
		return words, nil
	}
	result := prompts.Invoke(ctx, s.agent.Tools, &tool.Call{Conversation: s.conversation}, name, arguments)
	if result.IsError {
		return "", errors.New(result.String())
	}
	return result.String(), nil
}

// splitCommand returns no name unless the line starts with /name. A path is not one.
func splitCommand(line string) (name, arguments string) {
	fields := strings.Fields(line)
	if len(fields) == 0 || line[0] != '/' || strings.Contains(fields[0][1:], "/") {
		return "", ""
	}
	return fields[0][1:], strings.TrimSpace(line[len(fields[0]):])
}

// skills returns the definitions of those that the person can call.
func (s *agentSession) skills() (names, descriptions []string) {
	names = []string{}
	if s.isRemote {
		return names, nil
	}
	for _, prompt := range s.app.tools.skills.Prompts(s.conversation.Account).List() {
		names, descriptions = append(names, rawjson.Text(prompt, "name")), append(descriptions, rawjson.Text(prompt, "description"))
	}
	return names, descriptions
}
