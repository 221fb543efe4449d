package team

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"github.com/toolgate/toolgate/gateway/auth"
)

// Token describes a bearer token. Only a hash of the token itself is kept.
type Token struct {
	ID   string `json:"id"`
	User string `json:"user"`
	// Name says what the token is for. It may be "".
	Name    string    `json:"name,omitempty"`
	Created time.Time `json:"created"`
	// Expires is zero for a token that lasts until it is revoked.
	Expires time.Time `json:"expires,omitzero"`
	// LastUsed is right to within a minute. It is zero if no use is on record.
	LastUsed time.Time `json:"last_used,omitzero"`
}

func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Tokens lists the tokens that have not expired. A user of "" means everyone.
func (d *Directory) Tokens(ctx context.Context, user string) ([]Token, error) {
	if user == "" {
		return d.tokens(ctx, `principal <> $2 ORDER BY principal, created_at`, "")
	}
	return d.tokens(ctx, `principal = $2 ORDER BY created_at`, user)
}

// Token returns the token with this id.
func (d *Directory) Token(ctx context.Context, id string) (Token, error) {
	tokens, err := d.tokens(ctx, `id = $2`, id)
	if err != nil {
		return Token{}, err
	}
	if len(tokens) == 0 {
		return Token{}, unknown(id)
	}
	return tokens[0], nil
}

func (d *Directory) tokens(ctx context.Context, condition, value string) ([]Token, error) {
	tokens := []Token{}
	query := `SELECT id, principal, name, created_at, expires_at, used_at FROM tokens WHERE (expires_at = 0 OR expires_at > $1) AND ` + condition
	err := d.store.Each(ctx, func(rows *sql.Rows) error {
		var t Token
		var created, expires, used int64
		err := rows.Scan(&t.ID, &t.User, &t.Name, &created, &expires, &used)
		t.Created, t.Expires, t.LastUsed = fromMillis(created), fromMillis(expires), fromMillis(used)
		tokens = append(tokens, t)
		return err
	}, query, time.Now().UnixMilli(), value)
	return tokens, err
}

// Verify describes a token. The error wraps [auth.ErrInvalidToken] if there is none, or [ErrNoAccess] if its user has none.
func (d *Directory) Verify(ctx context.Context, secret string) (Token, error) {
	tokens, err := d.tokens(ctx, `hash = $2`, hashOf(secret))
	if err != nil {
		return Token{}, err
	}
	if len(tokens) == 0 {
		return Token{}, auth.ErrInvalidToken
	}
	user, err := d.User(ctx, tokens[0].User)
	if err != nil {
		return Token{}, err
	}
	return tokens[0], user.CheckAccess()
}

// recordUse stores when tokens were last used, by their ids.
func (d *Directory) recordUse(ctx context.Context, used map[string]time.Time) error {
	return d.store.Tx(ctx, func(tx *sql.Tx) error {
		for _, id := range slices.Sorted(maps.Keys(used)) { // in one order on every replica, so that none deadlocks
			if _, err := tx.ExecContext(ctx, `UPDATE tokens SET used_at = $2 WHERE id = $1 AND used_at < $2`, id, toMillis(used[id])); err != nil {
				return err
			}
		}
		return nil
	})
}
