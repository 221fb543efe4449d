package team

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/config"
)

func TestWhereACodeMayGo(t *testing.T) {
	p := &Provider{settings: config.OIDC{RedirectURIs: []string{"https://app.example/back"}}}
	for uri, want := range map[string]bool{
		"http://localhost:8787/callback":               true,
		"http://[::1]:1/":                              true,
		"cursor://anysphere.cursor-mcp/oauth/callback": true,
		"https://app.example/back":                     true,
		"https://app.example/back/":                    false,
		"cursor://another.extension/oauth/callback":    false,
		"http://localhost.example/":                    false,
		"http://localhost@app.example/":                false,
		"http://localhost/#":                           false,
		"microsoft-edge:https://app.example/":          false,
		"javascript://localhost/":                      false,
		"":                                             false,
	} {
		if got := p.mayRedirect(uri); got != want {
			t.Errorf("%q: got %v", uri, got)
		}
	}
}

func TestOnlyALoopbackPortMayDifferFromWhatIsRegistered(t *testing.T) {
	for _, c := range []struct {
		registered, asked string
		want              bool
	}{
		{"http://localhost/back", "http://localhost:5000/back", true},
		{"http://[::1]:1/back", "http://[::1]:2/back", true},
		{"http://localhost/back", "http://127.0.0.1/back", false},
		{"http://localhost/back", "http://localhost/back?more", false},
		{"https://app.example/back", "https://app.example:8443/back", false},
	} {
		if got := sameRedirect(c.registered, c.asked); got != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestADocumentIsNotFetchedFromAPrivateHost(t *testing.T) {
	private := httptest.NewTLSServer(http.NotFoundHandler())
	defer private.Close()
	for _, site := range []string{private.URL, strings.Replace(private.URL, "127.0.0.1", "localhost", 1)} {
		if _, err := new(clientDocuments).get(t.Context(), site+"/client.json"); !errors.Is(err, errNotPublic) {
			t.Errorf("%s: %v", site, err)
		}
	}
}

func TestHowLongADocumentIsKept(t *testing.T) {
	for _, c := range []struct {
		control, age string
		want         time.Duration
	}{
		{"", "", 0},
		{"public, Max-Age=300", "", 5 * time.Minute},
		{"max-age=300", "240", time.Minute},
		{"max-age=300", "900", 0},
		{"max-age=99999999999999", "", maxDocumentAge},
		{"max-age=300, no-store", "", 0},
		{"max-age=-1", "", 0},
	} {
		if got := cacheLifetime(http.Header{"Cache-Control": {c.control}, "Age": {c.age}}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
