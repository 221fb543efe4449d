package team

import (
	"context"
	"database/sql"
	"fmt"
)

const (
	maxSavedRules = 2000
	// maxRuleBytes leaves room for the user's name in an entry of PostgreSQL's index, which holds 2704 bytes.
	maxRuleBytes = 2000
)

// Rules lists the allow rules that a user has saved by answering "always".
func (d *Directory) Rules(ctx context.Context, name string) ([]string, error) {
	return d.texts(ctx, `SELECT rule FROM user_rules WHERE principal = $1 ORDER BY rule`, name)
}

// SaveRules adds to a user's saved rules.
func (d *Directory) SaveRules(ctx context.Context, name string, rules []string) error {
	return d.change(ctx, name, func(tx *sql.Tx, _ *User) error {
		for _, rule := range rules {
			if len(rule) > maxRuleBytes {
				return fmt.Errorf("a rule of more than %d bytes cannot be saved; allow the call once, or for the conversation", maxRuleBytes)
			}
			if _, err := tx.ExecContext(ctx, `INSERT INTO user_rules (principal, rule) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, rule); err != nil {
				return err
			}
		}
		var count int
		err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM user_rules WHERE principal = $1`, name).Scan(&count)
		if count > maxSavedRules {
			return fmt.Errorf("a user can save %d rules; take some back under Rules in the console", maxSavedRules)
		}
		return err
	})
}

// ForgetRule removes one of a user's saved rules.
func (d *Directory) ForgetRule(ctx context.Context, name, rule string) error {
	return d.change(ctx, name, func(tx *sql.Tx, _ *User) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM user_rules WHERE principal = $1 AND rule = $2`, name, rule)
		return err
	})
}
