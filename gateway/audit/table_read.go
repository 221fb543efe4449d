package audit

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"time"
)

const (
	pageRows = 1000
	// lateness is how long after its stamp a row may still appear, by a slow commit or another replica's clock.
	lateness = writeTimeout
)

// scan visits the rows that these clauses, from WHERE on, pick.
func (t *table) scan(ctx context.Context, clauses string, args []any, visit func(row, *Record) error) error {
	return t.store.Each(ctx, func(rows *sql.Rows) error {
		var r row
		var record Record
		if err := rows.Scan(&r.id, &r.started, &r.written, &r.line); err != nil {
			return err
		}
		err := json.Unmarshal([]byte(r.line), &record)
		if err != nil || record.Version > Version {
			return fmt.Errorf("the audit record %s is damaged, or needs a newer toolgate", r.id)
		}
		return visit(r, &record)
	}, `SELECT id, started_at, written_at, line FROM audit `+clauses, args...)
}

// query pages backwards, leaving to the database what its indexes can decide.
func (t *table) query(ctx context.Context, filter Filter, found *latest) error {
	last := row{started: math.MaxInt64}
	if !filter.Before.IsZero() {
		last.started = filter.Before.UnixMicro() + 1
	}
	for read := pageRows; read == pageRows && !found.full(); {
		where := `WHERE started_at BETWEEN $1 AND $2 AND (started_at < $2 OR id < $3)`
		args := []any{filter.Since.UnixMicro(), last.started, last.id, pageRows}
		if filter.Account != "" {
			where += ` AND principal = $5`
			args = append(args, filter.Account)
		}
		read = 0
		err := t.scan(ctx, where+` ORDER BY started_at DESC, id DESC LIMIT $4`, args, func(r row, record *Record) error {
			last = r
			read++
			if found.full() || !filter.Matches(record) {
				return nil
			}
			return found.add(record, len(r.line))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *table) follow(ctx context.Context, visit func(*Record), caughtUp func()) error {
	seen := map[string]int64{}
	visitNew := func(r row, record *Record) error {
		if seen[r.id] != r.written {
			seen[r.id] = r.written
			visit(record)
		}
		return nil
	}
	from := time.Now()
	const recent = `WHERE id IN (SELECT id FROM audit ORDER BY started_at DESC LIMIT $1) OR written_at >= $2 ORDER BY started_at, id`
	if err := t.scan(ctx, recent, []any{pageRows, from.Add(-lateness).UnixMicro()}, visitNew); err != nil {
		return err
	}
	caughtUp()
	ticks := time.Tick(5 * followInterval)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		since := from.Add(-lateness).UnixMicro()
		from = time.Now()
		maps.DeleteFunc(seen, func(_ string, written int64) bool { return written < since })
		if err := t.scan(ctx, `WHERE written_at >= $1 ORDER BY written_at, started_at`, []any{since}, visitNew); err != nil && ctx.Err() == nil {
			return err
		}
	}
}
