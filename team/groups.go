package team

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/toolgate/toolgate/config"
)

// SetKnownGroups stores the groups that the server's settings name.
func (d *Directory) SetKnownGroups(ctx context.Context, groups []string) error {
	return d.store.Tx(ctx, func(tx *sql.Tx) error {
		// Replicas that start together take turns.
		if _, err := tx.ExecContext(ctx, `UPDATE team_revision SET latest = latest`); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM team_groups`); err != nil {
			return err
		}
		for _, group := range sortedSet(groups) {
			if _, err := tx.ExecContext(ctx, `INSERT INTO team_groups (name) VALUES ($1)`, group); err != nil {
				return err
			}
		}
		return nil
	})
}

// KnownGroups lists the groups that the server's settings name. It is empty until a server has run.
func (d *Directory) KnownGroups(ctx context.Context) ([]string, error) {
	return d.texts(ctx, `SELECT name FROM team_groups ORDER BY name`)
}

// UnknownGroups returns those of the user's given groups that no rule names, and that so do nothing.
func (u *User) UnknownGroups(known []string) []string {
	return slices.DeleteFunc(slices.Clone(u.Given.Groups), func(group string) bool { return slices.Contains(known, group) })
}

// checkGroup refuses what looks like a slip for a known group, since the user would escape that group's rules.
func checkGroup(group string, known []string) error {
	if !isLabel(group) {
		return fmt.Errorf("%.80q cannot be a group's name", group)
	}
	if slices.Contains(known, group) {
		return nil
	}
	if meant := config.Nearest(group, known); meant != "" {
		return fmt.Errorf("the server's settings have no group %q; did you mean %q? A new group goes under team.groups first", group, meant)
	}
	return nil
}
