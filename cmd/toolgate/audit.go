package main

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

// auditQuery is the flags that the audit commands share.
type auditQuery struct {
	filter audit.Filter
	since  string
	asJSON bool
}

func auditCommand(o *options) *cobra.Command {
	q := &auditQuery{}
	var follow, here bool
	var limit int
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "Show past calls",
		Example: "  toolgate audit --decision deny --since 24h\n  toolgate audit --tool 'github__*' --follow",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			places, err := o.places()
			if err != nil {
				return err
			}
			if err := q.complete(); err != nil {
				return err
			}
			if here {
				q.filter.Workspace = places.Workspace
			}
			records, live := []*audit.Record{}, false
			keep := func(record *audit.Record) {
				switch {
				case !q.filter.Matches(record):
				case live:
					q.printLine(record)
				case limit > 0 && len(records) >= limit:
					records = append(records[1:], record)
				default:
					records = append(records, record)
				}
			}
			printKept := func() {
				for _, record := range records {
					q.printLine(record)
				}
				live = true
			}
			database, log := o.storage(places)
			defer database.Close()
			if follow {
				return log.Follow(cmd.Context(), keep, printKept)
			}
			records, err = log.Query(cmd.Context(), q.filter, limit)
			if err != nil {
				return err
			}
			if q.asJSON {
				return printJSON(records)
			}
			printKept()
			return nil
		},
	}
	shared := cmd.PersistentFlags()
	shared.StringVar(&q.filter.Tool, "tool", "", "only this tool's calls; a `glob` works")
	shared.StringVar(&q.filter.Account, "user", "", "only this user's")
	shared.StringVar(&q.filter.Conversation, "conversation", "", "only this conversation's")
	shared.StringVar(&q.filter.Decision, "decision", "", "allow, ask or deny")
	shared.StringVar(&q.filter.Outcome, "outcome", "", "ok, error, refused, invalid, cancelled or running")
	shared.StringVar(&q.filter.Text, "grep", "", "only calls whose input or reason has this `text`, in any letter case")
	shared.StringVar(&q.filter.AnsweredBy, "approver", "", "only those that this `person` allowed or declined")
	shared.StringVar(&q.since, "since", "", "only from this `time`: 2h, 7d, 2027-01-31 or RFC 3339")
	shared.BoolVar(&q.asJSON, "json", false, "print JSON: an array, or with --follow a line for each call")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on with new calls")
	cmd.Flags().BoolVar(&here, "here", false, "only this workspace's")
	cmd.Flags().IntVarP(&limit, "limit", "n", 100, "how many of the latest to show; 0 for all")
	cmd.AddCommand(auditSuggestCommand(o, q), auditReplayCommand(o, q))
	return cmd
}

// complete checks the flags and completes the filter.
func (q *auditQuery) complete() error { return cmp.Or(q.filter.Check(), q.parseSince()) }

func (q *auditQuery) parseSince() error {
	if q.since == "" {
		return nil
	}
	var days int
	if _, err := fmt.Sscanf(q.since, "%dd\n", &days); err == nil {
		q.filter.Since = time.Now().AddDate(0, 0, -days)
		return nil
	}
	if age, err := time.ParseDuration(q.since); err == nil {
		q.filter.Since = time.Now().Add(-age)
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, q.since, time.Local); err == nil {
			q.filter.Since = at
			return nil
		}
	}
	return fmt.Errorf("--since %q is not an age such as 2h or 7d, nor a date such as 2027-01-31", q.since)
}

func (q *auditQuery) printLine(r *audit.Record) {
	if q.asJSON {
		printText(os.Stdout, string(tool.JSON(r)))
		return
	}
	outcome := string(r.Outcome)
	if r.SentAway() {
		outcome = "asked"
	}
	line := fmt.Sprintf("%s  %s  %-5s  %-9s  %s  %s", r.Time.Local().Format(time.DateTime), r.Account, cmp.Or(r.Decision, "-"), outcome, r.Tool, clipCell(r.Summary()))
	if grounds := cmp.Or(r.Answer, r.Rule); grounds != "" {
		line += "  [" + grounds + "]"
	}
	fmt.Println(termtext.Line(line, 300))
}
