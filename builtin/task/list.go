package task

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	maxTasks = 20_000
	// maxBlockers is how many tasks one task can wait for.
	maxBlockers = 500
)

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

// summary is what a listing shows of a task.
type summary struct {
	ID      ID     `json:"id"`
	Subject string `json:"subject"`
	Status  string `json:"status"`
	Owner   string `json:"owner,omitempty"`
	// BlockedBy leaves out the blockers that are completed.
	BlockedBy []ID `json:"blockedBy"`
}

// Task is an entry of a shared list.
type Task struct {
	summary
	Description string          `json:"description"`
	ActiveForm  string          `json:"activeForm,omitempty"`
	Metadata    json.RawMessage `json:"metadata"`
	Blocks      []ID            `json:"blocks"`
}

// list is one account's list within a transaction. In each query they are $1 and $2.
type list struct {
	tx            *sql.Tx
	account, name string
}

// lock makes other writers of the list wait for this transaction, and takes count new ids, of which it returns the last.
func (l list) lock(ctx context.Context, count int64) (id ID, err error) {
	err = l.tx.QueryRowContext(ctx, `
		INSERT INTO task_lists (principal, list, last_id) VALUES ($1, $2, $3)
		ON CONFLICT (principal, list) DO UPDATE SET last_id = task_lists.last_id + excluded.last_id
		RETURNING last_id`, l.account, l.name, count).Scan(&id)
	return id, err
}

// reserve takes the id of a new task, if there is room for one.
func (l list) reserve(ctx context.Context) (ID, error) {
	id, err := l.lock(ctx, 1)
	if err != nil || id <= maxTasks {
		return id, err
	}
	var count int
	err = l.tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM tasks WHERE principal = $1 AND list = $2`, l.account, l.name).Scan(&count)
	if err == nil && count >= maxTasks {
		err = fmt.Errorf("the list is full, with %d tasks; first delete some that are completed, with TaskUpdate", maxTasks)
	}
	return id, err
}

func (l list) insert(ctx context.Context, t *Task) error {
	_, err := l.tx.ExecContext(ctx, `
		INSERT INTO tasks (principal, list, id, subject, description, active_form, metadata) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		l.account, l.name, t.ID, t.Subject, t.Description, t.ActiveForm, string(t.Metadata))
	return err
}

func (l list) save(ctx context.Context, t *Task) error {
	_, err := l.tx.ExecContext(ctx, `
		UPDATE tasks SET subject = $4, description = $5, active_form = $6, metadata = $7, status = $8, owner = $9
		WHERE principal = $1 AND list = $2 AND id = $3`,
		l.account, l.name, t.ID, t.Subject, t.Description, t.ActiveForm, string(t.Metadata), t.Status, t.Owner)
	return err
}

func (l list) remove(ctx context.Context, id ID) error {
	_, err := l.tx.ExecContext(ctx, `DELETE FROM tasks WHERE principal = $1 AND list = $2 AND id = $3`, l.account, l.name, id)
	return err
}

// find returns a task without its dependencies.
func (l list) find(ctx context.Context, name string) (*Task, error) {
	id, _ := strconv.ParseInt(strings.TrimPrefix(strings.TrimSpace(name), "#"), 10, 64) // no task is 0
	t := &Task{summary: summary{ID: ID(id)}}
	err := l.tx.QueryRowContext(ctx, `
		SELECT subject, description, active_form, metadata, status, owner FROM tasks WHERE principal = $1 AND list = $2 AND id = $3`,
		l.account, l.name, id).Scan(&t.Subject, &t.Description, &t.ActiveForm, (*[]byte)(&t.Metadata), &t.Status, &t.Owner)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fmt.Errorf("no task has the id %.40q; TaskList shows them all", name)
	}
	return t, err
}

// blockersOfOne selects what task $3 waits for.
const blockersOfOne = `SELECT blocker FROM task_blocks WHERE principal = $1 AND list = $2 AND blocked = $3`

// openBlockersOfOne leaves out those that are completed.
const openBlockersOfOne = `SELECT id FROM tasks WHERE principal = $1 AND list = $2 AND status <> 'completed' AND id IN (` + blockersOfOne + `)`

