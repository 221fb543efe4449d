package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/toolgate/toolgate/console"
	"github.com/toolgate/toolgate/gateway/auth"
)

func (t *teamAccounts) guardHTTP(gate *auth.Gate) error {
	gate.Verify = t.authenticate
	if t.provider != nil {
		gate.MetadataURL = t.provider.MetadataURL()
		gate.Scopes = t.provider.ResourceScopes()
	}
	return nil
}

func (t *teamAccounts) mountLogin(routes *http.ServeMux, gate *auth.Gate, options *console.Options) {
	options.Directory, options.Provider = t.directory, t.provider
	options.Changed = func(user string) { t.changed(user, false) }
	options.Cipher = t.vault.Cipher
	options.RemoveFiles = t.removeFiles
	if t.provider != nil {
		t.provider.Mount(routes, gate.CORS)
	}
}

// authenticate is the gate's check of a request. Its context ends with the token.
func (t *teamAccounts) authenticate(ctx context.Context, token string) (auth.Caller, error) {
	verified, err := t.verifier.Verify(ctx, token)
	if err != nil {
		if !errors.Is(err, auth.ErrInvalidToken) && ctx.Err() == nil {
			t.outageLog.Do(func() { t.app.log.Error("tokens cannot be checked", "error", err) })
		}
		return auth.Caller{}, err
	}
	u := t.get(verified.User)
	if u.isOutdated() {
		if _, err := u.refresh(); err != nil {
			return auth.Caller{}, err
		}
	}
	if err := u.quota.Pace(ctx); err != nil {
		return auth.Caller{}, fmt.Errorf("%w: %w", auth.ErrBusy, err)
	}
	u.requests.Add(1)
	return auth.Caller{Account: u.Account(), Valid: verified.Valid, Done: u.endRequest}, nil
}
