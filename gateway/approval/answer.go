package approval

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// history is how long answers and grants are kept.
const history = 30 * 24 * time.Hour

// Answer records the verdict of the caller, or of someone who holds the state itself. It cannot allow what needs an approver.
func (s *Store) Answer(ctx context.Context, id string, answer Answer, by string) error {
	pending, err := s.Get(ctx, id)
	if err != nil {
		return err
	}
	if answer.Verdict != Denied && pending.Approvers != nil {
		return pending.NotYours()
	}
	return s.record(ctx, pending, answer, by)
}

// AnswerAs records the verdict of one of a team's people, if it is theirs to give. An approver allows one call only.
func (s *Store) AnswerAs(ctx context.Context, id string, answer Answer, person *tool.Account) error {
	pending, err := s.Get(ctx, id)
	switch {
	case err != nil:
		return err
	case !pending.AnswerableBy(person) && pending.Account != person.Name:
		return ErrNotPending
	case !pending.AnswerableBy(person), pending.Approvers != nil && answer.Verdict != Once && answer.Verdict != Denied:
		return pending.NotYours()
	}
	return s.record(ctx, pending, answer, person.Name)
}

// document is the JSON in the column request.
type document struct {
	Request
	Note string `json:"note,omitempty"`
}

// record stores an answer with what it grants the conversation, and gives the call a full lifetime again to come back.
func (s *Store) record(ctx context.Context, pending *Approval, answer Answer, by string) error {
	answer.Note, _ = termtext.Clip(strings.TrimSpace(answer.Note), maxNoteBytes)
	now := time.Now()
	return s.store.Tx(ctx, func(tx *sql.Tx) error {
		answered, err := scan(tx.QueryRowContext(ctx, `
			UPDATE approvals SET verdict = $3, settled_by = $4, request = $5, expires_at = $2 + expires_at - created_at
			WHERE id = $1 AND expires_at > $2 AND verdict = '' RETURNING `+columns,
			pending.ID, now.UnixMilli(), string(answer.Verdict), by, string(tool.JSON(document{pending.Request, answer.Note}))))
		if errors.Is(err, sql.ErrNoRows) {
			return ErrNotPending
		}
		if err != nil {
			return err
		}
		if err := insertGrants(ctx, tx, answered.Account, answered.Conversation, answered.ConversationGrants()); err != nil {
			return err
		}
		for _, purge := range []string{`DELETE FROM answers WHERE answered_at < $1`, `DELETE FROM grants WHERE given_at < $1`} {
			if _, err := tx.ExecContext(ctx, purge, now.Add(-history).UnixMilli()); err != nil {
				return err
			}
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO answers (id, principal, verdict, approval, answered_at) VALUES ($1, $2, $3, $4, $5)`,
			answered.ID, answered.Account, string(answered.Verdict), string(tool.JSON(answered.forHistory())), now.UnixMilli())
		return err
	})
}

// forHistory leaves out what is not masked.
func (a Approval) forHistory() Approval {
	a.Preview, a.Omitted, a.Reason, a.Description = "", 0, "", ""
	if a.RulesHoldSecret {
		a.Rules, a.Excluded = nil, nil
	}
	return a
}

// Answered returns, by id, those of these approvals that have been answered, used or not. They have no preview.
func (s *Store) Answered(ctx context.Context, ids ...string) (map[string]*Approval, error) {
	found := map[string]*Approval{}
	for batch := range slices.Chunk(ids, 500) {
		places, args := make([]string, len(batch)), make([]any, len(batch))
		for i, id := range batch {
			places[i], args[i] = fmt.Sprint("$", i+1), id
		}
		err := s.eachAnswer(ctx, func(a *Approval) { found[a.ID] = a }, `id IN (`+strings.Join(places, ", ")+`)`, args...)
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Refusals lists the latest calls of an account that a person has declined. An account of "" means everyone.
func (s *Store) Refusals(ctx context.Context, account string) (refused []*Approval, err error) {
	err = s.eachAnswer(ctx, func(a *Approval) { refused = append(refused, a) },
		`verdict = 'denied' AND $1 IN ('', principal) ORDER BY answered_at DESC LIMIT 200`, account)
	return refused, err
}

func (s *Store) eachAnswer(ctx context.Context, visit func(*Approval), condition string, args ...any) error {
	return s.store.Each(ctx, func(rows *sql.Rows) error {
		var stored []byte
		var answered Approval
		if err := rows.Scan(&stored); err != nil {
			return err
		}
		if err := json.Unmarshal(stored, &answered); err != nil {
			return err
		}
		visit(&answered)
		return nil
	}, `SELECT approval FROM answers WHERE `+condition, args...)
}

// Caution says which refused calls the rules on offer would cover too, or is "".
func (a *Approval) Caution(refusals []*Approval) string {
	const mostNamed = 3
	for _, rule := range slices.Concat(a.Rules, a.rulesFor(Edits)) {
		var covered []string
		for _, refused := range refusals {
			sameProject := refused.Account == a.Account && refused.Workspace == a.Workspace
			isNew := refused.Summary != a.Summary && !slices.Contains(covered, refused.Summary)
			if sameProject && isNew && len(covered) < mostNamed && policy.Covers(rule, refused.Rules) {
				covered = append(covered, refused.Summary)
			}
		}
		if covered != nil {
			return "The rule " + rule + " would also cover what you refused earlier: `" + strings.Join(covered, "`, `") + "`."
		}
	}
	return ""
}
