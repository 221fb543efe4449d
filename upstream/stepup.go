package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// errMissingScope means that a server refused a request for want of a scope that no new login would bring.
var errMissingScope = errors.New("it needs the scope")

// neededScopes returns the scopes that a refusal names, if it is for insufficient_scope (RFC 6750).
func neededScopes(response *http.Response) []string {
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")) // what does not parse names none
	for _, challenge := range challenges {
		if challenge.Scheme == "bearer" && challenge.Params["error"] == "insufficient_scope" {
			return strings.Fields(challenge.Params["scope"])
		}
	}
	return nil
}

// stepUp prepares a login with more scopes, and returns the error for the request that needed them.
func (r *remote) stepUp(ctx context.Context, needed []string) error {
	s := r.server
	scopes := s.excerpt([]byte(strings.Join(needed, " ")), 200)
	if s.hub.StepUp == nil || r.hasOwnAuthorization() {
		return fmt.Errorf("%w %s, which the key in its headers lacks", errMissingScope, scopes)
	}
	if err := s.hub.StepUp(ctx, s.config, needed); err != nil {
		return fmt.Errorf("%w %s: %w", errMissingScope, scopes, err)
	}
	return fmt.Errorf("%w with the scope %s; %s", ErrLoginNeeded, scopes, s.loginAdvice())
}

// hasOwnAuthorization reports whether the server's headers take the place of a login.
func (r *remote) hasOwnAuthorization() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, value := range r.headers {
		if strings.EqualFold(name, "Authorization") && value != "" {
			return true
		}
	}
	return false
}
