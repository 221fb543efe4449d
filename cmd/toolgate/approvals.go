package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/app"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/approval"
)

const watchInterval = 250 * time.Millisecond

// approvalStore is where a person answers approvals. It reads no settings, so it works while they are broken.
type approvalStore struct {
	*approval.Store
	places config.Places
}

// withApprovals adapts work to a command.
func (o *options) withApprovals(work func(ctx context.Context, d approvalStore, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		places, err := o.places()
		if err != nil {
			return err
		}
		database, _ := o.storage(places)
		defer database.Close()
		return work(cmd.Context(), approvalStore{approval.NewStore(database), places}, args)
	}
}

func approvalsCommand(o *options) *cobra.Command {
	var asJSON, watch bool
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "List the calls that wait for a person",
		Args:  cobra.NoArgs,
		RunE: o.withApprovals(func(ctx context.Context, d approvalStore, _ []string) error {
			if watch {
				return d.watch(ctx)
			}
			pending, err := d.Pending(ctx, "")
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(pending)
			case len(pending) == 0:
				fmt.Println("Nothing waits for approval.")
			}
			rows := newTable("ID", "AGE", "WHO", "WHERE", "TOOL", "CALL")
			for _, p := range pending {
				rows.add(p.ID, time.Since(p.Created).Round(time.Second).String(), p.Account, p.Dir, p.Tool, clipCell(p.Preview))
			}
			printTables(rows)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&watch, "watch", false, "ask about each one as it arrives")
	return cmd
}

func approveCommand(o *options) *cobra.Command {
	var session, always, edits bool
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Let a waiting call run when it is repeated",
		Args:  cobra.ExactArgs(1),
		RunE: o.withApprovals(func(ctx context.Context, d approvalStore, args []string) error {
			verdict := approval.Once
			switch {
			case session:
				verdict = approval.Session
			case always:
				verdict = approval.Always
			case edits:
				verdict = approval.Edits
			}
			pending, err := d.Get(ctx, args[0])
			if err != nil {
				return err
			}
			if pending.Verdict != approval.Pending {
				return approval.ErrNotPending
			}
			if pending.Approvers != nil {
				return pending.NotYours()
			}
			if err := confirm(fmt.Sprintf("%s\n\nAllow %s?", pending.Describe(), pending.Grants(verdict))); err != nil {
				return err
			}
			return d.record(ctx, pending, approval.Answer{Verdict: verdict})
		}),
	}
	cmd.Flags().BoolVar(&session, "session", false, "allow calls like it until the conversation ends")
	cmd.Flags().BoolVar(&always, "always", false, "save a rule for calls like it")
	cmd.Flags().BoolVar(&edits, "edits", false, "for an edit, allow all edits in the workspace until the conversation ends")
	cmd.MarkFlagsMutuallyExclusive("session", "always", "edits")
	return cmd
}

func denyCommand(o *options) *cobra.Command {
	return &cobra.Command{
		Use:   "deny ID [REASON]",
		Short: "Refuse a waiting call; the model is told the reason",
		Args:  cobra.MinimumNArgs(1),
		RunE: o.withApprovals(func(ctx context.Context, d approvalStore, args []string) error {
			return d.record(ctx, &approval.Approval{ID: args[0]}, approval.Answer{Verdict: approval.Denied, Note: strings.Join(args[1:], " ")})
		}),
	}
}

func (d approvalStore) record(ctx context.Context, pending *approval.Approval, answer approval.Answer) error {
	if err := d.Answer(ctx, pending.ID, answer, app.UserName()); err != nil {
		return err
	}
	if answer.Verdict == approval.Denied {
		fmt.Println("Denied.")
		return nil
	}
	// A team's server saves its user's rules itself, when the call is repeated.
	if answer.Verdict == approval.Always && pending.SavedIn == "" {
		places := d.places
		places.Workspace = pending.Workspace
		if err := pending.Save(func(addition config.Addition) error { return config.Save(places, addition) }); err != nil {
			return fmt.Errorf("the call is approved, but the rule was not saved: %w", err)
		}
	}
	fmt.Println("Approved. The call runs when it is repeated.")
	return nil
}

func (d approvalStore) watch(ctx context.Context) error {
	t, err := openTerminal()
	if err != nil {
		return err
	}
	defer t.close()
	fmt.Fprintln(t.out, "Waiting for calls to approve. Ctrl-C stops.")
	for ticks := time.Tick(watchInterval); ; <-ticks {
		pending, err := d.Pending(ctx, "")
		if err != nil {
			return err
		}
		pending = slices.DeleteFunc(pending, func(p *approval.Approval) bool { return p.Approvers != nil })
		if len(pending) == 0 {
			continue
		}
		fmt.Fprintln(t.out)
		answer, err := t.ask(gateway.Question(pending[0]))
		if err != nil {
			return nil // the person ended the input
		}
		if err := d.record(ctx, pending[0], gateway.AnswerOf(answer)); errors.Is(err, approval.ErrNotPending) {
			printText(os.Stderr, err.Error())
		} else if err != nil {
			return err
		}
	}
}
