//go:build linux

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/internal/testenv"
)

const ghToken = "the-persons-gh-token"

// secureSite serves HTTPS for some names, with a certificate that the world trusts.
func (w *world) secureSite(handler http.Handler, names ...string) *httptest.Server {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: names, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		w.t.Fatal(err)
	}
	site := httptest.NewUnstartedServer(handler)
	site.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	site.StartTLS()
	w.t.Cleanup(site.Close)
	w.env = append(w.env, "SSL_CERT_FILE="+w.write("~/site.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))))
	return site
}

// withGitHub stands in for GitHub's API, and logs the person's gh in. It returns a record of the writes that have arrived.
func (w *world) withGitHub() *recording {
	testenv.Need(w.t, "gh")
	writes := &recording{}
	w.withSite(w.secureSite(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		out.Header().Set("Content-Type", "application/json")
		switch text := string(body); {
		case r.Header.Get("Authorization") != "token "+ghToken:
			out.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(text, "mutation"), r.Method != http.MethodGet && r.URL.Path != "/graphql":
			fmt.Fprintln(writes, r.Method, r.URL.Path, text)
			fmt.Fprint(out, `{"data": {"createIssue": {"issue": {"url": "https://github.com/acme/shop/issues/2"}}}}`)
		case strings.Contains(text, "IssueList"):
			fmt.Fprint(out, `{"data": {"repository": {"hasIssuesEnabled": true, "issues": {"totalCount": 1, "nodes": [{"number": 1, "title": "The first issue"}]}}}}`)
		case r.URL.Path == "/graphql":
			fmt.Fprint(out, `{"data": {"repository": {"id": "R1", "name": "shop", "owner": {"login": "acme"}, "hasIssuesEnabled": true}}}`)
		default:
			fmt.Fprintf(out, `{"path": %q}`, r.URL.Path)
		}
	}), "api.github.com"))
	w.write("~/.config/gh/config.yml", "version: \"1\"\n")
	w.write("~/.config/gh/hosts.yml", "github.com:\n  user: me\n  oauth_token: "+ghToken+"\n  users:\n    me:\n      oauth_token: "+ghToken+"\n")
	w.repository()
	w.sh("git remote add origin git@github.com:acme/shop.git")
	return writes
}

func TestGHReadsTheProjectsRepositoryUnasked(t *testing.T) {
	w := newWorld(t)
	w.withGitHub()
	p := &answerer{decision: "session"}
	c := w.contained(p.dial(legacy))
	c.ok("Bash", shell("gh issue list"), "The first issue")
	lacks(t, c.ok("Bash", shell("GH_DEBUG=api gh api repos/acme/shop/pulls; gh auth token; env"), "/repos/acme/shop/pulls"), ghToken)
	p.wasAsked(t)

	c.ok("Bash", shell("gh issue list -R acme/secret"))
	p.wasAsked(t, "github.com/acme/secret")
	c.ok("Bash", shell("gh api repos/acme/secret"))
	p.wasAsked(t)
	c.ok("Bash", shell("gh api user/repos"))
	p.wasAsked(t, "github.com/~all")
	c.fails("Bash", shell("gh api repos/acme/shop/../../other/thing"))
}

func TestEachWriteOfGHAsks(t *testing.T) {
	w := newWorld(t)
	writes := w.withGitHub()
	w.write("body.md", "Line one\nLine two")
	w.contained(dial{}, "--allowedTools", "Bash").fails("Bash", shell("gh api -X DELETE repos/acme/shop"), "Approval needed")
	if writes.String() != "" {
		t.Fatalf("a write got out: %s", writes)
	}

	p := &answerer{decision: "session"}
	c := w.contained(p.dial(legacy))
	c.ok("Bash", shell("gh issue create --title Broken --body-file body.md"), "issues/2")
	p.wasAsked(t, "createIssue", "title: Broken", "Line two")
	c.ok("Bash", shell("gh api repos/acme/shop/issues/1/comments -f body=hello"))
	p.wasAsked(t, "POST /repos/acme/shop/issues/1/comments", "body: hello")
	contains(t, writes.String(), "Broken", "hello")

	w.contained(dial{}, "--allowedTools", "Bash(gh issue create *)").ok("Bash", shell("gh issue create -t Allowed -b x"))
}
