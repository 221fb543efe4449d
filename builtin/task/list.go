package task

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

const lastID = ID(math.MaxInt64)

// ID numbers a task within its list. In JSON it is a string.
type ID int64

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return strconv.AppendInt(nil, int64(id), 10), nil }

func join(ids []ID) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = fmt.Sprintf("#%d", id)
	}
	return strings.Join(names, ", ")
}

// Task is an entry of a shared list.
type Task struct {
	ID          ID              `json:"id"`
	Subject     string          `json:"subject"`
	Description string          `json:"description"`
	ActiveForm  string          `json:"activeForm,omitempty"`
	Status      string          `json:"status"`
	Owner       string          `json:"owner,omitempty"`
	Metadata    json.RawMessage `json:"metadata"`
	Blocks      []ID            `json:"blocks"`
	// BlockedBy leaves out the blockers that are completed.
	BlockedBy []ID `json:"blockedBy"`
}

// list is one principal's list within a transaction. In each query they are $1 and $2.
type list struct {
	tx              *sql.Tx
	principal, name string
}

// lock makes other writers of the list wait for this transaction, and takes count new ids, of which it returns the last.
func (l list) lock(ctx context.Context, count int64) (id ID, err error) {
	err = l.tx.QueryRowContext(ctx, `
		INSERT INTO task_lists (principal, list, last_id) VALUES ($1, $2, $3)
		ON CONFLICT (principal, list) DO UPDATE SET last_id = task_lists.last_id + excluded.last_id
		RETURNING last_id`, l.principal, l.name, count).Scan(&id)
	return id, err
}

func (l list) insert(ctx context.Context, t *Task) error {
	_, err := l.tx.ExecContext(ctx, `
		INSERT INTO tasks (principal, list, id, subject, description, active_form, metadata) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		l.principal, l.name, t.ID, t.Subject, t.Description, t.ActiveForm, string(t.Metadata))
	return err
}

func (l list) save(ctx context.Context, t *Task) error {
	_, err := l.tx.ExecContext(ctx, `
		UPDATE tasks SET subject = $4, description = $5, active_form = $6, metadata = $7, status = $8, owner = $9
		WHERE principal = $1 AND list = $2 AND id = $3`,
		l.principal, l.name, t.ID, t.Subject, t.Description, t.ActiveForm, string(t.Metadata), t.Status, t.Owner)
	return err
}

func (l list) remove(ctx context.Context, id ID) error {
	_, err := l.tx.ExecContext(ctx, `DELETE FROM tasks WHERE principal = $1 AND list = $2 AND id = $3`, l.principal, l.name, id)
	return err
}

func (l list) get(ctx context.Context, name string) (*Task, error) {
	id, _ := strconv.ParseInt(strings.TrimPrefix(strings.TrimSpace(name), "#"), 10, 64) // no task is 0
	tasks, err := l.load(ctx, ID(id), ID(id))
	if err != nil {
		return nil, err
	}
	if len(tasks) == 0 {
		return nil, fmt.Errorf("no task has the id %.40q; TaskList shows them all", name)
	}
	return tasks[0], nil
}

// load returns the tasks from first to last.
func (l list) load(ctx context.Context, first, last ID) ([]*Task, error) {
	tasks, byID := []*Task{}, map[ID]*Task{}
	err := l.each(ctx, `
		SELECT id, subject, description, active_form, metadata, status, owner FROM tasks
		WHERE principal = $1 AND list = $2 AND id BETWEEN $3 AND $4 ORDER BY id`, first, last, func(row *sql.Rows) error {
		t := &Task{Blocks: []ID{}, BlockedBy: []ID{}}
		err := row.Scan(&t.ID, &t.Subject, &t.Description, &t.ActiveForm, (*[]byte)(&t.Metadata), &t.Status, &t.Owner)
		tasks, byID[t.ID] = append(tasks, t), t
		return err
	})
	if err != nil {
		return nil, err
	}
	err = l.each(ctx, `
		SELECT b.blocker, b.blocked, t.status FROM task_blocks b
		JOIN tasks t ON t.principal = b.principal AND t.list = b.list AND t.id = b.blocker
		WHERE b.principal = $1 AND b.list = $2 AND (b.blocker BETWEEN $3 AND $4 OR b.blocked BETWEEN $3 AND $4)
		ORDER BY b.blocker, b.blocked`, first, last, func(row *sql.Rows) error {
		var blocker, blocked ID
		var status string
		err := row.Scan(&blocker, &blocked, &status)
		if t := byID[blocker]; t != nil {
			t.Blocks = append(t.Blocks, blocked)
		}
		if t := byID[blocked]; t != nil && status != completed {
			t.BlockedBy = append(t.BlockedBy, blocker)
		}
		return err
	})
	return tasks, err
}

func (l list) each(ctx context.Context, query string, first, last ID, visit func(*sql.Rows) error) error {
	rows, err := l.tx.QueryContext(ctx, query, l.principal, l.name, first, last)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// block makes one task wait for another. The list must be locked, or two writers could each add half of a cycle.
func (l list) block(ctx context.Context, blocker, blocked ID) error {
	var cycle bool
	err := l.tx.QueryRowContext(ctx, `
		WITH RECURSIVE waiting (id) AS (
			SELECT CAST($3 AS BIGINT)
			UNION SELECT b.blocked FROM task_blocks b JOIN waiting w ON b.blocker = w.id WHERE b.principal = $1 AND b.list = $2
		) SELECT EXISTS (SELECT 1 FROM waiting WHERE id = $4)`, l.principal, l.name, blocked, blocker).Scan(&cycle)
	if err != nil {
		return err
	}
	if cycle {
		return fmt.Errorf("#%d cannot wait for #%d: that would make a cycle, so nothing was changed", blocked, blocker)
	}
	_, err = l.tx.ExecContext(ctx, `
		INSERT INTO task_blocks (principal, list, blocker, blocked) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		l.principal, l.name, blocker, blocked)
	return err
}

// claim takes a task for a conversation, under the name owner if that is not "". It is one
// statement, so of two claims one wins. Whoever holds the task, by name or by conversation, can claim it again.
func (l list) claim(ctx context.Context, id ID, owner, status, conversation string) (won bool, err error) {
	result, err := l.tx.ExecContext(ctx, `
		UPDATE tasks SET owner = COALESCE(NULLIF($4, ''), owner), status = $5, claimed_in = $6
		WHERE principal = $1 AND list = $2 AND id = $3 AND status <> 'completed'
		AND ($4 = '' OR owner = '' OR owner = $4)
		AND (status = 'pending' OR claimed_in = $6 OR (owner <> '' AND owner = $4))
		AND NOT EXISTS (
			SELECT 1 FROM task_blocks b JOIN tasks t ON t.principal = b.principal AND t.list = b.list AND t.id = b.blocker
			WHERE b.principal = $1 AND b.list = $2 AND b.blocked = $3 AND t.status <> 'completed')`,
		l.principal, l.name, id, owner, status, conversation)
	if err != nil {
		return false, err
	}
	count, err := result.RowsAffected()
	return count == 1, err
}
