package vault

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/toolgate/toolgate/store"
)

func open(t *testing.T, s *store.Store, key string) *Vault {
	t.Helper()
	v, err := New(s, strings.Repeat(key, minKeyBytes), nil)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestAValueOpensOnlyForItsUserAndKey(t *testing.T) {
	s := store.New(t.TempDir())
	defer s.Close()
	v := open(t, s, "a")
	if err := v.Of("ana").Set(t.Context(), "KEY", "hush"); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Exec(t.Context(), `INSERT INTO credentials SELECT 'bob', name, sealed, 0 FROM credentials`); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		of   UserVault
		want string
	}{"its user": {v.Of("ana"), "hush"}, "a copied row": {v.Of("bob"), ""}, "another key": {open(t, s, "b").Of("ana"), ""}} {
		if got, err := c.of.Named(t.Context()); err != nil || got["KEY"] != c.want {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
	// A replica started with the wrong key must not destroy what it cannot read.
	if err := open(t, s, "b").Of("ana").Update(t.Context(), namedPrefix+"KEY", func(old []byte) ([]byte, error) { return old, nil }); err != nil {
		t.Fatal(err)
	}
	if got, _ := v.Of("ana").Named(t.Context()); got["KEY"] != "hush" {
		t.Errorf("it now holds %q", got)
	}
	if err := v.Of("ana").Set(t.Context(), "KEY", ""); err != nil {
		t.Fatal(err)
	}
	if got, _ := v.Of("ana").Named(t.Context()); len(got) > 0 {
		t.Errorf("it still holds %q", got)
	}
}

func TestUpdatesTakeTurns(t *testing.T) {
	s := store.New(t.TempDir())
	defer s.Close()
	vault := open(t, s, "a").Of("ana")
	var updating sync.WaitGroup
	for range 8 {
		updating.Go(func() {
			if err := vault.Update(t.Context(), namedPrefix+"n", func(old []byte) ([]byte, error) { return []byte(string(old) + "x"), nil }); err != nil {
				t.Error(err)
			}
		})
	}
	updating.Wait()
	if got, _ := vault.Named(t.Context()); len(got["n"]) != 8 {
		t.Errorf("it holds %q", got)
	}
}

func TestAChangeThatOutlastsItsLeaseIsNotReportedAsStored(t *testing.T) {
	database := store.New(t.TempDir())
	defer database.Close()
	v, err := New(database, "a key that is long enough to use", nil)
	if err != nil {
		t.Fatal(err)
	}
	err = v.Of("ana").Update(t.Context(), "key", func([]byte) ([]byte, error) {
		_, err := database.Exec(t.Context(), `UPDATE credentials SET held_until = 0`)
		return []byte("late"), err
	})
	if err == nil {
		t.Error("the change was lost in silence")
	}
}

func TestCredentialsFromBeforeTheCheckTellTheKey(t *testing.T) {
	s := store.New(t.TempDir())
	defer s.Close()
	if err := open(t, s, "a").Of("ana").Set(t.Context(), "KEY", "hush"); err != nil {
		t.Fatal(err)
	}
	for i, key := range []string{"b", "a", "b"} {
		if err := open(t, s, key).CheckKey(t.Context()); errors.Is(err, ErrWrongKey) != (key == "b") {
			t.Errorf("check %d, with the key %s: %v", i, key, err)
		}
	}
}
