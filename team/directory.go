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

	"github.com/toolgate/toolgate/store"
)

// ErrUnknown is wrapped by the error for a user or a token that does not exist.
var ErrUnknown = errors.New("toolgate token list shows those that exist")

func unknown(name string) error {
	return fmt.Errorf("there is no user or token %.80q; %w", name, ErrUnknown)
}

// Directory is the users and tokens in a database.
type Directory struct {
	store *store.Store
}

// NewDirectory returns the directory kept in s.
func NewDirectory(s *store.Store) *Directory {
	return &Directory{store: s}
}

// User returns the user stored under exactly this name, whatever their status.
func (d *Directory) User(ctx context.Context, name string) (*User, error) {
	users, err := d.users(ctx, `WHERE name = $1`, name)
	if err != nil {
		return nil, err
	}
	if len(users) == 0 {
		return nil, unknown(name)
	}
	return users[0], nil
}

// Find returns the user whom a person or the provider means by a name. An address matches in any case.
func (d *Directory) Find(ctx context.Context, name string) (*User, error) {
	alike, err := d.users(ctx, namedAlike, name)
	if err != nil {
		return nil, err
	}
	if user := bestMatch(alike, name); user != nil {
		return user, nil
	}
	return nil, unknown(name)
}

// namedAlike selects the users whose name is $1 in any case.
const namedAlike = `WHERE lower(name) = lower($1) ORDER BY created_at, name`

// bestMatch picks among users whose names are alike, and may return nil. An earlier version could store one address in
// two spellings. Each then keeps its own data under its exact name, until an admin deletes one.
func bestMatch(alike []*User, name string) (best *User) {
	for _, user := range alike {
		exact := user.Name == name
		sameAddress := isAddress(name) && lowerASCII(user.Name) == lowerASCII(name)
		switch {
		case !exact && !sameAddress:
		case exact && user.Status != Deleted:
			return user
		case best == nil, best.Status == Deleted && user.Status != Deleted:
			best = user
		}
	}
	return best
}

// Users lists everyone, by name.
func (d *Directory) Users(ctx context.Context) ([]*User, error) {
	return d.users(ctx, `ORDER BY name`)
}

func (d *Directory) users(ctx context.Context, tail string, args ...any) ([]*User, error) {
	db, err := d.store.DB(ctx)
	if err != nil {
		return nil, err
	}
	return scanUsers(db.QueryContext(ctx, selectUsers+tail, args...))
}

const selectUsers = `
	SELECT name, CASE WHEN disabled THEN disabled_reason ELSE 'active' END, access_version,
		given_groups, given_admin, claimed_groups, claimed_admin, claimed_at, claims_from, lapses_at, created_at
	FROM users `

func scanUsers(rows *sql.Rows, err error) (users []*User, _ error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var u User
		var given, claimed string
		var claimedAt, claimsFrom, lapses, created int64
		err := rows.Scan(&u.Name, &u.Status, &u.Version, &given, &u.Given.Admin, &claimed, &u.Claimed.Admin, &claimedAt, &claimsFrom, &lapses, &created)
		if err != nil {
			return nil, err
		}
		u.Given.Groups, u.Claimed.Groups = splitLines(given), splitLines(claimed)
		u.claimedAt, u.claimsFrom, u.Lapses, u.Created = fromMillis(claimedAt), fromMillis(claimsFrom), fromMillis(lapses), fromMillis(created)
		users = append(users, &u)
	}
	return users, rows.Err()
}

func splitLines(lines string) []string {
	return strings.FieldsFunc(lines, func(c rune) bool { return c == '\n' })
}

