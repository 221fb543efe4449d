package console

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/store"
)

// TeamScope is shared by a team's replicas. A single user's console has a scope that ends with its process,
// so a cookie is worth nothing to whoever listens on that port next.
const TeamScope = "team"

var errNoTicket = errors.New("it has expired, or has been used")

// ticketKind says what a ticket is for, and how long it lasts.
type ticketKind struct {
	name     string
	lifetime time.Duration
}

var (
	linkTicket    = ticketKind{"link", LinkLifetime}
	sessionTicket = ticketKind{"session", 8 * time.Hour}
	frameTicket   = ticketKind{"frame", time.Minute}
	// These three carry a login to an upstream between requests, which may reach different replicas.
	connectTicket = ticketKind{"connect", 10 * time.Minute}
	answerTicket  = ticketKind{"answer", time.Minute}
	outcomeTicket = ticketKind{"outcome", time.Minute}
)

// ticket is what a short-lived secret, such as a link or a session, stands for.
type ticket struct {
	user, subject string
}

// tickets keeps short-lived secrets by their hashes.
type tickets struct {
	store *store.Store
	scope string
}

func (t tickets) hash(kind ticketKind, secret string) string {
	return rawjson.Digest(t.scope, kind.name, secret)
}

func (t tickets) put(ctx context.Context, kind ticketKind, secret string, value ticket) error {
	now := time.Now()
	if _, err := t.store.Exec(ctx, `DELETE FROM console_passes WHERE expires_at <= $1`, now.UnixMilli()); err != nil {
		return err
	}
	_, err := t.store.Exec(ctx, `INSERT INTO console_passes (hash, principal, subject, expires_at) VALUES ($1, $2, $3, $4)`,
		t.hash(kind, secret), value.user, value.subject, now.Add(kind.lifetime).UnixMilli())
	return err
}

func (t tickets) get(ctx context.Context, kind ticketKind, secret string) (ticket, error) {
	return t.one(ctx, `SELECT principal, subject FROM console_passes WHERE hash = $1 AND expires_at > $2`, t.hash(kind, secret))
}

// take uses a ticket up. Of several callers, one gets it.
func (t tickets) take(ctx context.Context, kind ticketKind, secret string) (ticket, error) {
	return t.one(ctx, `DELETE FROM console_passes WHERE hash = $1 AND expires_at > $2 RETURNING principal, subject`, t.hash(kind, secret))
}

// await takes a ticket as soon as it has been put.
func (t tickets) await(ctx context.Context, kind ticketKind, secret string) (ticket, error) {
	for ticks := time.Tick(250 * time.Millisecond); ; <-ticks {
		if value, err := t.take(ctx, kind, secret); !errors.Is(err, errNoTicket) {
			return value, err
		}
	}
}

func (t tickets) one(ctx context.Context, query, hash string) (value ticket, err error) {
	found := false
	err = t.store.Each(ctx, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(&value.user, &value.subject)
	}, query, hash, time.Now().UnixMilli())
	if err == nil && !found {
		err = errNoTicket
	}
	return value, err
}
