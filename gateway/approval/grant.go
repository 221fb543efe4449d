package approval

import (
	"context"
	"database/sql"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// Grant is something allowed until a conversation ends: a rule, or else one exact call.
type Grant struct {
	ID   string
	Rule string
	// Fingerprint and Summary are those of the exact call.
	Fingerprint, Summary string
	// Approval is the id of the one whose answer gave it, if one did.
	Approval string
	GivenBy  string
	Given    time.Time
}

// RuleGrants returns a grant for each rule.
func RuleGrants(rules []string, by string) (grants []Grant) {
	for _, rule := range rules {
		grants = append(grants, Grant{Rule: rule, GivenBy: by})
	}
	return grants
}

// ConversationGrants returns what the approval's answer allows for the rest of its conversation.
func (a *Approval) ConversationGrants() []Grant {
	if !a.Verdict.IsLasting() || a.Saves(a.Verdict) {
		return nil
	}
	grants := RuleGrants(a.rulesFor(a.Verdict), a.AnsweredBy)
	if grants == nil || a.LeavesSandbox {
		grants = append(grants, Grant{Fingerprint: a.fingerprint, Summary: a.Tool + " " + a.Summary, GivenBy: a.AnsweredBy})
	}
	for i := range grants {
		grants[i].Approval = a.ID
	}
	return grants
}

// Grant adds to a conversation's grants.
func (s *Store) Grant(ctx context.Context, account, conversation string, grants []Grant) error {
	return s.store.Tx(ctx, func(tx *sql.Tx) error { return insertGrants(ctx, tx, account, conversation, grants) })
}

func insertGrants(ctx context.Context, tx *sql.Tx, account, conversation string, grants []Grant) error {
	for _, g := range grants {
		_, err := tx.ExecContext(ctx, `
			INSERT INTO grants (conversation, id, principal, rule, fingerprint, summary, approval, given_by, given_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING`,
			conversation, rawjson.Digest(g.Rule, g.Fingerprint)[:16], account, g.Rule, g.Fingerprint, g.Summary, g.Approval, g.GivenBy, time.Now().UnixMilli())
		if err != nil {
			return err
		}
	}
	return nil
}

// Grants lists a conversation's, oldest first. An account of "" means anyone's conversation.
func (s *Store) Grants(ctx context.Context, account, conversation string) (grants []Grant, err error) {
	err = s.store.Each(ctx, func(rows *sql.Rows) error {
		var g Grant
		var given int64
		err := rows.Scan(&g.ID, &g.Rule, &g.Fingerprint, &g.Summary, &g.Approval, &g.GivenBy, &given)
		g.Given = time.UnixMilli(given)
		grants = append(grants, g)
		return err
	}, `SELECT id, rule, fingerprint, summary, approval, given_by, given_at FROM grants
		WHERE conversation = $1 AND $2 IN ('', principal) ORDER BY given_at, id`, conversation, account)
	return grants, err
}

// TakeBack ends a grant, and with it the yes that gave it if no call has used that yet.
func (s *Store) TakeBack(ctx context.Context, conversation string, grant Grant) error {
	if err := s.Withdraw(ctx, grant.Approval); err != nil {
		return err
	}
	_, err := s.store.Exec(ctx, `DELETE FROM grants WHERE conversation = $1 AND id = $2`, conversation, grant.ID)
	return err
}

// EndGrants deletes all of a conversation's grants.
func (s *Store) EndGrants(ctx context.Context, conversation string) error {
	_, err := s.store.Exec(ctx, `DELETE FROM grants WHERE conversation = $1`, conversation)
	return err
}
