package console

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/team/vault"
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
	scriptsTicket = ticketKind{"scripts", sessionTicket.lifetime}
	noticeTicket  = ticketKind{"notice", 2 * time.Minute}
	// A form's ticket lasts a minute while the form is being handled. It then holds the response, for as long as a session can.
	runningFormTicket = ticketKind{"form", time.Minute}
	sentFormTicket    = ticketKind{"form", sessionTicket.lifetime}
	// These three carry a login to an upstream between requests, which may reach different replicas.
	connectTicket = ticketKind{"connect", 10 * time.Minute}
	answerTicket  = ticketKind{"answer", time.Minute}
	outcomeTicket = ticketKind{"outcome", time.Minute}
)

// ticket is what a short-lived secret, such as a link or a session, stands for.
type ticket struct {
	user, subject string
}

// tickets keeps short-lived secrets by their hashes. A subject is encrypted under its secret, so the database alone gives nothing away.
type tickets struct {
	store *store.Store
	scope string
}

func (t tickets) hash(kind ticketKind, secret string) string {
	return rawjson.Digest(t.scope, kind.name, secret)
}

func (t tickets) cipher(kind ticketKind, secret string) (*vault.Cipher, error) {
	return vault.NewCipher(rawjson.Digest("subject", t.scope, kind.name, secret))
}

// put stores a ticket, in place of any with the same secret.
func (t tickets) put(ctx context.Context, kind ticketKind, secret string, value ticket) error {
	_, err := t.insert(ctx, kind, secret, value, `DO UPDATE SET subject = excluded.subject, expires_at = excluded.expires_at`)
	return err
}

// putNew stores a ticket unless there is one with the same secret. Of several callers, one succeeds.
func (t tickets) putNew(ctx context.Context, kind ticketKind, secret string, value ticket) (stored bool, err error) {
	return t.insert(ctx, kind, secret, value, `DO NOTHING`)
}

func (t tickets) insert(ctx context.Context, kind ticketKind, secret string, value ticket, onConflict string) (stored bool, err error) {
	if value.subject != "" {
		cipher, err := t.cipher(kind, secret)
		if err != nil {
			return false, err
		}
		value.subject = cipher.Seal(kind.name, []byte(value.subject))
	}
	now := time.Now()
	if _, err := t.store.Exec(ctx, `DELETE FROM console_passes WHERE expires_at <= $1`, now.UnixMilli()); err != nil {
		return false, err
	}
	rows, err := t.store.Exec(ctx, `INSERT INTO console_passes (hash, principal, subject, expires_at) VALUES ($1, $2, $3, $4) ON CONFLICT (hash) `+onConflict,
		t.hash(kind, secret), value.user, value.subject, now.Add(kind.lifetime).UnixMilli())
	return rows > 0, err
}

func (t tickets) get(ctx context.Context, kind ticketKind, secret string) (ticket, error) {
	return t.one(ctx, `SELECT principal, subject FROM console_passes WHERE hash = $1 AND expires_at > $2`, kind, secret)
}

// take uses a ticket up. Of several callers, one gets it.
func (t tickets) take(ctx context.Context, kind ticketKind, secret string) (ticket, error) {
	return t.one(ctx, `DELETE FROM console_passes WHERE hash = $1 AND expires_at > $2 RETURNING principal, subject`, kind, secret)
}

// await takes a ticket as soon as it has been put.
func (t tickets) await(ctx context.Context, kind ticketKind, secret string) (ticket, error) {
	for ticks := time.Tick(250 * time.Millisecond); ; <-ticks {
		if value, err := t.take(ctx, kind, secret); !errors.Is(err, errNoTicket) {
			return value, err
		}
	}
}

func (t tickets) one(ctx context.Context, query string, kind ticketKind, secret string) (value ticket, err error) {
	found := false
	err = t.store.Each(ctx, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(&value.user, &value.subject)
	}, query, t.hash(kind, secret), time.Now().UnixMilli())
	switch {
	case err != nil:
		return ticket{}, err
	case !found:
		return ticket{}, errNoTicket
	case value.subject == "":
		return value, nil
	}
	cipher, err := t.cipher(kind, secret)
	if err != nil {
		return ticket{}, err
	}
	subject, err := cipher.Open(kind.name, value.subject)
	return ticket{value.user, string(subject)}, err
}
