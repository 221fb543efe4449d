package team

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// Affinity gives a load balancer a key that is the same for all of a user's tokens, and none for an unknown token.
// The key only picks a replica, which then checks the token, so nothing is refused or verified here.
type Affinity struct {
	Directory *Directory
	// Provider may be nil.
	Provider *Provider

	// owners are users' names by their tokens' hashes. A token's owner never changes.
	owners sync.Map
}

func (a *Affinity) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if user := a.userOf(req.Context(), auth.Bearer(req)); user != "" {
		w.Header().Set("Toolgate-Affinity", rawjson.Digest(user))
	}
	w.WriteHeader(http.StatusNoContent)
}

func (a *Affinity) userOf(ctx context.Context, secret string) string {
	parts := strings.SplitN(secret, ".", 3)
	if len(parts) == 3 && a.Provider != nil {
		claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
		if !json.Valid(claims) {
			return ""
		}
		who, _ := a.Provider.identify(claims) // only the name matters here, even if the token will be refused
		return who.Name
	}
	if !strings.HasPrefix(secret, auth.TokenPrefix) {
		return ""
	}
	if user, known := a.owners.Load(hashOf(secret)); known {
		return user.(string)
	}
	token, err := a.Directory.Verify(ctx, secret)
	if err == nil {
		a.owners.Store(hashOf(secret), token.User)
	}
	return token.User
}
