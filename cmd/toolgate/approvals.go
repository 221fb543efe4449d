package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"

	"github.com/toolgate/toolgate/app"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/approval"
)

const watchInterval = 250 * time.Millisecond

// approvalStore is where a person at a terminal answers approvals.
type approvalStore struct {
	approval.Desk
}

// withApprovals adapts work to a command.
func (o *options) withApprovals(work func(ctx context.Context, d approvalStore, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		places, err := o.places()
		if err != nil {
			return err
		}
		database, log := o.storage(places)
		defer database.Close()
		defer log.Close()
		return work(cmd.Context(), approvalStore{app.NewDesk(places, database, log)}, args)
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
			rows := newTable("ID", "AGE", "WHO", "CLIENT", "WHERE", "TOOL", "CALL")
			for _, p := range pending {
				rows.add(p.ID, time.Since(p.Created).Round(time.Second).String(), p.Account, cmp.Or(p.Client, "-"), p.Dir, p.Tool, clipCell(p.Preview))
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
		Short: "Let a waiting call run",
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
			refusals, err := d.complete(ctx, pending)
			if err != nil {
				return err
			}
			shown := pending.Describe()
			if caution := pending.Caution(refusals); caution != "" && verdict != approval.Once {
				shown += "\n\n" + caution
			}
			if err := confirm(fmt.Sprintf("%s\n\nAllow %s?", shown, pending.Grants(verdict))); err != nil {
				return err
			}
			return d.record(ctx, pending.ID, approval.Answer{Verdict: verdict})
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
			return d.record(ctx, args[0], approval.Answer{Verdict: approval.Denied, Note: strings.Join(args[1:], " ")})
		}),
	}
}

// complete gives an approval its whole preview, and returns the calls that its user has refused.
func (d approvalStore) complete(ctx context.Context, pending *approval.Approval) ([]*approval.Approval, error) {
	if err := d.WholePreview(ctx, pending); err != nil {
		return nil, err
	}
	return d.Refusals(ctx, pending.Account)
}

func (d approvalStore) record(ctx context.Context, id string, answer approval.Answer) error {
	if err := d.Answer(ctx, id, answer, app.UserName()); err != nil {
		return err
	}
	if answer.Verdict == approval.Denied {
		fmt.Println("Denied.")
	} else {
		fmt.Println("Approved. The call runs now if it is still waiting, and else when it is repeated.")
	}
	return nil
}

func (d approvalStore) watch(ctx context.Context) error {
	t, err := openTerminal()
	if err != nil {
		return err
	}
	defer t.close()
	ctx, stop := untilSignalled(ctx)
	defer stop()
	leave, err := d.stayPresent(ctx)
	if err != nil {
		return err
	}
	defer leave()
	defer context.AfterFunc(ctx, t.close)()
	fmt.Fprintln(t.out, "Waiting for calls to approve. Ctrl-C stops.")
	for err == nil && pause.For(ctx, watchInterval) == nil {
		err = d.askAboutOldest(ctx, t)
	}
	if ctx.Err() != nil || errors.Is(err, tool.ErrNoAnswer) {
		return nil // the person has left
	}
	return err
}

// stayPresent has calls wait for this terminal's answer, until leave is called.
func (d approvalStore) stayPresent(ctx context.Context) (leave func(), err error) {
	id, holderOfState := rand.Text(), &tool.Account{}
	if err := d.Watch(ctx, id, holderOfState); err != nil {
		return nil, err
	}
	present, stop := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for pause.For(present, approval.WatchLifetime/5) == nil {
			_ = d.Watch(present, id, holderOfState) // listing the approvals meets the same error
		}
	})
	return func() {
		stop()
		renewing.Wait()
		_ = d.StopWatching(context.WithoutCancel(ctx), id) // it lapses by itself
	}, nil
}

func (d approvalStore) askAboutOldest(ctx context.Context, t *terminal) error {
	pending, err := d.Pending(ctx, "")
	i := slices.IndexFunc(pending, func(p *approval.Approval) bool { return p.Approvers == nil })
	if err != nil || i < 0 {
		return err
	}
	oldest := pending[i]
	refusals, err := d.complete(ctx, oldest)
	if err != nil {
		return err
	}
	fmt.Fprintln(t.out)
	if oldest.Client != "" {
		fmt.Fprintf(t.out, "From %s, conversation %s:\n", termtext.Line(oldest.Client, 64), oldest.Conversation)
	}
	answer, err := t.ask(gateway.Question(oldest, refusals))
	if err != nil {
		return err
	}
	if err := d.record(ctx, oldest.ID, gateway.AnswerOf(answer)); err != nil {
		printText(os.Stderr, err.Error())
	}
	return nil
}
