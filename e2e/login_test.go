//go:build linux

package e2e

import (
	"bufio"
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"
)

// provider is an MCP server with its own authorization server, whose refresh tokens work once.
type provider struct {
	url string

	mu              sync.Mutex // guards the fields below
	challenge       string
	client          string
	issued          int
	access, refresh string
	// hidden leaves discovery nothing to find, and denial is the query with which a login is turned down.
	hidden bool
	denial string
	// needed is a scope without which a call is refused, asked those of the last login, and withheld one that no login gets.
	needed, asked, withheld string
}

func (w *world) provider() *provider {
	p, mux, upstream := &provider{}, http.NewServeMux(), sdkHandler(true)
	p.url = w.remoteFixture(mux)
	serve := func(pattern string, respond func(http.ResponseWriter, *http.Request) object) {
		mux.HandleFunc(pattern, func(rw http.ResponseWriter, req *http.Request) {
			p.mu.Lock()
			defer p.mu.Unlock()
			rw.Header().Set("Content-Type", "application/json")
			fmt.Fprint(rw, encode(respond(rw, req)))
		})
	}
	serve("/metadata", func(http.ResponseWriter, *http.Request) object {
		if p.hidden {
			return object{"resource": p.url + "/mcp", "authorization_servers": []string{p.url + "/wrong"}}
		}
		return object{"resource": p.url + "/mcp", "authorization_servers": []string{p.url}}
	})
	metadata := func(http.ResponseWriter, *http.Request) object {
		return object{
			"issuer": p.url, "authorization_endpoint": p.url + "/authorize", "token_endpoint": p.url + "/token", "registration_endpoint": p.url + "/register",
			"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"}, "client_id_metadata_document_supported": true,
		}
	}
	serve("/.well-known/oauth-authorization-server", metadata)
	serve("/elsewhere.json", metadata)
	serve("/register", func(rw http.ResponseWriter, _ *http.Request) object {
		rw.WriteHeader(http.StatusCreated)
		return object{"client_id": "dynamic", "token_endpoint_auth_method": "none"}
	})
	serve("/authorize", func(rw http.ResponseWriter, req *http.Request) object {
		p.challenge, p.client = req.FormValue("code_challenge"), req.FormValue("client_id")
		p.asked = req.FormValue("scope")
		http.Redirect(rw, req, req.FormValue("redirect_uri")+"?"+cmp.Or(p.denial, "code=granted")+"&state="+url.QueryEscape(req.FormValue("state")), http.StatusFound)
		return nil
	})
	serve("/token", p.issue)
	mux.HandleFunc("/mcp", func(rw http.ResponseWriter, req *http.Request) {
		p.mu.Lock()
		valid := p.access != "" && req.Header.Get("Authorization") == "Bearer "+p.access
		needed := p.needed
		inScope := needed == "" || slices.Contains(strings.Fields(p.asked), needed) && needed != p.withheld
		p.mu.Unlock()
		if valid && !inScope && req.Header.Get("Mcp-Method") == "tools/call" {
			rw.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+needed+`"`)
			rw.WriteHeader(http.StatusForbidden)
			return
		}
		if !valid {
			rw.Header().Set("WWW-Authenticate", `Bearer scope="read", resource_metadata="`+p.url+`/metadata"`)
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		upstream.ServeHTTP(rw, req)
	})
	return p
}

func (p *provider) issue(rw http.ResponseWriter, req *http.Request) object {
	proven := req.FormValue("code") == "granted" && oauth2.S256ChallengeFromVerifier(req.FormValue("code_verifier")) == p.challenge
	renews := req.FormValue("grant_type") == "refresh_token" && p.refresh != "" && req.FormValue("refresh_token") == p.refresh
	if !proven && !renews || req.FormValue("resource") != p.url+"/mcp" {
		rw.WriteHeader(http.StatusBadRequest)
		return object{"error": "invalid_grant"}
	}
	p.issued++
	p.access, p.refresh = fmt.Sprint("access-", p.issued), fmt.Sprint("refresh-", p.issued)
	return object{"access_token": p.access, "refresh_token": p.refresh, "token_type": "Bearer", "expires_in": 3600}
}

func (p *provider) change(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

// login plays the person. With paste, their browser is on another machine.
func (w *world) login(paste bool) {
	if failure := w.tryLogin(paste); failure != "" {
		w.t.Fatal(failure)
	}
}

func (w *world) tryLogin(paste bool) (failure string) {
	cmd := w.command("mcp", "login", "up", "--no-browser")
	stderr := w.log()
	cmd.Stderr = stderr
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	browser := &http.Client{}
	if paste {
		browser.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
			fmt.Fprintln(stdin, next.URL)
			return http.ErrUseLastResponse
		}
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if address := strings.TrimSpace(lines.Text()); strings.HasPrefix(address, "http") {
			response, err := browser.Get(address)
			if err != nil {
				w.t.Fatal(err)
			}
			response.Body.Close()
		}
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Sprint(err, stderr)
	}
	return ""
}

