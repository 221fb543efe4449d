package team

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// RecordClaims stores what the provider says about someone, unless it has said something newer, and returns the user.
// The error wraps [ErrNoAccess] if they may not come in.
func (d *Directory) RecordClaims(ctx context.Context, who Identity) (*User, error) {
	user, err := d.Find(ctx, who.Name)
	if err != nil && !errors.Is(err, ErrUnknown) {
		return nil, err
	}
	// Someone whom the provider has never let in has nothing from it to lose.
	if who.Refused && (user == nil || user.claimedAt.IsZero()) {
		return nil, fmt.Errorf("%s %w: they are in none of team.oidc.allowedGroups", who.Name, ErrNoAccess)
	}
	if user == nil || user.isNews(who) {
		err := d.change(ctx, who.Name, func(tx *sql.Tx, stored *User) error {
			user = stored
			return user.applyClaims(ctx, tx, who)
		})
		if err != nil {
			return nil, err
		}
	}
	if err := user.CheckAccess(); err != nil {
		return nil, err
	}
	if who.Refused || who.Issued.Before(user.claimsFrom) {
		return nil, fmt.Errorf("%s %w with this login, which is out of date; they must sign in again", user.Name, ErrNoAccess)
	}
	return user, nil
}

// isNews reports whether claims would change the user's record.
func (u *User) isNews(who Identity) bool {
	switch {
	case u.Status == Deleted, who.Issued.Before(u.claimsFrom), who.Issued.Before(u.claimedAt):
		return false
	case who.Issued.After(u.claimedAt):
		return true
	case u.Status == Removed:
		return false // times are in whole seconds, and within one a refusal wins
	}
	return who.Refused || !who.equal(u.Claimed)
}

func (u *User) applyClaims(ctx context.Context, tx *sql.Tx, who Identity) error {
	if !u.isNews(who) {
		return nil
	}
	u.claimedAt = who.Issued
	if who.Refused {
		u.Claimed, u.Lapses = Rights{}, time.Now()
		if u.Status != Revoked {
			u.Status = Removed
		}
		if who.groupsMissing {
			return nil // the provider may be set up wrongly, so the tokens stop but are kept
		}
		return deleteRows(ctx, tx, u.Name, "tokens")
	}
	u.Claimed, u.Lapses = who.Rights, who.Lapses
	switch {
	case u.Status == Revoked:
	case u.hasLapsed():
		u.Status = Lapsed
	default:
		u.Status = Active
	}
	return checkNewName(ctx, tx, u, true)
}

func (u *User) hasLapsed() bool { return !u.Lapses.IsZero() && !u.Lapses.After(time.Now()) }

// LimitClaims has the provider's word on each of its users run out within period from now. A period of 0 lifts the limit.
func (d *Directory) LimitClaims(ctx context.Context, period time.Duration) error {
	if period == 0 {
		_, err := d.store.Exec(ctx, `UPDATE users SET lapses_at = 0 WHERE NOT disabled AND lapses_at > 0`)
		return err
	}
	latest := time.Now().Add(period).UnixMilli()
	_, err := d.store.Exec(ctx, `UPDATE users SET lapses_at = $1 WHERE claimed_at > 0 AND (lapses_at = 0 OR lapses_at > $1)`, latest)
	return err
}

// suspendLapsed ends the access of those whom the provider has not confirmed in time.
// Taking away only their groups would not do: that would lift the groups' deny rules.
func (d *Directory) suspendLapsed(ctx context.Context) error {
	names, err := d.texts(ctx, `SELECT name FROM users WHERE lapses_at BETWEEN 1 AND $1 AND NOT disabled`, time.Now().UnixMilli())
	if err != nil {
		return err
	}
	for _, name := range names {
		err := d.change(ctx, name, func(_ *sql.Tx, user *User) error {
			if user.Status == Active && user.hasLapsed() {
				user.Status = Lapsed
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
