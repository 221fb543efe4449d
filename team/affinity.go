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

// Affinity gives a load balancer a key that is the same for all of a user's tokens, and none for a stranger.
// The key only picks a replica, which then checks the token, so nothing is refused or verified here.
type Affinity struct {
	Directory *Directory
	// Provider may be nil.
	Provider *Provider

	// holders are users' names by their tokens' hashes. A token never changes hands.
	holders sync.Map
}

func (a *Affinity) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if user := a.holder(req.Context(), auth.Bearer(req)); user != "" {
		w.Header().Set("Toolgate-Affinity", rawjson.Digest(user))
	}
	w.WriteHeader(http.StatusNoContent)
}

func (a *Affinity) holder(ctx context.Context, secret string) string {
	if parts := strings.SplitN(secret, ".", 3); len(parts) == 3 && a.Provider != nil {
		claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
		if !json.Valid(claims) {
			return ""
		}
		who, _ := a.Provider.identify(claims) // a name is enough, even of one who will be refused
		return who.Name
	}
	if !strings.HasPrefix(secret, auth.TokenPrefix) {
		return ""
	}
	if user, known := a.holders.Load(hashOf(secret)); known {
		return user.(string)
	}
	token, err := a.Directory.Verify(ctx, secret)
	if err == nil {
		a.holders.Store(hashOf(secret), token.User)
	}
	return token.User
}
