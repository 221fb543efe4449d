package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/toolgate/toolgate/app"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/gateway/replay"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

// withHistory runs work on this workspace's past calls.
func (o *options) withHistory(q *auditQuery, work func(*replay.History) error) error {
	if err := q.complete(); err != nil {
		return err
	}
	a, err := o.open(app.OneShot)
	if err != nil {
		return err
	}
	defer a.Close()
	printFindings(a)
	history := historyOf(a, q.filter)
	history.KeepModes = a.Config().Permissions.DefaultMode == string(tool.ModeDefault) && o.settingsFlags().Mode == ""
	return work(history)
}

func historyOf(a *app.App, filter audit.Filter) *replay.History {
	return &replay.History{
		Log: a.Audit, Filter: filter, Account: a.Owner.Account(),
		Check: func(ctx context.Context, call tool.Call) (replay.Judgement, error) {
			now, err := check(ctx, a, call)
			return replay.Judgement{Verdict: now.Decision, Reason: now.Reason, Suggested: now.Suggested}, err
		},
	}
}

func auditSuggestCommand(o *options, q *auditQuery) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "suggest",
		Short: "Propose the narrow allow rules that would have saved the most prompts",
		Long:  "Propose the narrow allow rules that would have saved the most prompts in this workspace. A rule that covers a call which a person declined is never proposed.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return o.withHistory(q, func(history *replay.History) error {
				return printSuggestions(cmd.Context(), history, all, q.asJSON)
			})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "also list rules that were needed only once, or that name a command which destroys")
	return o.addSettingsFlags(cmd)
}

func printSuggestions(ctx context.Context, history *replay.History, all, asJSON bool) error {
	suggestions, err := history.Suggest(ctx)
	if err != nil {
		return err
	}
	if found := len(suggestions); !all {
		suggestions = replay.Best(suggestions)
		if leftOut := found - len(suggestions); leftOut > 0 {
			defer tell(fmt.Sprintf("--all lists %d more, which were seldom needed or could destroy something", leftOut))
		}
	}
	if asJSON {
		return printJSON(suggestions)
	}
	if len(suggestions) == 0 {
		fmt.Println("There is no rule to propose.")
	}
	rows := newTable("PROMPTS", "RULE FOR permissions.allow", "FOR EXAMPLE")
	for _, s := range suggestions {
		rows.add(fmt.Sprint(s.Prompts), s.Rule, clipCell(s.Example))
	}
	printTables(rows)
	savings, err := history.ContainedSavings(ctx)
	if savings.Saved > 0 {
		fmt.Printf("\n%s\nTo use it, %s.\n", savings, howToContain)
	}
	return err
}

func auditReplayCommand(o *options, q *auditQuery) *cobra.Command {
	return o.addSettingsFlags(&cobra.Command{
		Use:   "replay --settings FILE",
		Short: "Show which past decisions new rules would change",
		Long:  "Show which past decisions in this workspace would change with FILE laid over the present settings. Nothing runs.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return o.withHistory(q, func(history *replay.History) error {
				printChanges := printChangesAsTable
				if q.asJSON {
					printChanges = printChangesAsJSON
				}
				totals, err := printChanges(cmd.Context(), history)
				if totals.Unjudged > 0 {
					fmt.Fprintf(os.Stderr, "toolgate: %d calls cannot be judged again, as their input was masked or cut.\n", totals.Unjudged)
				}
				return err
			})
		},
	})
}

// printChangesAsTable prints page by page, since every call in the log may change.
func printChangesAsTable(ctx context.Context, history *replay.History) (replay.Totals, error) {
	const pageRows = 1000
	page := newTable("TIME", "CHANGE", "TOOL", "CALL", "WHY")
	totals, err := history.Changes(ctx, func(c replay.Change) {
		page.add(c.Time.Local().Format(time.DateTime), c.Was+" -> "+string(c.Now), c.Tool, clipCell(c.Call), c.Reason)
		if len(*page) > pageRows {
			printTables(page)
			*page = (*page)[:1] // the heading
		}
	})
	if err != nil {
		return totals, err
	}
	printTables(page)
	fmt.Printf("%d of %d decisions would change.\n", totals.Changed, totals.Judged)
	return totals, nil
}

// printChangesAsJSON prints an array, a line for each change as it is found.
func printChangesAsJSON(ctx context.Context, history *replay.History) (replay.Totals, error) {
	// Each line waits for the next, which shows whether it needs a comma.
	line, separator := "[", ""
	totals, err := history.Changes(ctx, func(c replay.Change) {
		printText(os.Stdout, line+separator)
		line, separator = "  "+string(rawjson.Encode(c)), ","
	})
	if err == nil {
		printText(os.Stdout, line+"\n]")
	}
	return totals, err
}