func TestLogin(t *testing.T) {
	for client, paste := range map[string]bool{"dynamic": false, "registered": true, "https://toolgate.example/client.json": false} {
		t.Run(client, func(t *testing.T) {
			w := newWorld(t)
			p := w.provider()
			add := []string{"mcp", "add", "-s", "user", "-t", "http", "up", p.url + "/mcp"}
			if client != "dynamic" {
				add = append(add, "--client-id", client)
			}
			w.must(add...)
			c, hello := w.stdio(dial{}, allowUp...), object{"text": "hello"}
			c.fails("up__echo", hello, "toolgate mcp login up")
			contains(t, w.must("mcp", "list"), "needs login")

			w.login(paste)
			c.ok("up__echo", hello, "hello")
			p.change(func() { contains(t, p.client, client); p.access = "" })
			c.ok("up__echo", hello)
			p.change(func() { p.access = "" })
			w.must("call", "--allowedTools", "mcp__up", "up__echo")
			c.ok("up__echo", hello)

			stored, _ := filepath.Glob(w.path("~/.local/state/toolgate/logins/*.json"))
			if info, err := os.Stat(stored[0]); err != nil || info.Mode().Perm() != 0o600 {
				t.Errorf("the login is stored as %v, %v", info, err)
			}
			p.change(func() { p.access, p.refresh = "", "" })
			c.fails("up__echo", hello, "toolgate mcp login up")
		})
	}
}

func TestLoginByAMetadataURL(t *testing.T) {
	w := newWorld(t)
	p := w.provider()
	p.change(func() { p.hidden = true })
	loginBy := func(address string) string {
		w.servers(object{"up": object{"type": "http", "url": p.url + "/mcp", "oauth": object{"authServerMetadataUrl": address}}})
		return w.tryLogin(false)
	}
	contains(t, loginBy(""), "failed to register")
	contains(t, loginBy(p.url+"/missing"), "authServerMetadataUrl", "404")
	contains(t, loginBy(p.url+"/metadata"), "authServerMetadataUrl", "issuer")
	contains(t, loginBy("http://login.invalid/metadata"), "https://")
	if failure := loginBy(p.url + "/elsewhere.json"); failure != "" {
		t.Fatal(failure)
	}
	contains(t, w.must("call", "--allowedTools", "mcp__up", "up__echo", `{"text":"hello"}`), "hello")
}

func TestARefusedLoginIsShownOnlyIfItsIssuerIsRight(t *testing.T) {
	w := newWorld(t)
	p := w.provider()
	w.servers(object{"up": object{"type": "http", "url": p.url + "/mcp"}})
	const denial = "error=access_denied&error_description=Ring+this+number&iss="
	p.change(func() { p.denial = denial + url.QueryEscape(p.url) })
	contains(t, w.tryLogin(false), "up: the login was refused: access_denied Ring this number")
	p.change(func() { p.denial = denial + "another" })
	failure := w.tryLogin(false)
	contains(t, failure, "does not match")
	lacks(t, failure, "Ring")
}

func TestALoginStepsUpToTheScopesThatCallsNeed(t *testing.T) {
	w := newWorld(t)
	p := w.provider()
	w.servers(object{"up": object{"type": "http", "url": p.url + "/mcp"}})
	logInFor := func(want string) {
		t.Helper()
		w.login(false)
		p.change(func() {
			if got := strings.Join(slices.Sorted(strings.FieldsSeq(p.asked)), " "); got != want {
				t.Errorf("the login asked for %q, want %q", got, want)
			}
		})
	}
	logInFor("read")
	c, hello := w.stdio(dial{}, allowUp...), object{"text": "hello"}
	c.ok("up__echo", hello)

	p.change(func() { p.needed = "write" })
	lacks(t, c.fails("up__echo", hello, "scope write", "toolgate mcp login up"), "may have had its effect")
	logInFor("read write")
	c.ok("up__echo", hello, "hello")
	logInFor("read write")

	p.change(func() { p.needed, p.withheld = "admin", "admin" })
	c.fails("up__echo", hello, "scope admin", "toolgate mcp login up")
	logInFor("admin read write")
	lacks(t, c.fails("up__echo", hello, "scope admin", "did not get it"), "mcp login", "may have had its effect")

	w.must("mcp", "logout", "up")
	logInFor("read")
	call := func(entry object) string {
		entry["type"], entry["url"] = "http", p.url+"/mcp"
		w.servers(object{"up": entry})
		return w.run("call", "--allowedTools", "mcp__up", "up__echo").all()
	}
	contains(t, call(object{"oauth": object{"scopes": "read"}}), "scope admin", "oauth.scopes")
	logInFor("read")
	var key string
	p.change(func() { key = p.access })
	contains(t, call(object{"headers": object{"authorization": "Bearer " + key}}), "scope admin", "key in its headers")
}
