//go:build linux

package e2e

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/toolgate/toolgate/tool/tooltest"
)

// identityProvider is an OIDC provider with one client and no registration, at which ana is always logged in.
type identityProvider struct {
	*httptest.Server
	key *rsa.PrivateKey
	// changes are laid over her claims.
	changes atomic.Pointer[object]
}

func newIdentityProvider(t *testing.T, redirect string) *identityProvider {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	p := &identityProvider{Server: httptest.NewServer(mux), key: key}
	t.Cleanup(p.Close)
	answer := func(route string, body func(*http.Request) object) {
		mux.HandleFunc(route, func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, encode(body(req)))
		})
	}
	answer("/.well-known/openid-configuration", func(*http.Request) object {
		return object{"issuer": p.URL, "authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token", "jwks_uri": p.URL + "/keys"}
	})
	answer("/keys", func(*http.Request) object { return object{"keys": []jose.JSONWebKey{{Key: key.Public()}}} })
	var nonces sync.Map // by code
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, req *http.Request) {
		if req.FormValue("client_id") != "gate" || req.FormValue("redirect_uri") != redirect {
			t.Errorf("asked to authorize %s", req.URL)
		}
		nonces.Store(req.FormValue("code_challenge"), req.FormValue("nonce"))
		back := url.Values{"code": {req.FormValue("code_challenge")}, "state": {req.FormValue("state")}, "iss": {p.URL}}
		http.Redirect(w, req, redirect+"?"+back.Encode(), http.StatusFound)
	})
	answer("/token", func(req *http.Request) object {
		if _, secret, _ := req.BasicAuth(); oauth2.S256ChallengeFromVerifier(req.FormValue("code_verifier")) != req.FormValue("code") || secret != "hush" {
			return object{"error": "invalid_grant"}
		}
		nonce, _ := nonces.Load(req.FormValue("code"))
		return object{"token_type": "Bearer", "access_token": p.sign(object{"aud": req.FormValue("resource")}), "id_token": p.sign(object{"aud": "gate", "nonce": nonce})}
	})
	return p
}

// sign makes a token of ana's, with claims laid over hers.
func (p *identityProvider) sign(claims object) string {
	all := object{"iss": p.URL, "sub": "1", "email": "Ana@example.com", "groups": []string{"dev"}, "iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix()}
	if changes := p.changes.Load(); changes != nil {
		maps.Copy(all, *changes)
	}
	maps.Copy(all, claims)
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: p.key}, nil)
	signed, _ := signer.Sign([]byte(encode(all)))
	text, _ := signed.CompactSerialize()
	return text
}

// listenWithOIDC starts a team's server that lets in the provider's group dev. callback is the one path that the provider knows.
func (w *world) listenWithOIDC(callback string, settings object, args ...string) (*endpoint, *identityProvider) {
	address := tooltest.FreeAddress(w.t)
	provider := newIdentityProvider(w.t, "http://"+address+callback)
	oidc := object{"issuer": provider.URL, "clientId": "gate", "allowedGroups": []string{"dev"}}
	maps.Copy(oidc, settings)
	w.settings(object{
		"team":      object{"oidc": oidc, "groups": object{"dev": object{"allow": []string{"Edit"}}}},
		"approvers": []object{{"rules": []string{"Edit(./prod/**)"}, "group": "dev"}},
	})
	w.env = append(w.env, "TOOLGATE_OIDC_CLIENT_SECRET=hush")
	return w.listen(append([]string{"--team", "--http", address, "--public-url", "http://" + address}, args...)...), provider
}

func TestAClientLogsInByItselfWhereTheProviderHasNoRegistration(t *testing.T) {
	w := newWorld(t)
	address := tooltest.FreeAddress(t)
	public := "http://" + address
	provider := newIdentityProvider(t, public+"/oauth/callback")
	w.settings(object{"team": object{
		"oidc":   object{"issuer": provider.URL, "clientId": "gate", "allowedGroups": []string{"dev"}},
		"groups": object{"dev": object{"allow": []string{"Edit"}}},
	}})
	w.env = append(w.env, "TOOLGATE_OIDC_CLIENT_SECRET=hush")
	e := w.listen("--team", "--http", address, "--public-url", public)

	browser := stranger(t)
	login, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		RedirectURL:                     clientCallback,
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{RedirectURIs: []string{clientCallback}}},
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			answer := browser.consent(args.URL, "allow").Query()
			return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	w.connect(dial{}, &mcp.StreamableClientTransport{Endpoint: public + "/mcp", OAuthHandler: login}).ok("Write", object{"file_path": "x", "content": "x"})
	if !w.exists("~/.local/state/toolgate/users/ana@example.com/work/x") {
		t.Error("the file is not in her workspace")
	}

	status := func(token string) int {
		status, _ := callOnce(e.url, token, "TodoRead", object{}, nil)
		return status
	}
	ours := public + "/mcp"
	forger := &identityProvider{Server: provider.Server, key: newIdentityProvider(t, "").key}
	for name, bad := range map[string]string{
		"for another service": provider.sign(object{"aud": "https://other.example.com"}),
		"an ID token":         provider.sign(object{"aud": "gate"}),
		"expired":             provider.sign(object{"aud": ours, "exp": 1}),
		"another issuer's":    provider.sign(object{"aud": ours, "iss": "https://other.example.com"}),
		"unverified":          provider.sign(object{"aud": ours, "email_verified": false}),
		"with no name":        provider.sign(object{"aud": ours, "email": nil}),
		"in no allowed group": provider.sign(object{"aud": ours, "email": "bob@example.com", "groups": "guests"}),
		"forged":              forger.sign(object{"aud": ours}),
	} {
		if got := status(bad); got != 401 {
			t.Errorf("a token that is %s gave %d", name, got)
		}
	}
	if response, err := bearer("a.b.c").Post(ours, "application/json", nil); err != nil {
		t.Error(err)
	} else {
		response.Body.Close()
		contains(t, response.Header.Get("WWW-Authenticate"), `error="invalid_token"`, "resource_metadata=", `scope="openid email profile"`)
	}
	good := provider.sign(object{"aud": ours})
	if status(good) != 200 {
		t.Error("a good token is refused")
	}
	w.must("token", "revoke", "ana@example.com")
	eventually(t, "she is kept out", func() bool { return status(good) == 401 })

	_, body := statusAndBody(browser.web.Get(public + "/oauth/authorize?code_challenge=x&code_challenge_method=S256&redirect_uri=https://other.example.com/"))
	contains(t, body, "redirectURIs")
	_, body = statusAndBody(browser.web.Post(public+"/oauth/token", "application/x-www-form-urlencoded", strings.NewReader("grant_type=client_credentials")))
	contains(t, body, "unsupported_grant_type")
}
