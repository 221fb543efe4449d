package login

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/toolgate/toolgate/config"
)

func TestTheScopesOfTheNextLogin(t *testing.T) {
	type list = []string
	for name, c := range map[string]struct {
		earlier Scopes
		fixed   string
		want    list
	}{
		"a first login":            {want: list{"read"}},
		"stepping up":              {earlier: Scopes{Asked: list{"old"}, Missing: list{"write"}}, want: list{"old", "read", "write"}},
		"a scope no longer named":  {earlier: Scopes{Asked: list{"old", "write"}, Added: list{"write"}}, want: list{"read", "write"}},
		"scopes fixed by settings": {earlier: Scopes{Missing: list{"write"}}, fixed: "list", want: list{"list"}},
	} {
		server := config.Server{OAuth: &config.OAuth{Scopes: c.fixed}}
		if got := c.earlier.next(server, list{"read"}); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestSteppingUpKeepsTheLoginAndHasALimit(t *testing.T) {
	keyring, server := &Keyring{Vault: Folder(t.TempDir())}, config.Server{Name: "up"}
	if err := keyring.Save(t.Context(), server, &Grant{Version: grantVersion, Token: &oauth2.Token{AccessToken: "kept"}}); err != nil {
		t.Fatal(err)
	}
	if err := keyring.StepUp(t.Context(), server, []string{"write"}); err != nil {
		t.Fatal(err)
	}
	if keyring.StepUp(t.Context(), server, []string{strings.Repeat("x", maxScopeBytes)}) == nil {
		t.Error("there is no limit")
	}
	scopes, _ := keyring.Scopes(t.Context(), server)
	token, err := keyring.Token(t.Context(), server, false)
	if token != "kept" || !slices.Equal(scopes.Missing, []string{"write"}) {
		t.Errorf("got %q, %+v, %v", token, scopes, err)
	}
}
