package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/headless"
	"github.com/toolgate/toolgate/agent/remote"
	"github.com/toolgate/toolgate/builtin/subagent"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

// door is how a session reaches its person or program.
type door struct {
	observe func(agent.Event)
	// asker is nil where nobody can be asked.
	asker tool.Asker
	// source is what SessionStart hooks are told, if not "startup" or "resume".
	source string
}

// agentSession is one conversation of `toolgate agent`.
type agentSession struct {
	app          *app
	conversation *tool.Conversation
	lead         *lead
	agent        *agent.Agent
	// dir holds the transcript.
	dir      string
	isRemote bool
}

func (g *agents) openSession(ctx context.Context, f agentOptions, d door) (*agentSession, error) {
	a := g.app
	s := &agentSession{app: a, conversation: tool.NewConversation(a.account()), isRemote: f.remote != ""}
	s.conversation.Client = "toolgate-agent"
	history, err := s.openHistory(f)
	if err != nil {
		return nil, err
	}
	s.conversation.OnEnd(history.Close)
	s.lead = g.leads.Of(s.conversation)
	s.lead.observe, s.lead.meter.BudgetUSD = d.observe, f.budget
	equip := s.equipLocal
	if s.isRemote {
		equip = s.equipRemote
	}
	options, err := equip(ctx, f, d, history)
	if err != nil {
		s.close()
		return nil, err
	}
	options.System, options.MaxTurns, options.Linger = paragraphs(options.System, f.appended), f.maxTurns, d.asker == nil
	s.agent = agent.New(options)
	if len(history.Messages()) > 0 {
		d.source = "resume"
	}
	a.gateway.Begin(s.conversation, cmp.Or(d.source, "startup"))
	return s, nil
}

func (s *agentSession) openHistory(f agentOptions) (history *agent.History, err error) {
	c := s.conversation
	if s.dir, err = s.app.agents.sessionsDir(c.Account, cmp.Or(f.remote, c.Account.Workspace)); err != nil {
		return nil, err
	}
	if f.latest {
		if f.resume, err = agent.LatestSession(s.dir); err != nil {
			return nil, err
		}
	}
	if f.resume == "" {
		return agent.NewHistory(s.dir, c.ID), nil
	}
	c.ID = f.resume
	return agent.ResumeHistory(s.dir, c.ID)
}

func (s *agentSession) equipLocal(ctx context.Context, _ agentOptions, d door, history *agent.History) (agent.Options, error) {
	g, rules := s.app.agents, s.app.local.current()
	options, skipped, err := g.equip(ctx, s.conversation, "", agent.Role, history)
	options.Tools = s.app.gateway.Invoker(tool.Call{Conversation: s.conversation, Asker: d.asker})
	if types := g.types(s.conversation.Account); len(types) > len(subagent.BuiltinTypes()) {
		options.System += "\n\nTypes of sub-agent:\n" + subagent.Describe(types)
	}
	if findings := slices.Concat(rules.Config.Ignored, rules.Notices, skipped); findings != nil {
		d.observe(agent.Event{Kind: agent.Noticed, Text: strings.Join(findings, "\n")})
	}
	return options, err
}

// equipRemote keeps the model, the transcript and the session's hooks here. The project, and so its instructions, are there.
func (s *agentSession) equipRemote(ctx context.Context, f agentOptions, d door, history *agent.History) (options agent.Options, err error) {
	c, catalog := s.conversation, s.app.local.current().Catalog
	gateway, err := remote.Connect(ctx, remote.Options{
		URL: f.remote, Token: os.Getenv("TOOLGATE_TOKEN"), Version: version(), Conversation: c.ID, Asker: d.asker,
		Deferred: func(name string) bool { return catalog.Builtin(name) != nil && catalog.Builtin(name).Deferred },
	})
	if err != nil {
		return options, err
	}
	c.OnEnd(gateway.Close)
	s.app.gateway.SetTranscript(c, history.Path())
	options = agent.Options{
		Tools: gateway, History: history, Events: conversationEvents{s.app, c}, Observe: d.observe,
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

// run works on the person's words. attached is data that came with them, and says nothing of what they want.
func (s *agentSession) run(ctx context.Context, words, attached string) (agent.Outcome, error) {
	if s.lead.hear(words); words != "" {
		s.app.gateway.EndTurn(s.conversation, "")
	}
	prompt, err := s.expandSkill(ctx, words)
	if err != nil {
		return agent.Outcome{}, err
	}
	return s.agent.Run(ctx, paragraphs(prompt, attached))
}

// expandSkill turns "/name arguments" into that skill's text, and leaves anything else as it is.
func (s *agentSession) expandSkill(ctx context.Context, words string) (string, error) {
	name, arguments := splitCommand(words)
	prompts := s.app.skills().Prompts(s.conversation.Account)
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
	for _, prompt := range s.app.skills().Prompts(s.conversation.Account).List() {
		names, descriptions = append(names, rawjson.Text(prompt, "name")), append(descriptions, rawjson.Text(prompt, "description"))
	}
	return names, descriptions
}

func (s *agentSession) describe(ctx context.Context) headless.Init {
	skills, _ := s.skills()
	described := headless.Init{
		Dir: s.conversation.Dir(), Tools: toolNames(s.agent.Tools.Tools(ctx)), Model: s.agent.Model.Info().Name,
		Mode: string(s.app.modeOf(s.conversation)), Commands: skills, Skills: skills, Servers: []headless.Server{}, Agents: []string{},
	}
	if s.isRemote {
		return described
	}
	statuses, _ := s.app.local.hub.Statuses(ctx, false) // it fails only for a name that it is given
	for _, status := range statuses {
		described.Servers = append(described.Servers, headless.Server{Name: status.Name, Status: string(status.Health)})
	}
	for _, kind := range s.app.agents.types(s.conversation.Account) {
		described.Agents = append(described.Agents, kind.Name)
	}
	return described
}
