package vault

import (
	"context"
	"database/sql"
	"errors"

	"github.com/toolgate/toolgate/store"
)

const keyCheckPurpose = "key check"

// ErrWrongKey says that the database's credentials are encrypted under another key.
var ErrWrongKey = errors.New("the secret key (TOOLGATE_SECRET_KEY, or secret.key in the state folder) is not the one that this database was set up with; " +
	"give every replica the same. If that key is lost, `toolgate token forget-credentials` lets you start with a new one")

// CheckKey returns [ErrWrongKey] unless the key is the database's. The first key that is checked becomes that.
func (v *Vault) CheckKey(ctx context.Context) error {
	sealed, err := v.storedKeyCheck(ctx)
	if err == nil && sealed == "" {
		sealed, err = v.adoptKey(ctx)
	}
	if err != nil {
		return err
	}
	if _, err := v.Open(keyCheckPurpose, sealed); err != nil {
		return ErrWrongKey
	}
	return nil
}

func (v *Vault) storedKeyCheck(ctx context.Context) (sealed string, err error) {
	err = v.store.Each(ctx, func(rows *sql.Rows) error { return rows.Scan(&sealed) }, `SELECT sealed FROM secret_key_check`)
	return sealed, err
}

// adoptKey stores a key check, unless there are credentials and the key opens none. It returns the one stored, which may be another replica's.
func (v *Vault) adoptKey(ctx context.Context) (string, error) {
	var stored, opened int
	err := v.store.Each(ctx, func(rows *sql.Rows) error {
		var user, key, sealed string
		if err := rows.Scan(&user, &key, &sealed); err != nil {
			return err
		}
		stored++
		if _, err := v.Open(v.Of(user).purpose(key), sealed); err == nil {
			opened++
		}
		return nil
	}, `SELECT principal, name, sealed FROM credentials WHERE sealed <> ''`)
	if err != nil {
		return "", err
	}
	if stored > 0 && opened == 0 {
		return "", ErrWrongKey
	}
	if _, err := v.store.Exec(ctx, `INSERT INTO secret_key_check (id, sealed) VALUES (1, $1) ON CONFLICT DO NOTHING`, v.Seal(keyCheckPurpose, nil)); err != nil {
		return "", err
	}
	return v.storedKeyCheck(ctx)
}

// Forget deletes everyone's credentials and the key check, so that the next key is accepted.
func Forget(ctx context.Context, s *store.Store) error {
	return s.Tx(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM credentials`); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `DELETE FROM secret_key_check`)
		return err
	})
}
