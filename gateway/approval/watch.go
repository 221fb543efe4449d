package approval

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/toolgate/toolgate/tool"
)

// WatchLifetime is how long a watcher counts as there after it last said so.
const WatchLifetime = 10 * time.Second

// Watch notes that a person would see a new approval, so that calls wait for their answer. id names their page or terminal.
// A person with no name holds the state itself. Call it again every few seconds: most calls write nothing.
func (s *Store) Watch(ctx context.Context, id string, person *tool.Account) error {
	now := time.Now()
	renewed, err := s.store.Exec(ctx, `
		INSERT INTO watchers (id, principal, in_groups, expires_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET in_groups = excluded.in_groups, expires_at = excluded.expires_at WHERE watchers.expires_at < $5`,
		id, person.Name, string(tool.JSON(person.Groups)), now.Add(WatchLifetime).UnixMilli(), now.Add(WatchLifetime*2/3).UnixMilli())
	if renewed > 0 {
		_, err = s.store.Exec(ctx, `DELETE FROM watchers WHERE expires_at <= $1`, now.UnixMilli())
	}
	return err
}

// StopWatching ends a watch at once.
func (s *Store) StopWatching(ctx context.Context, id string) error {
	_, err := s.store.Exec(ctx, `DELETE FROM watchers WHERE id = $1`, id)
	return err
}

// IsWatched reports whether someone who could allow the call would see it now.
func (s *Store) IsWatched(ctx context.Context, a *Approval) (watched bool, err error) {
	err = s.store.Each(ctx, func(rows *sql.Rows) error {
		var person tool.Account
		var groups []byte
		if err := rows.Scan(&person.Name, &groups); err != nil {
			return err
		}
		if err := json.Unmarshal(groups, &person.Groups); err != nil {
			return err
		}
		holdsState := person.Name == ""
		watched = watched || a.AnswerableBy(&person) || holdsState && a.Approvers == nil
		return nil
	}, `SELECT principal, in_groups FROM watchers WHERE expires_at > $1`, time.Now().UnixMilli())
	return watched, err
}
