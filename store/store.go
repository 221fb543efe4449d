// Package store is the SQL database that toolgate's processes share. Each
// feature keeps its own queries, written with $1 placeholders in the SQL that
// SQLite and PostgreSQL have in common. Times are Unix milliseconds.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver
)

//go:embed migrations/*.sql
var migrations embed.FS

// Store opens its database on first use.
type Store struct {
	dir string
	// url names a PostgreSQL database, which then takes the place of the file in dir.
	url string

	mu sync.Mutex // guards db
	db *sql.DB
}

// New returns the store kept in a state folder. It touches nothing yet.
func New(stateDir string) *Store {
	return &Store{dir: stateDir}
}

// NewShared returns the store in the PostgreSQL database at url. It connects to nothing yet.
func NewShared(url string) *Store {
	return &Store{url: url}
}

// Shared reports whether other machines can use the store too.
func (s *Store) Shared() bool { return s.url != "" }

// DB returns the database with its schema up to date. A failed opening is tried again by the next call.
func (s *Store) DB(ctx context.Context) (*sql.DB, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		open, flag := s.openFile, "--state-dir"
		if s.Shared() {
			open, flag = s.openPostgres, "--database"
		}
		db, err := open(context.WithoutCancel(ctx))
		if err != nil {
			return nil, fmt.Errorf("opening the database (%s chooses where): %w", flag, err)
		}
		s.db = db
	}
	return s.db, nil
}

// Tx runs work in a transaction, and commits unless work fails. SQLite runs one at a time;
// PostgreSQL does not, so work that reads before it writes must first lock a row by changing it.
func (s *Store) Tx(ctx context.Context, work func(*sql.Tx) error) error {
	db, err := s.DB(ctx)
	if err != nil {
		return err
	}
	var options sql.TxOptions
	if s.Shared() {
		options.Isolation = sql.LevelReadCommitted // under a stricter default, waiting for a row's lock would end in an error
	}
	tx, err := db.BeginTx(ctx, &options)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback() // work's error is the one that matters
		return err
	}
	return tx.Commit()
}

// Each runs a query and calls scan on each row.
func (s *Store) Each(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	db, err := s.DB(ctx)
	if err != nil {
		return err
	}
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Exec runs a statement and returns how many rows it changed.
func (s *Store) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	db, err := s.DB(ctx)
	if err != nil {
		return 0, err
	}
	result, err := db.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Close closes the database if it was opened.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}

func (s *Store) openFile(ctx context.Context) (*sql.DB, error) {
	if s.dir == "" {
		return nil, errors.New("there is no state folder")
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	// Processes take turns: SQLite fails at once if another is switching to WAL, and goose if another is migrating.
	lock := flock.New(filepath.Join(s.dir, "toolgate.db.lock"))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()

	// SQLite gives its journal files the mode of this one.
	path := filepath.Join(s.dir, "toolgate.db")
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	}
	// With less than a full sync, a power cut could undo a revocation, or bring back an approval that was used.
	source := url.URL{
		Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path),
		RawQuery: "_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=foreign_keys(1)&_txlock=immediate",
	}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(4)
	if err := migrate(ctx, db, goose.DialectSQLite3); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files)
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	switch {
	case err != nil:
		return err
	case stored > known:
		return fmt.Errorf("its schema has version %d and this toolgate knows %d; upgrade toolgate", stored, known)
	case stored < known:
		_, err = provider.Up(ctx)
	}
	return err
}
