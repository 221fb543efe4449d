package team

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/store"
)

func newDirectory(t *testing.T) *Directory {
	database := store.New(t.TempDir())
	t.Cleanup(func() { database.Close() })
	return NewDirectory(database)
}

func newAdmin(t *testing.T, d *Directory) Admin {
	log := audit.New(t.TempDir())
	t.Cleanup(log.Close)
	return Admin{Directory: d, Audit: log, Name: "root", KeepAnAdmin: true}
}

func TestOnlySoManyRulesAreSaved(t *testing.T) {
	d := newDirectory(t)
	var rules []string
	for i := range maxSavedRules {
		rules = append(rules, fmt.Sprint("tool", i))
	}
	if err := d.SaveRules(t.Context(), "ana", rules); err != nil {
		t.Fatal(err)
	}
	for user, rule := range map[string]string{"ana": "another", "bob": strings.Repeat("x", maxRuleBytes+1)} {
		if d.SaveRules(t.Context(), user, []string{rule}) == nil {
			t.Errorf("%s's rule was saved", user)
		}
	}
	if kept, err := d.Rules(t.Context(), "ana"); len(kept) != maxSavedRules {
		t.Errorf("%d rules, %v", len(kept), err)
	}
}

func TestCachedTokensEndWhenTheDatabaseGoesBack(t *testing.T) {
	d, ctx := newDirectory(t), t.Context()
	verifier := &Verifier{Directory: d, Changed: func(string, bool) {}}
	secret, _, err := newAdmin(t, d).CreateToken(ctx, TokenRequest{User: "ana"})
	if err := errors.Join(err, verifier.poll(ctx)); err != nil {
		t.Fatal(err)
	}
	verified, err := verifier.Verify(ctx, secret)
	if err != nil {
		t.Fatal(err)
	}
	_, err = d.store.Exec(ctx, `DELETE FROM tokens; DELETE FROM users; UPDATE team_revision SET latest = 0`)
	if err := errors.Join(err, verifier.poll(ctx)); err != nil {
		t.Fatal(err)
	}
	if _, err := verifier.Verify(ctx, secret); !errors.Is(err, auth.ErrInvalidToken) || verified.Valid.Err() == nil {
		t.Errorf("a token that the database no longer has still works: %v", err)
	}
}
