package team

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// ActionPrefix begins the tool's name in the audit record of a change to access.
const ActionPrefix = "team:"

// AnyVersion is for a change that does not rest on an earlier look at the user.
const AnyVersion = -1

// ErrOutdated is wrapped by the error for a change that was asked for on the strength of an outdated look at the user.
var ErrOutdated = errors.New("has been changed since this page was loaded, so nothing was done; look again")

// userTables are all that hold a user's rows, but for the audit log's.
var userTables = []string{
	"tokens", "credentials", "user_rules", "approvals", "console_passes", "artifacts",
	"task_blocks", "tasks", "task_lists", "jobs", "job_runs", "answers", "grants", "watchers",
}

// Admin changes users and tokens in someone's name, and records each change in the audit log.
// Whether they may is for the caller to check.
type Admin struct {
	Directory *Directory
	Audit     *audit.Log
	// Name is who acts.
	Name string
	// KeepAnAdmin refuses a change that would leave the team with no admin.
	KeepAnAdmin bool
}

// Details are what the audit log says about an action.
type Details struct {
	User string `json:"user,omitempty"`
	// ID is a token's or an approval's, and Name a token's.
	ID      string    `json:"id,omitempty"`
	Name    string    `json:"name,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	RightsChange
}

// RightsChange is what an admin gives a user. A nil field is left as it is.
type RightsChange struct {
	Groups []string `json:"groups,omitzero"`
	Admin  *bool    `json:"admin,omitempty"`
}

// Record runs work once the action is in the audit log, and then adds its outcome.
func (a Admin) Record(action string, details Details, work func() error) error {
	record := &audit.Record{
		Time: time.Now(), ID: "team_" + strings.ToLower(rand.Text()[:10]), Account: a.Name,
		Tool: ActionPrefix + action, Input: rawjson.Encode(details),
	}
	if err := a.Audit.Begin(record); err != nil {
		return fmt.Errorf("%w: %w", errNotRecorded, err)
	}
	err := work()
	record.Outcome, record.DurationMS = audit.OK, time.Since(record.Time).Seconds()*1000
	if err != nil {
		record.Outcome, record.Error = audit.Failed, err.Error()
	}
	_ = a.Audit.Finish(record) // the action is on record already, as running
	return err
}

var errNotRecorded = errors.New("nothing was changed, since it could not be recorded")

// recordRevocation is Record for taking access away, which a full disk must not prevent.
func (a Admin) recordRevocation(action string, details Details, work func() error) error {
	err := a.Record(action, details, work)
	if errors.Is(err, errNotRecorded) {
		return work()
	}
	return err
}

// changeKnown changes a user who exists, and is still at the version that the admin saw.
func (a Admin) changeKnown(ctx context.Context, name string, version int64, work func(*sql.Tx, *User) error) error {
	return a.change(ctx, name, func(tx *sql.Tx, user *User) error {
		switch {
		case user.isNew:
			return unknown(name)
		case version != AnyVersion && version != user.Version:
			return fmt.Errorf("%s %w", user.Name, ErrOutdated)
		}
		return work(tx, user)
	})
}

func (a Admin) change(ctx context.Context, name string, work func(*sql.Tx, *User) error) error {
	return a.Directory.change(ctx, name, func(tx *sql.Tx, user *User) error {
		wasAdmin := user.IsAdmin()
		if err := work(tx, user); err != nil {
			return err
		}
		if a.KeepAnAdmin && wasAdmin && !user.IsAdmin() {
			return checkOtherAdmins(ctx, tx, user.Name)
		}
		return checkNewName(ctx, tx, user, false)
	})
}

func checkOtherAdmins(ctx context.Context, tx *sql.Tx, name string) error {
	var others int
	err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM users WHERE name <> $1 AND NOT disabled AND (given_admin OR claimed_admin)`, name).Scan(&others)
	if err == nil && others == 0 {
		return fmt.Errorf("%s is the last admin; make someone else an admin first", name)
	}
	return err
}

// apply gives rights to a user who has access. known are the groups that the settings name.
func (c RightsChange) apply(user *User, known []string) error {
	if err := user.CheckAccess(); err != nil {
		return err
	}
	for _, group := range c.Groups {
		if slices.Contains(user.Given.Groups, group) {
			continue
		}
		if err := checkGroup(group, known); err != nil {
			return err
		}
	}
	if c.Groups != nil {
		user.Given.Groups = sortedSet(c.Groups)
	}
	if c.Admin != nil {
		user.Given.Admin = *c.Admin
	}
	return nil
}

// AddUser adds a user who does not exist yet.
func (a Admin) AddUser(ctx context.Context, name string, rights RightsChange) error {
	known, err := a.Directory.KnownGroups(ctx)
	if err != nil {
		return err
	}
	return a.Record("add-user", Details{User: name, RightsChange: rights}, func() error {
		return a.change(ctx, name, func(_ *sql.Tx, user *User) error {
			if !user.isNew {
				return fmt.Errorf("there is a user %s already, who is %s; search for them to change that", user.Name, user.Status)
			}
			return rights.apply(user, known)
		})
	})
}

