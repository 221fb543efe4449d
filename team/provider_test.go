package team

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway/auth"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// issuer is a provider whose answers a test sets, by path. A path with none is down.
type issuer struct {
	*httptest.Server
	*Provider
	key     ed25519.PrivateKey
	answers sync.Map
}

func newIssuer(t *testing.T) *issuer {
	i := &issuer{}
	i.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if answer, ok := i.answers.Load(req.URL.Path); ok {
			_, _ = io.WriteString(w, answer.(string))
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(i.Close)
	i.answers.Store("/.well-known/openid-configuration", fmt.Sprintf(`{"issuer":%q,"token_endpoint":"%[1]s/token","jwks_uri":"%[1]s/keys",
		"userinfo_endpoint":"%[1]s/me","id_token_signing_alg_values_supported":["EdDSA"]}`, i.URL))
	i.newKey()
	i.Provider, _ = NewProvider(config.OIDC{Issuer: i.URL, ClientID: "gate", Audience: "gate", UserClaim: "email", GroupsClaim: "groups"}, "https://gate.example", "")
	return i
}

func (i *issuer) newKey() {
	_, i.key, _ = ed25519.GenerateKey(nil)
	keys, _ := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: i.key.Public()}}})
	i.answers.Store("/keys", string(keys))
}

// sign makes a token with the given members after the usual ones.
func (i *issuer) sign(members string) string {
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: i.key}, nil)
	signed, _ := signer.Sign(fmt.Appendf(nil, `{"iss":%q,"sub":"1","aud":"gate","exp":%d,%s}`, i.URL, time.Now().Add(time.Hour).Unix(), members))
	text, _ := signed.CompactSerialize()
	return text
}

const ana = `"email":"ana@example.com"`

func TestTokensThatProvidersMakeAndAreRefused(t *testing.T) {
	i := newIssuer(t)
	for _, members := range []string{
		`"_claim_names":{"groups":"src1"}`, `"hasgroups":true`, `"xms_edov":false`, `"email_verified":"False"`, `"typ":"ID"`, `"cnf":{"jkt":"x"}`,
	} {
		if _, err := i.Verify(t.Context(), i.sign(ana+","+members)); !errors.Is(err, auth.ErrInvalidToken) {
			t.Errorf("%s: %v", members, err)
		}
	}
	if _, err := i.Verify(t.Context(), i.sign(ana+`,"typ":"Bearer","xms_edov":true`)); err != nil {
		t.Error(err)
	}
}

func TestAnOutageIsNotBlamedOnTheToken(t *testing.T) {
	for _, path := range []string{"/keys", "/.well-known/openid-configuration"} {
		i := newIssuer(t)
		i.answers.Delete(path)
		if _, err := i.Verify(t.Context(), i.sign(ana)); err == nil || errors.Is(err, auth.ErrInvalidToken) {
			t.Errorf("with %s down: %v", path, err)
		}
	}
}

func TestAWithdrawnKeyIsForgotten(t *testing.T) {
	i := newIssuer(t)
	token := i.sign(ana)
	if _, err := i.Verify(t.Context(), token); err != nil {
		t.Fatal(err)
	}
	i.newKey()
	i.metadata.Load().at = time.Now().Add(-rediscovery)
	_, _ = i.discover(t.Context())
	<-i.discovering.DoChan("", func() (any, error) { return nil, nil })
	if _, err := i.Verify(t.Context(), token); !errors.Is(err, auth.ErrInvalidToken) {
		t.Errorf("got %v", err)
	}
}

func TestALoginFindsWhatItsIDTokenLacks(t *testing.T) {
	const groups = `"groups":["dev"]`
	for name, c := range map[string]struct{ id, access, info, want string }{
		"all in the ID token":        {id: ana + "," + groups, want: "ana@example.com [dev]"},
		"all at the endpoint":        {id: `"a":1`, info: `{"sub":"1",` + ana + "," + groups + "}", want: "ana@example.com [dev]"},
		"groups in the access token": {id: ana, access: groups, want: "ana@example.com [dev]"},
		"groups nowhere":             {id: ana, access: `"a":1`, want: "ana@example.com []"},
		"someone else's answer":      {id: ana, info: `{"sub":"2",` + groups + "}", want: "ana@example.com []"},
		"the endpoint down":          {id: ana, want: " []"},
	} {
		i, access := newIssuer(t), "opaque"
		if c.access != "" {
			access = i.sign(c.access)
		}
		if c.info != "" {
			i.answers.Store("/me", c.info)
		}
		i.answers.Store("/token", fmt.Sprintf(`{"token_type":"Bearer","access_token":%q,"id_token":%q}`, access, i.sign(c.id)))
		if who, err := i.FinishLogin(t.Context(), Login{}, "code"); fmt.Sprint(who.Name, " ", who.Groups) != c.want {
			t.Errorf("%s: %+v, %v", name, who, err)
		}
	}
}

func FuzzClaims(f *testing.F) {
	f.Add([]byte(`{"email":"A@b","realm":{"roles":["a",1]},"email_verified":"true"}`))
	f.Add([]byte(` {"email":"a","realm.roles":"x","_claim_names":[]}`))
	p := &Provider{settings: config.OIDC{UserClaim: "email", GroupsClaim: "realm.roles"}}
	f.Fuzz(func(t *testing.T, claims []byte) {
		if !json.Valid(claims) {
			return
		}
		if who, err := p.identify(claims); err == nil && !isUserName(who.Name) {
			t.Fatalf("%+v", who)
		}
	})
}

func TestNobodyWaitsBehindAnothersDiscovery(t *testing.T) {
	asked, release := make(chan struct{}), make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		close(asked) // a second request would panic
		<-release
	}))
	defer slow.Close()
	defer close(release)
	p, _ := NewProvider(config.OIDC{Issuer: slow.URL}, "https://gate.example", "")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for range 3 {
		if _, err := p.Verify(ctx, "a.b.c"); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		<-asked
	}
}
