// Package team knows a server's users: who they are, their tokens, and their logins at an OIDC provider.
package team

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/toolgate/toolgate/store"
)

const (
	maxSavedRules = 2000
	// maxRuleBytes leaves room for the user's name in an entry of PostgreSQL's index, which holds 2704 bytes.
	maxRuleBytes = 2000
)

// ErrUnknown is wrapped by the error for a user or a token that does not exist.
var ErrUnknown = errors.New("toolgate token list shows those that exist")

// User is one of the team's users. Groups and Admin belong to the user, whichever way they come in.
type User struct {
	Name   string   `json:"name"`
	Groups []string `json:"groups"`
	Admin  bool     `json:"admin"`
	// Disabled is set by revoking the user, and keeps out OIDC logins too.
	Disabled bool      `json:"disabled"`
	Created  time.Time `json:"created"`
	// GivenGroups and GivenAdmin are the part that an admin set, and not the provider.
	GivenGroups []string `json:"-"`
	GivenAdmin  bool     `json:"-"`
}

// Directory is the users and tokens in a database.
type Directory struct {
	store *store.Store
}

// NewDirectory returns the directory kept in s.
func NewDirectory(s *store.Store) *Directory {
	return &Directory{store: s}
}

// User returns a user, disabled or not.
func (d *Directory) User(ctx context.Context, name string) (*User, error) {
	users, err := d.users(ctx, `WHERE name = $1`, name)
	if err != nil {
		return nil, err
	}
	if len(users) == 0 {
		return nil, fmt.Errorf("there is no user or token %.80q; %w", name, ErrUnknown)
	}
	return users[0], nil
}

// Users lists everyone, by name.
func (d *Directory) Users(ctx context.Context) ([]*User, error) {
	return d.users(ctx, `ORDER BY name`)
}

func (d *Directory) users(ctx context.Context, tail string, args ...any) ([]*User, error) {
	users := []*User{}
	err := d.store.Each(ctx, func(rows *sql.Rows) error {
		var u User
		var given, claimed string
		var created int64
		err := rows.Scan(&u.Name, &given, &claimed, &u.Admin, &u.GivenAdmin, &u.Disabled, &created)
		u.GivenGroups = splitGroups(given)
		u.Groups, u.Created = splitGroups(given+"\n"+claimed), time.UnixMilli(created)
		users = append(users, &u)
		return err
	}, `SELECT name, given_groups, claimed_groups, given_admin OR claimed_admin, given_admin, disabled, created_at FROM users `+tail, args...)
	return users, err
}

func splitGroups(lines string) []string {
	groups := strings.FieldsFunc(lines, func(c rune) bool { return c == '\n' })
	slices.Sort(groups)
	return slices.Compact(groups)
}

// Rights are what an admin gives a user. A nil field is left as it is.
type Rights struct {
	Groups []string
	Admin  *bool
}

// SetRights adds a user, or changes one and lets them in again.
func (d *Directory) SetRights(ctx context.Context, name string, rights Rights) error {
	return d.change(ctx, name, func(tx *sql.Tx) error { return rights.apply(ctx, tx, name) })
}

func (r Rights) apply(ctx context.Context, tx *sql.Tx, name string) error {
	for _, group := range r.Groups {
		if !isLabel(group) {
			return fmt.Errorf("%.80q cannot be a group's name", group)
		}
	}
	groups := sql.NullString{String: strings.Join(r.Groups, "\n"), Valid: r.Groups != nil}
	_, err := tx.ExecContext(ctx, `
		UPDATE users SET disabled = FALSE, given_groups = COALESCE($2, given_groups), given_admin = COALESCE($3, given_admin) WHERE name = $1`,
		name, groups, r.Admin)
	return err
}

// isLabel reports whether text can name a group or a user.
func isLabel(text string) bool {
	printable := utf8.ValidString(text) && !strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsPrint(c) })
	return text != "" && len(text) <= 256 && printable
}

func isUserName(text string) bool { return isLabel(text) && !strings.Contains(text, " ") }