// SetRights changes the rights of a user who has access.
func (a Admin) SetRights(ctx context.Context, name string, version int64, rights RightsChange) error {
	known, err := a.Directory.KnownGroups(ctx)
	if err != nil {
		return err
	}
	return a.Record("set-rights", Details{User: name, RightsChange: rights}, func() error {
		return a.changeKnown(ctx, name, version, func(_ *sql.Tx, user *User) error { return rights.apply(user, known) })
	})
}

// TokenRequest describes a token to be made.
type TokenRequest struct {
	User, Name string
	// Lifetime is 0 for a token with no end.
	Lifetime time.Duration
	Rights   RightsChange
}

// CreateToken returns a new token of a user who has access, or who is added for it.
func (a Admin) CreateToken(ctx context.Context, request TokenRequest) (secret string, token Token, err error) {
	if request.Name != "" && !isLabel(request.Name) {
		return "", Token{}, errors.New("a token's name has up to 256 printable characters")
	}
	known, err := a.Directory.KnownGroups(ctx)
	if err != nil {
		return "", Token{}, err
	}
	secret = auth.NewToken()
	token = Token{ID: "t-" + strings.ToLower(rand.Text()[:10]), Name: request.Name, Created: time.Now()}
	if request.Lifetime != 0 {
		token.Expires = token.Created.Add(request.Lifetime)
	}
	details := Details{User: request.User, ID: token.ID, Name: token.Name, Expires: token.Expires.UTC().Truncate(time.Second), RightsChange: request.Rights}
	err = a.Record("create-token", details, func() error {
		return a.change(ctx, request.User, func(tx *sql.Tx, user *User) error {
			token.User = user.Name
			if err := request.Rights.apply(user, known); err != nil {
				return err
			}
			return insertToken(ctx, tx, token, secret)
		})
	})
	return secret, token, err
}

// insertToken also clears away the user's expired tokens.
func insertToken(ctx context.Context, tx *sql.Tx, token Token, secret string) error {
	now := toMillis(token.Created)
	if _, err := tx.ExecContext(ctx, `DELETE FROM tokens WHERE principal = $1 AND expires_at BETWEEN 1 AND $2`, token.User, now); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO tokens (id, hash, principal, name, created_at, expires_at) VALUES ($1, $2, $3, $4, $5, $6)`,
		token.ID, hashOf(secret), token.User, token.Name, now, toMillis(token.Expires))
	return err
}

// RevokeToken deletes one token.
func (a Admin) RevokeToken(ctx context.Context, token Token) error {
	return a.recordRevocation("revoke-token", Details{User: token.User, ID: token.ID, Name: token.Name}, func() error {
		return a.Directory.change(ctx, token.User, func(tx *sql.Tx, _ *User) error {
			_, err := tx.ExecContext(ctx, `DELETE FROM tokens WHERE id = $1`, token.ID)
			return err
		})
	})
}

// RevokeUser ends all of a user's access, and keeps their data. An address is revoked in each spelling that is stored.
func (a Admin) RevokeUser(ctx context.Context, name string) error {
	user, err := a.Directory.Find(ctx, name)
	if err != nil {
		return err
	}
	names := []string{user.Name}
	if isAddress(name) {
		alike, err := a.Directory.users(ctx, namedAlike, name)
		if err != nil {
			return err
		}
		names = append(names, Namesakes(alike)[user.Name]...)
	}
	for _, name := range names {
		err := a.recordRevocation("revoke-user", Details{User: name}, func() error {
			return a.changeKnown(ctx, name, AnyVersion, func(tx *sql.Tx, user *User) error {
				if user.Status != Deleted {
					user.Status = Revoked
				}
				user.Given.Admin = false
				return deleteRows(ctx, tx, user.Name, "tokens")
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// LetInAgain is the only way back for a revoked user. They come back as no admin, and must log in anew.
func (a Admin) LetInAgain(ctx context.Context, name string, version int64) error {
	return a.Record("let-in-again", Details{User: name}, func() error {
		return a.changeKnown(ctx, name, version, func(_ *sql.Tx, user *User) error {
			if user.Status == Active {
				return nil
			}
			user.Status, user.Given.Admin, user.Claimed.Admin = Active, false, false
			user.claimsFrom = time.Now().Truncate(time.Second)
			if user.hasLapsed() {
				// The admin now vouches for them in the provider's place.
				user.Claimed, user.claimedAt, user.Lapses = Rights{}, time.Time{}, time.Time{}
			}
			return nil
		})
	})
}

// DeleteUser revokes a user and deletes all their rows, but for the audit log's. removeFiles then deletes their folders.
func (a Admin) DeleteUser(ctx context.Context, name string, version int64, removeFiles func(user string) error) error {
	return a.Record("delete-user", Details{User: name}, func() error {
		err := a.changeKnown(ctx, name, version, func(tx *sql.Tx, user *User) error {
			if user.Name != name {
				return fmt.Errorf("%s %w", name, ErrOutdated) // it is gone, and the name now leads to its namesake
			}
			*user = User{Name: user.Name, Status: Deleted, Version: user.Version}
			return deleteRows(ctx, tx, user.Name, userTables...)
		})
		if err != nil {
			return err
		}
		return removeFiles(name)
	})
}
