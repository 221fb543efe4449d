package approval

import (
	"context"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/tool"
)

// Desk takes the answers that are given away from the call, in the console or a terminal.
// Each is stored, audited and saved at once, whether or not the call ever comes back.
type Desk struct {
	*Store
	Audit *audit.Log
	// Save adds what "always" grants to the settings of the approval's account and project.
	Save func(context.Context, *Approval) error
}

// Answer is [Store.Answer], with all that follows from it.
func (d Desk) Answer(ctx context.Context, id string, answer Answer, by string) error {
	return d.take(ctx, id, answer, by, func() error { return d.Store.Answer(ctx, id, answer, by) })
}

// AnswerAs is [Store.AnswerAs], with all that follows from it.
func (d Desk) AnswerAs(ctx context.Context, id string, answer Answer, person *tool.Account) error {
	return d.take(ctx, id, answer, person.Name, func() error { return d.Store.AnswerAs(ctx, id, answer, person) })
}

func (d Desk) take(ctx context.Context, id string, answer Answer, by string, record func() error) error {
	a, err := d.Get(ctx, id)
	if err != nil {
		return err
	}
	given := time.Now() // ahead of the call that it lets through
	if err := record(); err != nil {
		return err
	}
	a.Answer, a.AnsweredBy = answer, by
	if err := d.Audit.Finish(a.forHistory().auditRecord(given)); err != nil {
		return fmt.Errorf("the answer stands, but is not in the audit log: %w", err)
	}
	if !a.Saves(a.Verdict) {
		return nil
	}
	if err := d.Save(ctx, a); err != nil {
		return fmt.Errorf("the call is approved, but the rule was not saved: %w", err)
	}
	return nil
}

func (a Approval) auditRecord(given time.Time) *audit.Record {
	input := struct {
		Tool  string   `json:"tool"`
		Call  string   `json:"call"`
		Note  string   `json:"note,omitempty"`
		Rules []string `json:"rules,omitempty"`
	}{Tool: a.Tool, Call: a.Summary, Note: a.Note, Rules: a.rulesFor(a.Verdict)}
	return &audit.Record{
		Time: given, ID: "answer_" + a.ID, Account: a.Account, Conversation: a.Conversation, Client: a.Client, Workspace: a.Workspace,
		Tool: audit.AnswerTool, Input: tool.JSON(input), Approval: a.ID, Answer: string(a.Verdict), AnsweredBy: a.AnsweredBy, Outcome: audit.OK,
	}
}
