package login

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
)

// maxScopeBytes keeps a server from growing a login's URL past what can be opened.
const maxScopeBytes = 4000

// Scopes are those of a login.
type Scopes struct {
	// Asked are what the login asked for, which may be more than it was given.
	Asked []string `json:"asked,omitempty"`
	// Added are those of Asked that came from stepping up.
	Added []string `json:"added,omitempty"`
	// Missing are what the server has wanted since, beyond those.
	Missing []string `json:"missing,omitempty"`
}

// next returns the scopes for a new login. Stepping up keeps all earlier ones, so that gaining one loses no other.
// Any other login drops those that the server has stopped naming, which its authorization server might now refuse.
func (s Scopes) next(server config.Server, discovered []string) []string {
	if fixed := fixedScopes(server); len(fixed) > 0 {
		return fixed
	}
	if len(s.Missing) > 0 {
		return union(discovered, s.Asked, s.Missing)
	}
	return union(discovered, s.Added)
}

// fixedScopes are those in the server's entry. The server cannot widen them.
func fixedScopes(server config.Server) []string {
	if server.OAuth == nil {
		return nil
	}
	return strings.Fields(server.OAuth.Scopes)
}

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

func without(scopes, others []string) []string {
	return slices.DeleteFunc(slices.Clone(scopes), func(scope string) bool { return slices.Contains(others, scope) })
}

// Scopes returns those of the login to a server. There are none if it cannot be read, so that a new login can replace it.
func (k *Keyring) Scopes(ctx context.Context, server config.Server) (Scopes, error) {
	var scopes Scopes
	err := k.Vault.Update(ctx, keyOf(server), func(stored []byte) ([]byte, error) {
		if grant, ok := readGrant(stored); ok {
			scopes = grant.Scopes
		}
		return stored, nil
	})
	return scopes, err
}

// StepUp has the next login to a server also ask for the scopes that it needs for a request. An error says why no login would help.
func (k *Keyring) StepUp(ctx context.Context, server config.Server, needed []string) error {
	if fixed := fixedScopes(server); len(fixed) > 0 && len(without(needed, fixed)) > 0 {
		return errors.New("its oauth.scopes setting leaves that out; add it there, and log in again")
	}
	return k.Vault.Update(ctx, keyOf(server), func(stored []byte) ([]byte, error) {
		grant, ok := readGrant(stored)
		if !ok {
			return stored, nil // a first login comes first
		}
		missing := without(needed, grant.Scopes.Asked)
		if len(missing) == 0 {
			return nil, errors.New("the last login asked for that and did not get it, so the account may lack the right")
		}
		grant.Scopes.Missing = union(grant.Scopes.Missing, missing)
		if len(strings.Join(union(grant.Scopes.Asked, grant.Scopes.Missing), " ")) > maxScopeBytes {
			return nil, errors.New("that is more than a login can ask for")
		}
		return json.Marshal(grant)
	})
}