// RecordClaims stores what the provider says about someone who has logged in, unless it has said something newer.
func (d *Directory) RecordClaims(ctx context.Context, who Identity) (*User, error) {
	groups, current := strings.Join(who.Groups, "\n"), false
	err := d.store.Each(ctx, func(*sql.Rows) error { current = true; return nil },
		`SELECT 1 FROM users WHERE name = $1 AND (claimed_at > $2 OR claimed_at = $2 AND claimed_groups = $3 AND claimed_admin = $4)`,
		who.Name, who.Issued.UnixMilli(), groups, who.Admin)
	if err == nil && !current {
		err = d.change(ctx, who.Name, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `UPDATE users SET claimed_at = $2, claimed_groups = $3, claimed_admin = $4 WHERE name = $1 AND claimed_at <= $2`,
				who.Name, who.Issued.UnixMilli(), groups, who.Admin)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	return d.User(ctx, who.Name)
}

// Rules lists the allow rules that a user has saved by answering "always".
func (d *Directory) Rules(ctx context.Context, name string) ([]string, error) {
	return d.texts(ctx, `SELECT rule FROM user_rules WHERE principal = $1 ORDER BY rule`, name)
}

// SaveRules adds to a user's saved rules.
func (d *Directory) SaveRules(ctx context.Context, name string, rules []string) error {
	return d.change(ctx, name, func(tx *sql.Tx) error {
		for _, rule := range rules {
			if len(rule) > maxRuleBytes {
				return fmt.Errorf("a rule of more than %d bytes cannot be saved; allow the call once, or for the conversation", maxRuleBytes)
			}
			if _, err := tx.ExecContext(ctx, `INSERT INTO user_rules (principal, rule) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, rule); err != nil {
				return err
			}
		}
		var count int
		err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM user_rules WHERE principal = $1`, name).Scan(&count)
		if count > maxSavedRules {
			return fmt.Errorf("a user can save %d rules; take some back under Rules in the console", maxSavedRules)
		}
		return err
	})
}

// ForgetRule removes one of a user's saved rules.
func (d *Directory) ForgetRule(ctx context.Context, name, rule string) error {
	return d.change(ctx, name, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM user_rules WHERE principal = $1 AND rule = $2`, name, rule)
		return err
	})
}

// Touch has every replica load a user's settings again.
func (d *Directory) Touch(ctx context.Context, name string) error {
	return d.change(ctx, name, func(*sql.Tx) error { return nil })
}

// change runs work on a user, who is added if need be. The counter's row lock makes revisions commit in order.
func (d *Directory) change(ctx context.Context, name string, work func(*sql.Tx) error) error {
	if !isUserName(name) {
		return fmt.Errorf("%.80q cannot be a user's name: use up to 256 printable characters, with no spaces", name)
	}
	return d.store.Tx(ctx, func(tx *sql.Tx) error {
		var revision int64
		if err := tx.QueryRowContext(ctx, `UPDATE team_revision SET latest = latest + 1 RETURNING latest`).Scan(&revision); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `
			INSERT INTO users (name, revision, created_at) VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET revision = excluded.revision`,
			name, revision, time.Now().UnixMilli())
		if err != nil {
			return err
		}
		return work(tx)
	})
}

// revision counts the changes that have been committed.
func (d *Directory) revision(ctx context.Context) (latest int64, err error) {
	err = d.store.Each(ctx, func(rows *sql.Rows) error { return rows.Scan(&latest) }, `SELECT latest FROM team_revision`)
	return latest, err
}

// changedSince names the users changed after a revision.
func (d *Directory) changedSince(ctx context.Context, revision int64) ([]string, error) {
	return d.texts(ctx, `SELECT name FROM users WHERE revision > $1`, revision)
}

func (d *Directory) texts(ctx context.Context, query string, args ...any) (texts []string, err error) {
	err = d.store.Each(ctx, func(rows *sql.Rows) error {
		texts = append(texts, "")
		return rows.Scan(&texts[len(texts)-1])
	}, query, args...)
	return texts, err
}
