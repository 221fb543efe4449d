// Package approval keeps the calls that wait for a person. An approval is a
// row, so any process can answer it; it is bound to one exact call, expires,
// and is deleted as it is used.
package approval

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/tool"
)

// MaxPending is how many approvals may wait for one account. Beyond it the oldest go.
const MaxPending = 200

// ErrNotPending is returned for an id that is unknown, expired or already answered.
var ErrNotPending = errors.New("no such approval is waiting: it may have expired or been answered; toolgate approvals lists those that are")

// Verdict is a person's answer.
type Verdict string

// The verdicts. Pending is the absence of one.
const (
	Pending Verdict = ""
	Once    Verdict = "once"
	Session Verdict = "session"
	Always  Verdict = "always"
	Denied  Verdict = "denied"
	// Edits allows an edit, and all others in the workspace until the conversation ends.
	Edits Verdict = "edits"
)

// maxNoteBytes is how much of a note is kept.
const maxNoteBytes = 8 << 10

// Answer is a verdict, and what the person said with it.
type Answer struct {
	Verdict Verdict `json:"verdict,omitempty"`
	// Note reaches the model with a refusal, as the person's reason or what they want instead.
	Note string `json:"note,omitempty"`
}

// Approval is one call that a person is asked about.
type Approval struct {
	ID      string `json:"id"`
	Account string `json:"principal"`
	Request
	Answer
	AnsweredBy string    `json:"settled_by,omitempty"`
	Created    time.Time `json:"created"`
	Expires    time.Time `json:"expires"`
}

// Request is what the person is shown.
type Request struct {
	Tool      string `json:"tool"`
	Workspace string `json:"workspace"`
	Dir       string `json:"dir"`
	Reason    string `json:"reason"`
	// Preview is the command, diff or input.
	Preview string `json:"preview"`
	// Rules and Excluded are what "always" adds to permissions.allow and sandbox.excludedCommands.
	Rules    []string `json:"rules,omitempty"`
	Excluded []string `json:"excluded_commands,omitempty"`
	// IsEdit is set if the verdict Edits is on offer.
	IsEdit bool `json:"is_edit,omitempty"`
	// Everywhere has "always" hold in all of the user's projects.
	Everywhere bool `json:"everywhere,omitempty"`
	// SavedIn is where "always" is kept, unless that is the project.
	SavedIn string `json:"saved_in,omitempty"`
	// Approvers, if any, are groups: only someone in all of them, other than the caller, can allow the call.
	Approvers []string `json:"approvers,omitempty"`
}

// Store is the table of approvals.
type Store struct {
	store *store.Store
}

// NewStore returns the approvals kept in s.
func NewStore(s *store.Store) *Store {
	return &Store{store: s}
}

const columns = "id, principal, request, verdict, settled_by, created_at, expires_at"

// Open returns the live approval for the call with this fingerprint, making a pending one if there is none.
func (s *Store) Open(ctx context.Context, account, fingerprint string, request Request, lifetime time.Duration) (approval *Approval, isNew bool, err error) {
	encoded, err := json.Marshal(request)
	if err != nil {
		return nil, false, err
	}
	now := time.Now()
	id := strings.ToLower(rand.Text()[:10])
	err = s.store.Tx(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM approvals WHERE expires_at <= $1`, now.UnixMilli()); err != nil {
			return err
		}
		approval, err = scan(tx.QueryRowContext(ctx, `
			INSERT INTO approvals (id, principal, fingerprint, request, created_at, expires_at, has_approvers) VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (principal, fingerprint) DO UPDATE SET principal = excluded.principal
			RETURNING `+columns, id, account, fingerprint, string(encoded), now.UnixMilli(), now.Add(lifetime).UnixMilli(), request.Approvers != nil))
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `
			DELETE FROM approvals WHERE principal = $1 AND verdict = '' AND id <> $2 AND id NOT IN (
				SELECT id FROM approvals WHERE principal = $1 AND verdict = '' ORDER BY created_at DESC LIMIT $3)`,
			account, approval.ID, MaxPending)
		return err
	})
	return approval, err == nil && approval.ID == id, err
}

// Get returns a live approval, answered or not.
func (s *Store) Get(ctx context.Context, id string) (*Approval, error) {
	return s.one(ctx, `SELECT `+columns+` FROM approvals WHERE id = $1 AND expires_at > $2`, id, time.Now().UnixMilli())
}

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

// AnswerableBy reports whether the approval is this person's to answer.
func (a *Approval) AnswerableBy(person *tool.Account) bool {
	if a.Approvers == nil {
		return a.Account == person.Name
	}
	isCaller := strings.EqualFold(a.Account, person.Name) // one person can have a user in each of two spellings
	return !isCaller && !slices.ContainsFunc(a.Approvers, func(group string) bool { return !slices.Contains(person.Groups, group) })
}

// Approver says who can allow a call that has approvers.
func (r Request) Approver() string {
	return "another person in the group " + strings.Join(r.Approvers, " and the group ")
}

// NotYours is the error for anyone else who tries to allow such a call.
func (r Request) NotYours() error {
	return fmt.Errorf("only %s can allow this call, one time, in the console", r.Approver())
}

// document is the JSON in the column request.
type document struct {
	Request
	Note string `json:"note,omitempty"`
}

// record stores an answer, and gives the call a full lifetime again to come back.
func (s *Store) record(ctx context.Context, pending *Approval, answer Answer, by string) error {
	note, _ := termtext.Clip(strings.TrimSpace(answer.Note), maxNoteBytes)
	_, err := s.one(ctx, `
		UPDATE approvals SET verdict = $3, settled_by = $4, request = $5, expires_at = $2 + expires_at - created_at
		WHERE id = $1 AND expires_at > $2 AND verdict = '' RETURNING `+columns,
		pending.ID, time.Now().UnixMilli(), string(answer.Verdict), by, string(tool.JSON(document{pending.Request, note})))
	return err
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
	if err := row.Scan(&a.ID, &a.Account, &request, &a.Verdict, &a.AnsweredBy, &created, &expires); err != nil {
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

// Describe is the text that a person decides on.
func (r Request) Describe() string {
	return fmt.Sprintf("%s wants to run in %s:\n\n%s\n\n%s", r.Tool, r.Dir, strings.TrimRight(r.Preview, "\n"), r.Reason)
}

// Grants says what a verdict lets through.
func (r Request) Grants(verdict Verdict) string {
	rules := strings.Join(r.Rules, ", ")
	switch {
	case verdict == Once:
		return "this call, one time"
	case verdict == Edits && r.IsEdit:
		return "all edits in the workspace until the conversation ends"
	case verdict == Session && rules != "":
		return rules + " until the conversation ends"
	case verdict == Always && r.Excluded != nil:
		return strings.Join(r.Excluded, ", ") + " outside the sandbox, saved in the project's local settings"
	case verdict == Always && r.Everywhere && r.SavedIn == "":
		return rules + " in all your projects, saved in your own settings"
	case verdict == Always && rules != "":
		return rules + ", saved in " + cmp.Or(r.SavedIn, "the project's local settings")
	default:
		return "this exact call until the conversation ends (no rule can be saved for it)"
	}
}

// Save hands what "always" grants to save.
func (r Request) Save(save func(config.Addition) error) error {
	if r.Rules != nil {
		if err := save(config.Addition{Key: "permissions.allow", Values: r.Rules, Everywhere: r.Everywhere}); err != nil {
			return err
		}
	}
	if r.Excluded != nil {
		return save(config.Addition{Key: "sandbox.excludedCommands", Values: r.Excluded})
	}
	return nil
}
