package audit

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/store"
)

const (
	writeTimeout = 5 * time.Second
	retryPause   = 200 * time.Millisecond
	// endingDelay lets a call's ending be written in one commit with the next call's beginning.
	endingDelay = 20 * time.Millisecond
	maxBatch    = 256
	// maxBacklog bounds the endings that wait for the database to come back.
	maxBacklog = 50_000
)

// table keeps records in a database. Rows that arrive during one commit share the next.
type table struct {
	store *store.Store
	// writing is held for each commit, so that a record's rows arrive in order.
	writing sync.Mutex

	mu sync.Mutex // guards the fields below
	// beginnings are the rows of calls that wait for them to be written before they run.
	beginnings []*row
	// endings are the rows of finished calls. They are kept until a commit succeeds.
	endings []*row
	timer   *time.Timer
}

type row struct {
	id, account, line string
	started, written  int64
	// done and err are set under table.writing.
	done bool
	err  error
}

// NewShared returns the log kept in a database that replicas share.
func NewShared(s *store.Store) *Log {
	return &Log{table: &table{store: s}, masker: newMasker(nil)}
}

// Shared reports whether the log is in a database. Finish then does not wait for it, so every call must Begin.
func (l *Log) Shared() bool { return l.table != nil }

// Prune deletes from a shared log the records older than age. Files are rotated instead.
func (l *Log) Prune(ctx context.Context, age time.Duration) (err error) {
	if l.table != nil {
		_, err = l.table.store.Exec(ctx, `DELETE FROM audit WHERE started_at < $1`, time.Now().Add(-age).UnixMicro())
	}
	return err
}

func (l *Log) rowOf(record *Record) *row {
	if record.key == "" {
		record.key = strconv.FormatInt(record.Time.UnixMicro(), 36) + rand.Text()[:12]
	}
	l.mu.Lock()
	masker := l.masker
	l.mu.Unlock()
	// One row that the database refused would take its whole batch with it.
	line := strings.ToValidUTF8(strings.TrimSpace(string(record.appendLine(nil, masker))), "\uFFFD")
	return &row{id: record.key, account: record.Account, started: record.Time.UnixMicro(), line: line}
}

// write returns once the row is committed.
func (t *table) write(r *row) error {
	t.mu.Lock()
	t.beginnings = append(t.beginnings, r)
	t.mu.Unlock()
	t.writing.Lock()
	defer t.writing.Unlock()
	for !r.done {
		_ = t.commit() // the row has the error
	}
	if r.err != nil {
		return fmt.Errorf("cannot write the audit log: %w", r.err)
	}
	return nil
}

// writeSoon has the row written in the background, however often that must be tried.
func (t *table) writeSoon(r *row) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.endings) >= maxBacklog {
		return errors.New("too many records are waiting for the database")
	}
	t.endings = append(t.endings, r)
	t.schedule(endingDelay)
	return nil
}

// schedule has the endings flushed after a while, unless that is already due. It needs t.mu.
func (t *table) schedule(after time.Duration) {
	if t.timer != nil {
		return
	}
	t.timer = time.AfterFunc(after, func() {
		pause := endingDelay
		if err := t.flush(); err != nil {
			pause = retryPause
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.timer = nil
		if len(t.endings) > 0 {
			t.schedule(pause)
		}
	})
}

// flush writes the endings that wait now.
func (t *table) flush() (err error) {
	t.mu.Lock()
	waiting := len(t.endings)
	t.mu.Unlock()
	for ; waiting > 0 && err == nil; waiting -= maxBatch {
		t.writing.Lock()
		err = t.commit()
		t.writing.Unlock()
	}
	return err
}

// commit writes one batch. It needs t.writing. No record is in it twice, since a call ends only after its beginning is done.
func (t *table) commit() error {
	t.mu.Lock()
	begun, ended := min(len(t.beginnings), maxBatch), min(len(t.endings), maxBatch)
	rows := slices.Concat(t.beginnings[:begun], t.endings[:ended])
	t.beginnings = t.beginnings[begun:]
	t.mu.Unlock()
	if len(rows) == 0 {
		return nil
	}
	err := t.upsert(rows)
	for _, r := range rows {
		r.done, r.err = true, err
	}
	if err == nil {
		t.mu.Lock()
		t.endings = t.endings[ended:]
		t.mu.Unlock()
	}
	return err
}

func (t *table) upsert(rows []*row) error {
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	values, args := make([]string, len(rows)), []any{time.Now().UnixMicro()}
	for i, r := range rows {
		values[i] = fmt.Sprintf("($%d, $%d, $%d, $%d, $1)", len(args)+1, len(args)+2, len(args)+3, len(args)+4)
		args = append(args, r.id, r.account, r.started, r.line)
	}
	_, err := t.store.Exec(ctx, `INSERT INTO audit (id, principal, started_at, line, written_at) VALUES `+strings.Join(values, ",")+`
		ON CONFLICT (id) DO UPDATE SET line = excluded.line, written_at = excluded.written_at`, args...)
	return err
}

func (t *table) ping() error {
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	db, err := t.store.DB(ctx)
	if err != nil {
		return err
	}
	return db.PingContext(ctx)
}

func (t *table) close() {
	_ = t.flush() // a call whose ending is lost stays on record as running
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer != nil {
		t.timer.Stop()
	}
}
