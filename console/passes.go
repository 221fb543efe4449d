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
// so that nothing is gained by whoever listens on its port next.
const TeamScope = "team"

var errNoPass = errors.New("it has expired, or has been used")

// kind says what a pass is for, and how long it lasts.
type kind struct {
	name     string
	lifetime time.Duration
}

var (
	linkPass    = kind{"link", LinkLifetime}
	sessionPass = kind{"session", 8 * time.Hour}
	framePass   = kind{"frame", time.Minute}
	// These three carry a login to an upstream between requests, which may reach different replicas.
	connectPass = kind{"connect", 10 * time.Minute}
	answerPass  = kind{"answer", time.Minute}
	outcomePass = kind{"outcome", time.Minute}
)

// pass is what a secret stands for.
type pass struct {
	user, subject string
}

// passes keeps short-lived secrets by their hashes.
type passes struct {
	store *store.Store
	scope string
}

func (p passes) hash(k kind, secret string) string { return rawjson.Digest(p.scope, k.name, secret) }

func (p passes) put(ctx context.Context, k kind, secret string, held pass) error {
	now := time.Now()
	if _, err := p.store.Exec(ctx, `DELETE FROM console_passes WHERE expires_at <= $1`, now.UnixMilli()); err != nil {
		return err
	}
	_, err := p.store.Exec(ctx, `INSERT INTO console_passes (hash, principal, subject, expires_at) VALUES ($1, $2, $3, $4)`,
		p.hash(k, secret), held.user, held.subject, now.Add(k.lifetime).UnixMilli())
	return err
}

func (p passes) get(ctx context.Context, k kind, secret string) (pass, error) {
	return p.one(ctx, `SELECT principal, subject FROM console_passes WHERE hash = $1 AND expires_at > $2`, p.hash(k, secret))
}

// take uses a pass up. Of several callers, one gets it.
func (p passes) take(ctx context.Context, k kind, secret string) (pass, error) {
	return p.one(ctx, `DELETE FROM console_passes WHERE hash = $1 AND expires_at > $2 RETURNING principal, subject`, p.hash(k, secret))
}

// await takes a pass as soon as it has been put.
func (p passes) await(ctx context.Context, k kind, secret string) (pass, error) {
	for ticks := time.Tick(250 * time.Millisecond); ; <-ticks {
		if held, err := p.take(ctx, k, secret); !errors.Is(err, errNoPass) {
			return held, err
		}
	}
}

func (p passes) one(ctx context.Context, query, hash string) (held pass, err error) {
	found := false
	err = p.store.Each(ctx, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(&held.user, &held.subject)
	}, query, hash, time.Now().UnixMilli())
	if err == nil && !found {
		err = errNoPass
	}
	return held, err
}
