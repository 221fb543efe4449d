package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/model/provider"
	"github.com/toolgate/toolgate/agent/tui"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/undo"
)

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
		{"diff", "what this session changed, by edits and commands", true, c.diff},
		{"exit", "leave", false, func(context.Context, string) (string, error) { return "", tui.ErrQuit }},
		{"help", "this list", false, c.help},
		{"mcp", "the MCP servers and their state", true, c.servers},
		{"model", "the models; with a name, go on with that one", false, c.switchModel},
		{"permissions", "the mode and the rules; with a mode, enter it", true, c.permissions},
		{"tasks", "background work, the to-do list and the shared tasks", false, c.tasks},
		{"undo", "take back what the latest turn that changed files did, by edits and commands", true, c.undo},
	}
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
	return []string{string(tool.ModeDefault), string(tool.ModeAcceptEdits), string(tool.ModeContained), string(tool.ModePlan), string(tool.ModeDontAsk)}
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

// ownChanges returns those that this session and its sub-agents made.
func (c *chat) ownChanges(all []undo.Change) []undo.Change {
	return slices.DeleteFunc(slices.Clone(all), func(change undo.Change) bool { return change.IsUndo() || !change.BelongsTo(c.conversation.ID) })
}

func (c *chat) diff(context.Context, string) (string, error) {
	all, err := c.app.undo.List(c.conversation.Account.Workspace)
	if err != nil {
		return "", err
	}
	diffs, err := undo.Diff(all, c.ownChanges(all), nil)
	if err != nil {
		return "", err
	}
	if len(diffs) == 0 {
		return "This session has no recorded change.", nil
	}
	c.screen.ShowDiff(undo.Unified(diffs))
	return "", nil
}

func (c *chat) undo(context.Context, string) (string, error) {
	store, workspace := c.app.undo, c.conversation.Account.Workspace
	changes, err := store.List(workspace)
	if err != nil {
		return "", err
	}
	changes = c.ownChanges(changes)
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
		return "", fmt.Errorf("%w. These changes are those of `toolgate undo --to %s`", err, changes[len(changes)-1].ID)
	}
	return restored.String(), c.agent.Tell("The user took back these changes of yours:\n" + restored.String())
}
