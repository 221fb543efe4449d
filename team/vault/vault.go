// Package vault keeps each user's credentials in the database, encrypted.
package vault

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/store"
)

const (
	// lease is how long an update may take before another may begin.
	lease       = time.Minute
	minKeyBytes = 24
	maxBytes    = 64 << 10
	// namedPrefix sets the credentials that users type in apart from OAuth logins.
	namedPrefix = "named:"
)

// Vault holds everyone's credentials.
type Vault struct {
	*Cipher
	store *store.Store
	// changed, if set, is told whose credentials have changed.
	changed func(ctx context.Context, user string) error
}

// New returns the vault kept in s under a key, which must be random.
func New(s *store.Store, key string, changed func(ctx context.Context, user string) error) (*Vault, error) {
	if len(key) < minKeyBytes {
		return nil, fmt.Errorf("TOOLGATE_SECRET_KEY must have at least %d characters, the same on every replica; `openssl rand -hex 32` makes one", minKeyBytes)
	}
	cipher, err := NewCipher(key)
	return &Vault{Cipher: cipher, store: s, changed: changed}, err
}

// Of returns one user's part of the vault.
func (v *Vault) Of(user string) UserVault { return UserVault{v, user} }

// UserVault is one user's credentials.
type UserVault struct {
	vault *Vault
	user  string
}

// purpose binds a value to its row, so that it cannot be copied to another.
func (u UserVault) purpose(key string) string { return u.user + "\x00" + key }

// Set stores a credential by name; an empty value deletes it.
func (u UserVault) Set(ctx context.Context, name, value string) error {
	fits := len(name) <= 256 && len(value) <= maxBytes
	oneLine := !strings.ContainsAny(name+value, "\x00\r\n")
	if name == "" || !fits || !oneLine {
		return errors.New("a credential needs a short name, and a value on one line of at most 64 KiB")
	}
	return u.Update(ctx, namedPrefix+name, func([]byte) ([]byte, error) { return []byte(value), nil })
}

// Named returns the credentials that Set stored. One that cannot be decrypted counts as missing, and so is asked for again.
func (u UserVault) Named(ctx context.Context) (map[string]string, error) {
	values := map[string]string{}
	err := u.vault.store.Each(ctx, func(rows *sql.Rows) error {
		var key, sealed string
		err := rows.Scan(&key, &sealed)
		if value, err := u.vault.Open(u.purpose(key), sealed); err == nil {
			values[strings.TrimPrefix(key, namedPrefix)] = string(value)
		}
		return err
	}, `SELECT name, sealed FROM credentials WHERE principal = $1 AND name LIKE $2`, u.user, namedPrefix+"%")
	return values, err
}

// Update calls change with the value under key, or nil, and stores what it returns; an empty result deletes the value.
// No replica changes the value meanwhile. It takes a lease and no transaction, since change may wait on the network.
func (u UserVault) Update(ctx context.Context, key string, change func([]byte) ([]byte, error)) error {
	sealed, until, err := u.takeLease(ctx, key)
	if err != nil {
		return err
	}
	before, _ := u.vault.Open(u.purpose(key), sealed) // what cannot be read is as good as missing
	after, changeErr := change(before)
	changed := changeErr == nil && !bytes.Equal(before, after)
	if changed {
		sealed = ""
		if len(after) > 0 {
			sealed = u.vault.Seal(u.purpose(key), after)
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease)
	defer cancel()
	var rows int64
	const held = ` WHERE principal = $1 AND name = $2 AND held_until = $3`
	if sealed == "" {
		rows, err = u.vault.store.Exec(ctx, `DELETE FROM credentials`+held, u.user, key, until)
	} else {
		rows, err = u.vault.store.Exec(ctx, `UPDATE credentials SET sealed = $4, held_until = 0`+held, u.user, key, until, sealed)
	}
	if err == nil && changed && rows == 0 {
		err = errors.New("the credential was not stored, as that took too long and another change came first; try again")
	}
	if err == nil && changed && u.vault.changed != nil {
		err = u.vault.changed(ctx, u.user)
	}
	return errors.Join(changeErr, err)
}

// takeLease waits until no other update holds the value, and returns it with the lease's end.
func (u UserVault) takeLease(ctx context.Context, key string) (sealed string, until int64, err error) {
	for {
		now, held := time.Now(), false
		until = now.Add(lease).UnixMilli()
		err = u.vault.store.Each(ctx, func(rows *sql.Rows) error { held = true; return rows.Scan(&sealed) }, `
			INSERT INTO credentials (principal, name, sealed, held_until) VALUES ($1, $2, '', $3)
			ON CONFLICT (principal, name) DO UPDATE SET held_until = excluded.held_until WHERE credentials.held_until < $4
			RETURNING sealed`, u.user, key, until, now.UnixMilli())
		if held || err != nil {
			return sealed, until, err
		}
		if pause.For(ctx, 20*time.Millisecond) != nil {
			return "", 0, ctx.Err()
		}
	}
}