func (l list) get(ctx context.Context, name string) (*Task, error) {
	t, err := l.find(ctx, name)
	if err == nil {
		t.Blocks, err = l.ids(ctx, `SELECT blocked FROM task_blocks WHERE principal = $1 AND list = $2 AND blocker = $3`, t.ID)
	}
	if err == nil {
		t.BlockedBy, err = l.ids(ctx, openBlockersOfOne, t.ID)
	}
	return t, err
}

func (l list) summaries(ctx context.Context) ([]*summary, error) {
	all, byID := []*summary{}, map[ID]*summary{}
	err := l.each(ctx, func(row *sql.Rows) error {
		t := &summary{BlockedBy: []ID{}}
		err := row.Scan(&t.ID, &t.Subject, &t.Status, &t.Owner)
		all = append(all, t)
		byID[t.ID] = t
		return err
	}, `SELECT id, subject, status, owner FROM tasks WHERE principal = $1 AND list = $2 ORDER BY id`)
	if err != nil {
		return nil, err
	}
	err = l.each(ctx, func(row *sql.Rows) error {
		var blocker, blocked ID
		err := row.Scan(&blocker, &blocked)
		if t, first := byID[blocked], byID[blocker]; t != nil && first != nil && first.Status != completed {
			t.BlockedBy = append(t.BlockedBy, blocker)
		}
		return err
	}, `SELECT blocker, blocked FROM task_blocks WHERE principal = $1 AND list = $2 ORDER BY blocker`)
	return all, err
}

// ids runs a query about one task, which is $3, and sorts what it gives.
func (l list) ids(ctx context.Context, query string, about ID) ([]ID, error) {
	ids := []ID{}
	err := l.each(ctx, func(row *sql.Rows) error {
		ids = append(ids, 0)
		return row.Scan(&ids[len(ids)-1])
	}, query, about)
	slices.Sort(ids)
	return ids, err
}

func (l list) each(ctx context.Context, visit func(*sql.Rows) error, query string, args ...any) error {
	rows, err := l.tx.QueryContext(ctx, query, append([]any{l.account, l.name}, args...)...)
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

// block makes one task wait for another. Follow it with refuseCycle.
func (l list) block(ctx context.Context, blocker, blocked ID) error {
	_, err := l.tx.ExecContext(ctx, `
		INSERT INTO task_blocks (principal, list, blocker, blocked) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		l.account, l.name, blocker, blocked)
	if err != nil {
		return err
	}
	var count int
	err = l.tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM (`+blockersOfOne+`) AS blockers`, l.account, l.name, blocked).Scan(&count)
	if count > maxBlockers {
		return fmt.Errorf("#%d cannot wait for more than %d tasks, so nothing was changed; put a task for each group of them in between", blocked, maxBlockers)
	}
	return err
}

// refuseCycle fails if a task waits for itself. The list must be locked, or two writers could each add half of a cycle.
func (l list) refuseCycle(ctx context.Context, id ID) error {
	blockers, err := l.ids(ctx, blockersOfOne, id)
	if err != nil || len(blockers) == 0 {
		return err
	}
	// CROSS JOIN keeps SQLite from reading every dependency at each step.
	waiting, err := l.ids(ctx, `
		WITH RECURSIVE waiting (id) AS (
			SELECT CAST($3 AS BIGINT)
			UNION SELECT b.blocked FROM waiting w CROSS JOIN task_blocks b WHERE b.principal = $1 AND b.list = $2 AND b.blocker = w.id
		) SELECT id FROM waiting`, id)
	for _, blocker := range blockers {
		if _, found := slices.BinarySearch(waiting, blocker); found {
			return fmt.Errorf("#%d and #%d would wait for each other in a cycle, so nothing was changed", id, blocker)
		}
	}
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
		AND NOT EXISTS (`+openBlockersOfOne+`)`,
		l.account, l.name, id, owner, status, conversation)
	if err != nil {
		return false, err
	}
	count, err := result.RowsAffected()
	return count == 1, err
}
