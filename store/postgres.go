package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

const (
	maxConnections = 16
	connectTimeout = 5 * time.Second
	// migrationLock is an advisory lock's number: "toolgate" in ASCII.
	migrationLock = 0x746f6f6c67617465
)

func (s *Store) openPostgres(ctx context.Context) (*sql.DB, error) {
	settings, err := pgx.ParseConfig(s.url)
	if err != nil {
		return nil, errors.New("its URL is not of the form postgres://USER:PASSWORD@HOST/NAME") // err could quote the password
	}
	if settings.ConnectTimeout == 0 {
		settings.ConnectTimeout = connectTimeout
	}
	db := stdlib.OpenDB(*settings)
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	if err := migrateLocked(ctx, db); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// migrateLocked has replicas that start together take turns.
func migrateLocked(ctx context.Context, db *sql.DB) error {
	lock, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer lock.Rollback() //nolint:errcheck // it holds only the lock
	if _, err := lock.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(migrationLock)); err != nil {
		return err
	}
	return migrate(ctx, db, goose.DialectPostgres)
}
