package approval

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/tool"
)

// Store is the table of approvals.
type Store struct {
	store *store.Store
}

// NewStore returns the approvals kept in s.
func NewStore(s *store.Store) *Store {
	return &Store{store: s}
}

const columns = "id, principal, call_fingerprint, request, verdict, settled_by, created_at, expires_at"

// maxListedPreview is how much of a preview comes with an approval.
const maxListedPreview = 64 << 10

// Call says what an approval is bound to.
type Call struct {
	Account string
	// Caller names the conversation, and Fingerprint all that the call would do.
	Caller, Fingerprint string
	// Inherits, if set, reports whether the caller may use the answer to another conversation's identical call.
	Inherits func(*Approval) bool
}

// Open returns the live approval for a call, making a pending one if there is none.
func (s *Store) Open(ctx context.Context, call Call, request Request, lifetime time.Duration) (approval *Approval, isNew bool, err error) {
	whole := ""
	if start, isCut := termtext.Clip(request.Preview, maxListedPreview); isCut {
		whole = string(tool.JSON(request.Preview))
		request.Preview, request.Omitted = start, len(request.Preview)-len(start)
	}
	now := time.Now()
	id := strings.ToLower(rand.Text()[:10])
	err = s.store.Tx(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM approvals WHERE expires_at <= $1`, now.UnixMilli()); err != nil {
			return err
		}
		approval, err = findFor(ctx, tx, call)
		if approval != nil || err != nil {
			return err
		}
		approval, err = scan(tx.QueryRowContext(ctx, `
			INSERT INTO approvals (id, principal, fingerprint, call_fingerprint, request, whole_preview, created_at, expires_at, has_approvers)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
			ON CONFLICT (principal, fingerprint) DO UPDATE SET principal = excluded.principal
			RETURNING `+columns,
			id, call.Account, call.key(), call.Fingerprint, string(tool.JSON(request)), whole, now.UnixMilli(), now.Add(lifetime).UnixMilli(), request.Approvers != nil))
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `
			DELETE FROM approvals WHERE principal = $1 AND verdict = '' AND id <> $2 AND id NOT IN (
				SELECT id FROM approvals WHERE principal = $1 AND verdict = '' ORDER BY created_at DESC LIMIT $3)`,
			call.Account, approval.ID, MaxPending)
		return err
	})
	return approval, err == nil && approval.ID == id, err
}

func (c Call) key() string { return rawjson.Digest(c.Caller, c.Fingerprint) }

// findFor returns the caller's own approval, or else an answered one that it inherits, or nil.
func findFor(ctx context.Context, tx *sql.Tx, call Call) (*Approval, error) {
	own, err := scan(tx.QueryRowContext(ctx, `SELECT `+columns+` FROM approvals WHERE principal = $1 AND fingerprint = $2`, call.Account, call.key()))
	if !errors.Is(err, sql.ErrNoRows) {
		return own, err
	}
	other, err := scan(tx.QueryRowContext(ctx, `
		SELECT `+columns+` FROM approvals WHERE principal = $1 AND call_fingerprint = $2 AND verdict NOT IN ('', 'session')
		ORDER BY created_at LIMIT 1`, call.Account, call.Fingerprint))
	if errors.Is(err, sql.ErrNoRows) || err == nil && (call.Inherits == nil || !call.Inherits(other)) {
		return nil, nil
	}
	return other, err
}

// WholePreview puts back into an approval the part of its preview that was omitted.
func (s *Store) WholePreview(ctx context.Context, a *Approval) error {
	if a.Omitted == 0 {
		return nil
	}
	return s.store.Each(ctx, func(rows *sql.Rows) error {
		var whole []byte
		if err := rows.Scan(&whole); err != nil {
			return err
		}
		a.Omitted = 0
		return json.Unmarshal(whole, &a.Preview)
	}, `SELECT whole_preview FROM approvals WHERE id = $1`, a.ID)
}

// Withdraw deletes an approval whose call no longer needs it.
func (s *Store) Withdraw(ctx context.Context, id string) error {
	_, err := s.store.Exec(ctx, `DELETE FROM approvals WHERE id = $1`, id)
	return err
}

// Get returns a live approval, answered or not.
func (s *Store) Get(ctx context.Context, id string) (*Approval, error) {
	return s.one(ctx, `SELECT `+columns+` FROM approvals WHERE id = $1 AND expires_at > $2`, id, time.Now().UnixMilli())
}

// Use takes an answered approval away. Of several callers, one gets it and the others ErrNotPending.
func (s *Store) Use(ctx context.Context, id string) (*Approval, error) {
	return s.one(ctx, `DELETE FROM approvals WHERE id = $1 AND expires_at > $2 AND verdict <> '' RETURNING `+columns, id, time.Now().UnixMilli())
}

// Pending lists what waits, oldest first. An account of "" means everyone.
func (s *Store) Pending(ctx context.Context, account string) ([]*Approval, error) {
	pending := []*Approval{}
	err := s.eachPending(ctx, `$2 IN ('', principal)`, account, func(a *Approval) { pending = append(pending, a) })
	return pending, err
}

// Concerning visits what Pending lists, and others' approvals that have approvers, of which [Approval.AnswerableBy] tells whose they are.
func (s *Store) Concerning(ctx context.Context, account string, visit func(*Approval)) error {
	return s.eachPending(ctx, `($2 IN ('', principal) OR has_approvers)`, account, visit)
}

func (s *Store) eachPending(ctx context.Context, condition, account string, visit func(*Approval)) error {
	return s.store.Each(ctx, func(rows *sql.Rows) error {
		approval, err := scan(rows)
		if err == nil {
			visit(approval)
		}
		return err
	}, `SELECT `+columns+` FROM approvals WHERE verdict = '' AND expires_at > $1 AND `+condition+` ORDER BY created_at, id`, time.Now().UnixMilli(), account)
}

func (s *Store) one(ctx context.Context, query string, args ...any) (*Approval, error) {
	db, err := s.store.DB(ctx)
	if err != nil {
		return nil, err
	}
	approval, err := scan(db.QueryRowContext(ctx, query, args...))
	if errors.Is(err, sql.ErrNoRows) {
		return nil, ErrNotPending
	}
	return approval, err
}

func scan(row interface{ Scan(...any) error }) (*Approval, error) {
	var a Approval
	var request []byte
	var created, expires int64
	if err := row.Scan(&a.ID, &a.Account, &a.fingerprint, &request, &a.Verdict, &a.AnsweredBy, &created, &expires); err != nil {
		return nil, err
	}
	a.Created, a.Expires = time.UnixMilli(created), time.UnixMilli(expires)
	var stored document
	if err := json.Unmarshal(request, &stored); err != nil {
		return nil, fmt.Errorf("approval %s is damaged: %w", a.ID, err)
	}
	a.Request, a.Note = stored.Request, stored.Note
	return &a, nil
}
