package app

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/agent/tui"
)

// chat is the agent in a terminal: its session, and the commands around it.
type chat struct {
	*agentSession
	flags  AgentOptions
	screen *tui.Terminal
	turns  []turn
	// shown is read by the screen, while a command may be replacing the session or the model.
	shown atomic.Pointer[shownSession]
}

type shownSession struct {
	*agentSession
	model model.Info
}

// turn is a prompt, and where its costs and changes begin.
type turn struct {
	prompt      string
	started     time.Time
	firstCharge int
}

// Chat runs the agent in a terminal until the person leaves, starting with prompt if that is not "".
// It returns the id of the session if there is anything to resume.
func (a *App) Chat(ctx context.Context, f AgentOptions, screen *tui.Terminal, prompt string) (session string, err error) {
	c := &chat{flags: f, screen: screen}
	if err := c.open(ctx, a, ""); err != nil {
		return "", err
	}
	defer func() { c.close() }()
	greeting := fmt.Sprintf("toolgate %s, %s, in %s\n/help lists the commands and keys. Ctrl-D leaves.", a.options.Version, c.agent.Model.Info(), cmp.Or(f.Remote, a.places.Workspace))
	if earlier := len(c.agent.History.Messages()); earlier > 0 {
		greeting += fmt.Sprintf("\nResumed the session %s, of %d messages.", c.conversation.ID, earlier)
	}
	err = c.screen.Run(ctx, c, tui.Opening{
		Greeting: greeting, Earlier: c.agent.History.Messages(), Prompt: prompt, HistoryFile: filepath.Join(c.dir, "prompts"),
	})
	if len(c.agent.History.Messages()) > 0 {
		session = c.conversation.ID
	}
	return session, err
}

func (c *chat) open(ctx context.Context, a *App, source string) error {
	front := frontend{observe: c.screen.Observe, asker: c.screen, source: source}
	if c.agentSession != nil {
		front.model = c.lead.chosenModel()
	}
	s, err := a.agents.openSession(ctx, c.flags, front)
	if err != nil {
		return err
	}
	if c.agentSession != nil {
		s.conversation.SetMode(c.conversation.Mode())
		c.close()
	}
	c.agentSession, c.turns, c.flags.Latest, c.flags.Resume = s, nil, false, ""
	c.shown.Store(&shownSession{s, s.agent.Model.Info()})
	return nil
}

// AwaitMail implements [tui.Handler].
func (c *chat) AwaitMail(ctx context.Context) bool {
	mailbox := c.shown.Load().agent.Mailbox
	return mailbox != nil && mailbox.Await(ctx)
}

// Status implements [tui.Handler].
func (c *chat) Status() tui.Status {
	s := c.shown.Load()
	spent := agent.Sum(s.lead.meter.Charges())
	status := tui.Status{
		Model: s.model.String(), ContextUsed: float64(s.agent.Tokens()) / float64(s.model.ContextTokens),
		USD: spent.USD, Unpriced: spent.Unpriced || s.model.Price == nil,
	}
	if !s.isRemote {
		status.Mode = s.app.modeOf(s.conversation)
	}
	return status
}

// Submit implements [tui.Handler].
func (c *chat) Submit(ctx context.Context, line string) error {
	if command, ok := strings.CutPrefix(line, "!"); ok {
		c.beginTurn(line) // so that /undo does not take it back with the turn before
		return c.runTyped(ctx, strings.TrimSpace(command))
	}
	name, arguments := splitCommand(line)
	for _, command := range c.commands() {
		if command.name != name {
			continue
		}
		if command.local && c.isRemote {
			return fmt.Errorf("/%s does not reach a remote toolgate; use its own commands or its console", name)
		}
		text, err := command.run(ctx, arguments)
		if err == nil && text != "" {
			c.screen.Observe(agent.Event{Kind: agent.Noticed, Text: text})
		}
		return err
	}
	if skills, _ := c.skills(); name != "" && !slices.Contains(skills, name) {
		return fmt.Errorf("there is no command or skill /%s; /help lists them", name)
	}
	c.beginTurn(cmp.Or(line, "(a message from an agent)"))
	_, err := c.run(ctx, line, "", c.readMentions(ctx, line)...)
	return err
}

func (c *chat) beginTurn(prompt string) {
	c.turns = append(c.turns, turn{prompt, time.Now(), len(c.lead.meter.Charges())})
}
