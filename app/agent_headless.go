package app

import (
	"context"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/headless"
)

// RunHeadless runs one prompt with nobody to ask, and prints what happens. attached is data that came with the prompt.
// output, unless nil, is the form that the answer must have.
func (a *App) RunHeadless(ctx context.Context, options AgentOptions, printer *headless.Printer, output *agent.Output, prompt, attached string) error {
	s, err := a.agents.openSession(ctx, options, frontend{observe: printer.Observe})
	if err != nil {
		return err
	}
	printer.SessionID, s.agent.Output = s.conversation.ID, output
	printer.Start(func() headless.Init { return s.describe(ctx) })
	outcome, err := s.run(ctx, prompt, attached)
	s.close() // no agent prints after the result
	printErr := printer.Finish(outcome, err, s.lead.meter.Charges())
	if err != nil {
		return err
	}
	return printErr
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
	statuses, _ := s.app.Owner.Servers.Statuses(ctx, false) // it fails only for a name that it is given
	for _, status := range statuses {
		described.Servers = append(described.Servers, headless.Server{Name: status.Name, Status: string(status.Health)})
	}
	for _, kind := range s.app.agents.types(s.conversation.Account) {
		described.Agents = append(described.Agents, kind.Name)
	}
	return described
}
