package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/agent/model/provider"
	"github.com/toolgate/toolgate/agent/tui"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/undo"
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

type slashCommand struct {
	name, help string
	// local marks one that is about the gateway on this machine.
	local bool
	run   func(ctx context.Context, arguments string) (string, error)
}

func (c *chat) commands() []slashCommand {
	return []slashCommand{
		{"clear", "start a new session", false, c.clear},
		{"compact", "replace the conversation by a summary; say what to keep", false, c.compact},
		{"cost", "tokens and dollars, by turn", false, c.cost},
		{"exit", "leave", false, func(context.Context, string) (string, error) { return "", tui.ErrQuit }},
		{"help", "this list", false, c.help},
		{"mcp", "the MCP servers and their state", true, c.servers},
		{"model", "the models; with a name, go on with that one", false, c.switchModel},
		{"permissions", "the mode and the rules; with a mode, enter it", true, c.permissions},
		{"tasks", "background work, the to-do list and the shared tasks", false, c.tasks},
		{"undo", "take back what the latest turn that changed files did, by edits and commands", true, c.undo},
	}
}

// Submit implements [tui.Handler].
func (c *chat) Submit(ctx context.Context, line string) error {
	if command, ok := strings.CutPrefix(line, "!"); ok {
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
	c.turns = append(c.turns, turn{cmp.Or(line, "(a message from an agent)"), time.Now(), len(c.lead.meter.Charges())})
	_, err := c.run(ctx, line, "", c.readMentions(ctx, line)...)
	return err
}

func (c *chat) help(context.Context, string) (string, error) {
	var text strings.Builder
	for _, command := range c.commands() {
		fmt.Fprintf(&text, "/%-12s %s\n", command.name, command.help)
	}
	names, descriptions := c.skills()
	for i, name := range names {
		fmt.Fprintf(&text, "/%-12s %s\n", name, termtext.Summary(descriptions[i], 100))
	}
	return text.String() + keysHelp, nil
}

const keysHelp = `
!COMMAND      run it yourself; the model sees the output with your next message
@FILE         attach a file to a message
Tab           complete a command or a file
Up, Down      recall earlier prompts
\ Enter       go on in a new line; so does Alt-Enter
Escape        interrupt the turn; what you type during one is sent after it`

func (c *chat) switchModel(_ context.Context, name string) (string, error) {
	cfg := c.app.Config()
	if name == "" {
		text := "The model is " + c.agent.Model.Info().String() + ". /model PROVIDER/NAME goes on with another."
		for _, listed := range listedModels(cfg) {
			text += "\n  " + listed
		}
		return text, nil
	}
	if !strings.Contains(name, "/") {
		name = cmp.Or(provider.Find(cfg, name), name)
	}
	next, err := provider.OpenNamed(cfg, name)
	if err != nil {
		return "", err
	}
	c.lead.chooseModel(name)
	c.shown.Store(&shownSession{c.agentSession, next.Info()})
	return "The model is now " + name + ".", c.agent.SwitchModel(c.lead.meter.Wrap(next))
}

// listedModels names the models that the settings know.
func listedModels(cfg *config.Config) []string {
	names := append(slices.Collect(maps.Keys(cfg.Models)), cfg.Model)
	slices.Sort(names)
	return slices.Compact(names)
}

func (c *chat) clear(ctx context.Context, _ string) (string, error) {
	spent := agent.Sum(c.lead.meter.Charges()).USD
	if c.flags.Budget > 0 && spent >= c.flags.Budget {
		return "", agent.ErrBudget
	}
	c.flags.Budget = max(0, c.flags.Budget-spent)
	return "This is a new session.", c.open(ctx, c.app, "clear")
}

func (c *chat) compact(ctx context.Context, focus string) (string, error) {
	return "Compacted.", c.agent.Compact(ctx, focus)
}

func (c *chat) cost(context.Context, string) (string, error) {
	charges := c.lead.meter.Charges()
	var text strings.Builder
	const layout = "%8v %9v %9v %8v %9v  %s\n"
	row := func(label string, sum agent.Charge) {
		price := fmt.Sprintf("$%.4f", sum.USD)
		if sum.Unpriced {
			price = "no price"
		}
		fmt.Fprintf(&text, layout, sum.Requests, sum.Usage.Input+sum.Usage.CacheWrite, sum.Usage.CacheRead, sum.Usage.Output, price, termtext.Line(label, 30))
	}
	fmt.Fprintf(&text, layout, "REQUESTS", "INPUT", "CACHED", "OUTPUT", "COST", "TURN")
	for i, t := range c.turns {
		end := len(charges)
		if i+1 < len(c.turns) {
			end = c.turns[i+1].firstCharge
		}
		row(fmt.Sprintf("%d. %s", i+1, t.prompt), agent.Sum(charges[t.firstCharge:end]))
	}
	row("Total", agent.Sum(charges))
	return text.String(), nil
}

func (c *chat) servers(ctx context.Context, _ string) (string, error) {
	statuses, err := c.app.Owner.Servers.Statuses(ctx, false)
	var text strings.Builder
	for _, status := range statuses {
		fmt.Fprintf(&text, "%s: %s, %d tools %s\n", status.Name, status.Health, len(status.Tools), status.Error)
	}
	return cmp.Or(text.String(), "There are no MCP servers; `toolgate mcp add` adds one."), err
}

// enterableModes are those that /permissions can enter.
func enterableModes() []string {
	return []string{string(tool.ModeDefault), string(tool.ModeAcceptEdits), string(tool.ModePlan), string(tool.ModeDontAsk)}
}

func (c *chat) permissions(_ context.Context, mode string) (string, error) {
	if mode != "" {
		if !slices.Contains(enterableModes(), mode) {
			return "", errors.New("the modes that can be entered here are " + strings.Join(enterableModes(), ", "))
		}
		c.conversation.SetMode(tool.Mode(mode))
	}
	var text strings.Builder
	fmt.Fprintf(&text, "mode   %s\n", c.app.modeOf(c.conversation))
	list := func(verdict string, rules []config.Rule) {
		for _, rule := range rules {
			fmt.Fprintf(&text, "%-6s %s  (%s)\n", verdict, rule.Text, rule.Source)
		}
	}
	permissions := c.app.Owner.Rules().Config.Permissions
	list("deny", permissions.Deny)
	list("ask", permissions.Ask)
	list("allow", permissions.Allow)
	for _, grant := range c.conversation.Grants() {
		list("allow", []config.Rule{{Text: grant, Source: "this session"}})
	}
	return text.String(), nil
}

func (c *chat) tasks(ctx context.Context, _ string) (string, error) {
	var lines []string
	for _, job := range c.app.tools.shell.Jobs(c.conversation) {
		lines = append(lines, fmt.Sprintf("%s (%s): %s", job.ID, job.Status, termtext.Summary(job.Description, 100)))
	}
	for _, name := range []string{"TodoRead", "TaskList"} {
		if result := c.agent.Tools.Call(ctx, tool.Call{Tool: name, Input: []byte("{}"), FromHook: true}); !result.IsError {
			lines = append(lines, result.String())
		}
	}
	return strings.Join(lines, "\n"), nil
}

func (c *chat) undo(context.Context, string) (string, error) {
	store, workspace := c.app.undo, c.conversation.Account.Workspace
	changes, err := store.List(workspace)
	if err != nil {
		return "", err
	}
	changes = slices.DeleteFunc(changes, func(change undo.Change) bool { return change.IsUndo() || !change.BelongsTo(c.conversation.ID) })
	latest, err := store.Choose(changes, undo.Choice{Last: true})
	if err != nil {
		return "This session has no change to undo.", nil
	}
	since := latest[0].Time // the turns of a resumed session are not known, so its changes go one at a time
	for _, t := range c.turns {
		if t.started.Before(latest[0].Time) {
			since = t.started
		}
	}
	changes = slices.DeleteFunc(changes, func(change undo.Change) bool { return change.Time.Before(since) })
	restored, err := store.Restore(undo.Origin{Workspace: workspace, Tool: "/undo"}, changes, undo.Options{})
	if err != nil {
		return "", err
	}
	return restored.String(), c.agent.Tell("The user took back these changes of yours:\n" + restored.String())
}
