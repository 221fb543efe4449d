package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// rejudged is a past call with the decision that it would get now.
type rejudged struct {
	record *audit.Record
	now    verdict
}

// rejudge puts this workspace's past calls to the present rules. It also counts those whose record is too masked or cut for that.
func (o *options) rejudge(ctx context.Context, q *auditQuery) (calls []rejudged, unjudged int, err error) {
	if err := q.settle(); err != nil {
		return nil, 0, err
	}
	a, err := o.open(oneShot)
	if err != nil {
		return nil, 0, err
	}
	defer a.Close()
	a.printFindings()
	err = a.audit.Read(ctx, func(r *audit.Record) {
		if r.Decision == "" || !q.filter.Matches(r) || r.Workspace != a.places.Workspace && !fspath.Within(a.places.Workspace, r.Workspace) {
			return
		}
		conversation := tool.NewConversation(a.account())
		conversation.SetRoot(r.Workspace)
		conversation.SetDir(r.Dir)
		// Rules that choose no mode are tried in the one that the call was made in.
		if a.config().Permissions.DefaultMode == string(tool.ModeDefault) && o.settingsFlags().Mode == "" {
			conversation.SetMode(tool.Mode(r.Mode))
		}
		now, err := a.check(ctx, tool.Call{Tool: r.Tool, Input: r.Input, Conversation: conversation})
		if err != nil || !r.Judgeable() {
			unjudged++
			return
		}
		calls = append(calls, rejudged{r, now})
	})
	return calls, unjudged, err
}

// suggestion is an allow rule with the number of prompts that it would have saved.
type suggestion struct {
	Rule    string `json:"rule"`
	Prompts int    `json:"prompts"`
	Example string `json:"example"`
}

func auditSuggestCommand(o *options, q *auditQuery) *cobra.Command {
	return o.addSettingsFlags(&cobra.Command{
		Use:   "suggest",
		Short: "Propose the narrow allow rules that would have saved the most prompts",
		Long:  "Propose the narrow allow rules that would have saved the most prompts in this workspace. A rule that covers a call which a person declined is never proposed.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			calls, _, err := o.rejudge(cmd.Context(), q)
			if err != nil {
				return err
			}
			suggestions := suggest(calls)
			if q.asJSON {
				return printJSON(suggestions)
			}
			if len(suggestions) == 0 {
				fmt.Println("No rule would have saved a prompt.")
			}
			rows := newTable("PROMPTS", "RULE FOR permissions.allow", "FOR EXAMPLE")
			for _, s := range suggestions {
				rows.add(fmt.Sprint(s.Prompts), s.Rule, clipCell(s.Example))
			}
			printTables(rows)
			return nil
		},
	})
}

func suggest(calls []rejudged) []suggestion {
	byRule, declined, waited := map[string]suggestion{}, map[string]bool{}, map[string]bool{}
	for _, call := range calls {
		r := call.record
		// A call that was refused with an id, and ran when repeated, was one prompt.
		repeat := r.Answer != "" && waited[r.Approval]
		waited[r.Approval] = r.Answer == ""
		for _, rule := range call.now.Suggested {
			if r.Answer == string(approval.Denied) {
				declined[rule] = true
			}
			if r.Decision == string(policy.Ask) && !repeat {
				byRule[rule] = suggestion{Rule: rule, Prompts: byRule[rule].Prompts + 1, Example: r.Summary()}
			}
		}
	}
	maps.DeleteFunc(byRule, func(rule string, _ suggestion) bool { return declined[rule] })
	suggestions := slices.AppendSeq([]suggestion{}, maps.Values(byRule))
	slices.SortFunc(suggestions, func(a, b suggestion) int { return cmp.Or(b.Prompts-a.Prompts, strings.Compare(a.Rule, b.Rule)) })
	return suggestions
}

// change is a past call that the present rules decide otherwise.
type change struct {
	Time   time.Time      `json:"time"`
	Tool   string         `json:"tool"`
	Call   string         `json:"call"`
	Was    string         `json:"was"`
	Now    policy.Verdict `json:"now"`
	Reason string         `json:"reason"`
}

func auditReplayCommand(o *options, q *auditQuery) *cobra.Command {
	return o.addSettingsFlags(&cobra.Command{
		Use:   "replay --settings FILE",
		Short: "Show which past decisions new rules would change",
		Long:  "Show which past decisions in this workspace would change with FILE laid over the present settings. Nothing runs.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			calls, unjudged, err := o.rejudge(cmd.Context(), q)
			if err != nil {
				return err
			}
			changes := []change{}
			for _, call := range calls {
				if call.changed() {
					r := call.record
					changes = append(changes, change{r.Time, r.Tool, r.Summary(), r.Decision, call.now.Decision, call.now.Reason})
				}
			}
			if unjudged > 0 {
				fmt.Fprintf(os.Stderr, "toolgate: %d calls cannot be judged again, as their input was masked or cut.\n", unjudged)
			}
			if q.asJSON {
				return printJSON(changes)
			}
			rows := newTable("TIME", "CHANGE", "TOOL", "CALL", "WHY")
			for _, c := range changes {
				rows.add(c.Time.Local().Format(time.DateTime), c.Was+" -> "+string(c.Now), c.Tool, clipCell(c.Call), c.Reason)
			}
			printTables(rows)
			fmt.Printf("%d of %d decisions would change.\n", len(changes), len(calls))
			return nil
		},
	})
}

// changed leaves out what hooks and session grants decided, unless a rule would now overrule them.
func (c rejudged) changed() bool {
	r, now := c.record, c.now
	switch {
	case string(now.Decision) == r.Decision:
		return false
	case strings.HasPrefix(r.Rule, "hook: ") && r.Decision != string(policy.Allow):
		return now.Decision == policy.Deny
	case r.Source == policy.SourceSession || r.Source == policy.SourceHook:
		return now.Decision == policy.Deny || now.Decision == policy.Ask && now.Suggested == nil
	default:
		return true
	}
}
