package team

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"strings"
	"time"

	"github.com/toolgate/toolgate/gateway/auth"
)

// Token describes a bearer token. Only a hash of the token itself is kept.
type Token struct {
	ID      string    `json:"id"`
	User    string    `json:"user"`
	Created time.Time `json:"created"`
	// Expires is zero for a token that lasts until it is revoked.
	Expires time.Time `json:"expires,omitzero"`
}

func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// CreateToken adds the user if need be, and returns a new token of theirs. A lifetime of 0 has no end.
func (d *Directory) CreateToken(ctx context.Context, user string, rights Rights, lifetime time.Duration) (secret string, token Token, err error) {
	secret, token = auth.NewToken(), Token{ID: "t-" + strings.ToLower(rand.Text()[:10]), User: user, Created: time.Now()}
	var expires int64
	if lifetime != 0 {
		token.Expires = token.Created.Add(lifetime)
		expires = token.Expires.UnixMilli()
	}
	return secret, token, d.change(ctx, user, func(tx *sql.Tx) error {
		if err := rights.apply(ctx, tx, user); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM tokens WHERE principal = $1 AND expires_at BETWEEN 1 AND $2`, user, token.Created.UnixMilli()); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO tokens (id, hash, principal, created_at, expires_at) VALUES ($1, $2, $3, $4, $5)`,
			token.ID, hashOf(secret), user, token.Created.UnixMilli(), expires)
		return err
	})
}

// Tokens lists the tokens that have not expired. A user of "" means everyone.
func (d *Directory) Tokens(ctx context.Context, user string) ([]Token, error) {
	if user == "" {
		return d.tokens(ctx, `principal <> $2 ORDER BY principal, created_at`, "")
	}
	return d.tokens(ctx, `principal = $2 ORDER BY created_at`, user)
}

func (d *Directory) tokens(ctx context.Context, condition, value string) ([]Token, error) {
	tokens := []Token{}
	err := d.store.Each(ctx, func(rows *sql.Rows) error {
		var t Token
		var created, expires int64
		err := rows.Scan(&t.ID, &t.User, &created, &expires)
		t.Created = time.UnixMilli(created)
		if expires != 0 {
			t.Expires = time.UnixMilli(expires)
		}
		tokens = append(tokens, t)
		return err
	}, `SELECT id, principal, created_at, expires_at FROM tokens WHERE (expires_at = 0 OR expires_at > $1) AND `+condition, time.Now().UnixMilli(), value)
	return tokens, err
}

// Verify describes a token, or returns [auth.ErrInvalidToken].
func (d *Directory) Verify(ctx context.Context, secret string) (Token, error) {
	tokens, err := d.tokens(ctx, `hash = $2`, hashOf(secret))
	switch {
	case err != nil:
		return Token{}, err
	case len(tokens) == 0:
		return Token{}, auth.ErrInvalidToken
	}
	return tokens[0], nil
}

// Revoke deletes the token with this id, or else disables the user of this name and deletes all of theirs.
func (d *Directory) Revoke(ctx context.Context, userOrID string) error {
	tokens, err := d.tokens(ctx, `id = $2`, userOrID)
	if err != nil {
		return err
	}
	if len(tokens) > 0 {
		return d.change(ctx, tokens[0].User, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `DELETE FROM tokens WHERE id = $1`, userOrID)
			return err
		})
	}
	if _, err := d.User(ctx, userOrID); err != nil {
		return err
	}
	return d.change(ctx, userOrID, func(tx *sql.Tx) error {
		for _, table := range []string{"tokens", "console_passes"} {
			if _, err := tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE principal = $1`, userOrID); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, `UPDATE users SET disabled = TRUE, given_admin = FALSE WHERE name = $1`, userOrID)
		return err
	})
}