// fromMillis and toMillis store the zero time as 0.
func fromMillis(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

func toMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// Touch has every replica load a user's settings again.
func (d *Directory) Touch(ctx context.Context, name string) error {
	return d.change(ctx, name, func(*sql.Tx, *User) error { return nil })
}

// change runs work on the user that [Directory.Find] finds, or on a new one, and stores what work makes of them.
// The counter's row lock lets one change run at a time, so revisions commit in order.
func (d *Directory) change(ctx context.Context, name string, work func(*sql.Tx, *User) error) error {
	if !isUserName(name) {
		return fmt.Errorf("%.80q cannot be a user's name: use up to 256 printable characters, with no spaces", name)
	}
	return d.store.Tx(ctx, func(tx *sql.Tx) error {
		var revision int64
		if err := tx.QueryRowContext(ctx, `UPDATE team_revision SET latest = latest + 1 RETURNING latest`).Scan(&revision); err != nil {
			return err
		}
		user, err := findOrAdd(ctx, tx, name)
		if err != nil {
			return err
		}
		before := *user
		if err := work(tx, user); err != nil {
			return err
		}
		if user.Status != before.Status || !user.Given.equal(before.Given) {
			user.Version++
		}
		if user.Status != Active {
			if err := endSessions(ctx, tx, user.Name); err != nil {
				return err
			}
		}
		return saveUser(ctx, tx, user, revision)
	})
}

func findOrAdd(ctx context.Context, tx *sql.Tx, name string) (*User, error) {
	alike, err := scanUsers(tx.QueryContext(ctx, selectUsers+namedAlike, name))
	if err != nil {
		return nil, err
	}
	if user := bestMatch(alike, name); user != nil {
		return user, nil
	}
	if isAddress(name) {
		name = lowerASCII(name)
	}
	user := &User{Name: name, Status: Active, Created: time.Now(), isNew: true}
	_, err = tx.ExecContext(ctx, `INSERT INTO users (name, revision, created_at) VALUES ($1, 0, $2)`, name, toMillis(user.Created))
	return user, err
}

// checkNewName refuses to add "Ana" beside "ana", who may be the same person. With idsDiffer, the provider's own users may be so alike.
func checkNewName(ctx context.Context, tx *sql.Tx, user *User, idsDiffer bool) error {
	if !user.isNew {
		return nil
	}
	alike, err := scanUsers(tx.QueryContext(ctx, selectUsers+namedAlike, user.Name))
	if idsDiffer {
		alike = slices.DeleteFunc(alike, func(other *User) bool { return !other.claimedAt.IsZero() })
	}
	if namesakes := Namesakes(alike)[user.Name]; namesakes != nil {
		return fmt.Errorf("%s %w: the name differs only in case from that of the user %s", user.Name, ErrNoAccess, namesakes[0])
	}
	return err
}

func saveUser(ctx context.Context, tx *sql.Tx, u *User, revision int64) error {
	reason := u.Status
	if reason == Active {
		reason = Revoked // a replica that is not yet upgraded sets disabled alone
	}
	_, err := tx.ExecContext(ctx, `
		UPDATE users SET revision = $2, disabled = $3, disabled_reason = $4, access_version = $5, given_groups = $6, given_admin = $7,
			claimed_groups = $8, claimed_admin = $9, claimed_at = $10, claims_from = $11, lapses_at = $12
		WHERE name = $1`,
		u.Name, revision, u.Status != Active, string(reason), u.Version, strings.Join(u.Given.Groups, "\n"), u.Given.Admin,
		strings.Join(u.Claimed.Groups, "\n"), u.Claimed.Admin, toMillis(u.claimedAt), toMillis(u.claimsFrom), toMillis(u.Lapses))
	return err
}

// endSessions ends a user's console sessions and links, their approvals, and their yeses to others' calls that have not run yet.
func endSessions(ctx context.Context, tx *sql.Tx, name string) error {
	if err := deleteRows(ctx, tx, name, "console_passes", "approvals"); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `DELETE FROM approvals WHERE settled_by = $1 AND verdict <> 'denied'`, name)
	return err
}

// EndLateApprovals deletes those that the calls of a user with no access opened before their replica had heard of that.
func (d *Directory) EndLateApprovals(ctx context.Context, name string) error {
	_, err := d.store.Exec(ctx, `DELETE FROM approvals WHERE principal IN (SELECT name FROM users WHERE name = $1 AND disabled)`, name)
	return err
}

func deleteRows(ctx context.Context, tx *sql.Tx, user string, tables ...string) error {
	for _, table := range tables {
		if _, err := tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE principal = $1`, user); err != nil {
			return err
		}
	}
	return nil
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
