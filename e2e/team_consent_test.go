//go:build linux

package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"golang.org/x/oauth2"
)

// A test's browser stops short of these.
const (
	clientCallback = "http://127.0.0.1:9/back"
	cursorCallback = "cursor://anysphere.cursor-mcp/oauth/callback"
)

const codeVerifier = "a-verifier-of-forty-three-characters-or-more"

// step makes one request, a POST if there is a form, and returns where it redirects.
func (v *visitor) step(address string, form url.Values) *url.URL {
	v.t.Helper()
	web := *v.web
	web.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	send := web.Get
	if form != nil {
		send = func(address string) (*http.Response, error) { return web.PostForm(address, form) }
	}
	response, err := send(address)
	succeeds(v.t, err)
	_, body := statusAndBody(response, nil)
	next, err := response.Location()
	if err != nil {
		v.t.Fatalf("%s led nowhere: %s", address, body)
	}
	return next
}

// consent answers the consent page at address, and returns the address at which the browser would reach the client.
func (v *visitor) consent(address, answer string) *url.URL {
	v.t.Helper()
	contains(v.t, v.request(http.StatusOK, address, nil), "Allow and sign in")
	next := v.step(address, url.Values{"answer": {answer}})
	if answer != "allow" {
		return next
	}
	fromProvider := v.step(next.String(), nil)
	return v.step(fromProvider.String(), nil)
}

func (e *endpoint) authorizeURL(client, redirect string) string {
	settings := oauth2.Config{ClientID: client, RedirectURL: redirect, Endpoint: oauth2.Endpoint{AuthURL: e.url + "/oauth/authorize"}}
	return settings.AuthCodeURL("the client's state", oauth2.S256ChallengeOption(codeVerifier))
}

func (e *endpoint) register(client object) (int, string) {
	return statusAndBody(http.Post(e.url+"/oauth/register", "application/json", strings.NewReader(encode(client))))
}

func (e *endpoint) registered(name string, redirects ...string) (id string) {
	e.w.t.Helper()
	_, body := e.register(object{"client_name": name, "redirect_uris": redirects})
	return find(e.w.t, `"client_id":"([^"]+)`, body)
}

// redeem gets a token for the code with which a browser came back, and checks that it works.
func (e *endpoint) redeem(back *url.URL) {
	e.w.t.Helper()
	form := url.Values{"grant_type": {"authorization_code"}, "code": {back.Query().Get("code")}, "code_verifier": {codeVerifier}}
	_, body := statusAndBody(http.PostForm(e.url+"/oauth/token", form))
	e.awaitStatus(find(e.w.t, `"access_token":"([^"]+)`, body), http.StatusOK)
}

func TestNoCodeReachesAClientWithoutConsent(t *testing.T) {
	e, _ := newWorld(t).listenWithOIDC("/oauth/callback", nil)
	ana, allow := stranger(t), url.Values{"answer": {"allow"}}
	address := e.authorizeURL(e.registered("<b>Editor\u202e", clientCallback), clientCallback)
	page := ana.request(http.StatusOK, address, nil)
	contains(t, page, "&lt;b&gt;Editor", clientCallback, "openid, email, profile", "Nobody has checked it", "any program can use that name")
	lacks(t, page, "\u202e")
	contains(t, e.request("GET", strings.TrimPrefix(address, e.url), "", nil).header.Get("Content-Security-Policy"), "frame-ancestors 'none'")
	if site, _ := url.Parse(e.url); len(ana.web.Jar.Cookies(site)) > 0 {
		t.Error("a cookie was set before she agreed")
	}
	ana.request(http.StatusForbidden, address, allow, "Sec-Fetch-Site", "same-site")
	ana.request(http.StatusOK, address+"&answer=allow", nil)

	denied := ana.consent(address, "deny").String()
	contains(t, denied, clientCallback+"?error=access_denied", "state=the+client%27s+state", "iss=")

	// Someone else agrees, and has her browser go on from there.
	theirs := stranger(t).step(address, allow)
	contains(t, ana.request(http.StatusBadRequest, theirs.String(), nil), "not agreed to in this browser")

	// Each of two tabs gets in, and only once.
	for _, atProvider := range []*url.URL{ana.step(address, allow), ana.step(address, allow)} {
		callback := ana.step(atProvider.String(), nil).String()
		e.redeem(ana.step(callback, nil))
		ana.request(http.StatusBadRequest, callback, nil)
	}
}

func TestBehindHTTPSConsentIsBoundToTheHost(t *testing.T) {
	e, _ := newWorld(t).listenWithOIDC("/oauth/callback", nil, "--public-url", "https://gate.example")
	once := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := once.PostForm(e.authorizeURL("gate", clientCallback), url.Values{"answer": {"allow"}})
	succeeds(t, err)
	response.Body.Close()
	cookie := response.Header.Get("Set-Cookie")
	contains(t, cookie, "__Host-", "Path=/;", "Max-Age=600", "HttpOnly", "Secure", "SameSite=Lax")
	lacks(t, cookie, "Domain", clientCallback)
}

func TestAClientIsHeldToWhatItRegistered(t *testing.T) {
	const hosted = "https://hosted.example/back"
	e, _ := newWorld(t).listenWithOIDC("/oauth/callback", object{"redirectURIs": []string{hosted}})
	ana := stranger(t)
	cursor := e.registered("Cursor", cursorCallback, "https://unlisted.example/back")
	back := ana.consent(e.authorizeURL(cursor, cursorCallback), "allow")
	contains(t, back.String(), cursorCallback+"?code=")
	e.redeem(back)
	e.redeem(ana.consent(e.authorizeURL(e.registered("Web", hosted), hosted), "allow"))
	// The first release gave every client toolgate's own id, and clients keep theirs.
	e.redeem(ana.consent(e.authorizeURL("gate", clientCallback), "allow"))

	for address, want := range map[string]string{
		e.authorizeURL(cursor, clientCallback):                              "has not registered",
		e.authorizeURL(cursor, "https://unlisted.example/back"):             "redirectURIs",
		e.authorizeURL("made-up", clientCallback):                           "registers again",
		e.authorizeURL("gate", clientCallback+strings.Repeat("/x", 2000)):   "too long",
		strings.Replace(e.authorizeURL("gate", hosted), "S256", "plain", 1): "PKCE",
	} {
		contains(t, ana.request(http.StatusBadRequest, address, nil), want)
		ana.request(http.StatusBadRequest, address, url.Values{"answer": {"allow"}})
	}
	_, refusal := e.register(object{"redirect_uris": []string{"https://unlisted.example/back"}})
	contains(t, refusal, "invalid_redirect_uri")
	_, refusal = e.register(object{"redirect_uris": []string{hosted}, "client_name": strings.Repeat("x", 2000)})
	contains(t, refusal, "too long")
}

func TestAClientIsKnownByItsMetadataDocument(t *testing.T) {
	w := newWorld(t)
	var fetches atomic.Int32
	publisher := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, req *http.Request) {
		fetches.Add(1)
		document := object{"client_id": "https://" + req.Host + req.URL.Path, "client_name": "Editor", "redirect_uris": []string{"http://127.0.0.1/back"}}
		switch req.URL.Path {
		case "/copy":
			document["client_id"] = "https://" + req.Host + "/client.json"
		case "/nameless":
			delete(document, "client_name")
		case "/large":
			document["logo_uri"] = strings.Repeat("x", 20000)
		case "/moved":
			http.Redirect(rw, req, "/client.json", http.StatusFound)
			return
		}
		rw.Header().Set("Cache-Control", "max-age=60")
		_ = json.NewEncoder(rw).Encode(document)
	}))
	defer publisher.Close()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: publisher.Certificate().Raw})
	w.env = append(w.env, "SSL_CERT_FILE="+w.write("~/publisher.pem", string(certificate)))
	host, id, ana := publisher.Listener.Addr().String(), publisher.URL+"/client.json", stranger(t)
	const metadata, offered = "/.well-known/oauth-authorization-server", `"client_id_metadata_document_supported":true`

	e, _ := w.listenWithOIDC("/oauth/callback", nil)
	contains(t, ana.request(http.StatusOK, e.url+metadata, nil), offered)
	contains(t, ana.request(http.StatusBadRequest, e.authorizeURL(id, clientCallback), nil), "not public")
	e.stop()
	e, _ = w.listenWithOIDC("/oauth/callback", object{"clientDocumentHosts": []string{}})
	lacks(t, ana.request(http.StatusOK, e.url+metadata, nil), offered)
	contains(t, ana.request(http.StatusBadRequest, e.authorizeURL(id, clientCallback), nil), "not listed")
	e.stop()

	e, _ = w.listenWithOIDC("/oauth/callback", object{"clientDocumentHosts": []string{host}})
	contains(t, ana.request(http.StatusOK, e.authorizeURL(id, clientCallback), nil), "Editor", "<strong>"+host)
	e.redeem(ana.consent(e.authorizeURL(id, clientCallback), "allow"))
	contains(t, ana.request(http.StatusBadRequest, e.authorizeURL(id, cursorCallback), nil), "has not registered")
	if got := fetches.Load(); got != 1 {
		t.Errorf("the document was fetched %d times", got)
	}
	for path, want := range map[string]string{
		"/copy": "not its own URL", "/nameless": "client_name", "/large": "16 KiB", "/moved": "status 302",
		"/": "must have a path", "/a/../client.json": "dot segment", "/client.json#": "fragment",
	} {
		contains(t, ana.request(http.StatusBadRequest, e.authorizeURL(publisher.URL+path, clientCallback), nil), want)
	}
}

// webClient is an MCP client in a page. It finds the login from the challenge, and hears of the code at its own origin.
const webClient = `<!doctype html><body><script type="module">
const [server, verifier, challenge] = %s, back = location.origin + "/";
const json = async (address, options) => (await fetch(address, options)).json();
const rpc = (method, params, headers) => fetch(server + "/mcp", {
	method: "POST", body: JSON.stringify({jsonrpc: "2.0", id: 1, method, params}),
	headers: {"Content-Type": "application/json", Accept: "application/json, text/event-stream", ...headers},
});
try {
	const refusal = (await rpc("ping")).headers.get("WWW-Authenticate");
	const resource = await json(refusal.match(/resource_metadata="(.*?)"/)[1], {headers: {"Mcp-Protocol-Version": "2025-11-25"}});
	const login = await json(resource.authorization_servers[0] + "/.well-known/oauth-authorization-server");
	const code = new URLSearchParams(location.search).get("code");
	if (code) {
		const token = await json(login.token_endpoint, {method: "POST", body: new URLSearchParams({grant_type: "authorization_code", code, code_verifier: verifier})});
		const headers = {Authorization: "Bearer " + token.access_token};
		const opened = await rpc("initialize", {protocolVersion: "2025-11-25", capabilities: {}, clientInfo: {name: "page", version: "1"}}, headers);
		headers["Mcp-Session-Id"] = opened.headers.get("Mcp-Session-Id");
		const result = await (await rpc("tools/call", {name: "Write", arguments: {file_path: "from-a-page", content: "x"}}, headers)).text();
		const closed = await fetch(server + "/mcp", {method: "DELETE", headers});
		const console = await fetch(server + "/").then(() => "open", () => "shut");
		document.body.innerText = "closed " + closed.ok + ", console " + console + ", " + result;
	} else {
		const body = JSON.stringify({client_name: "Inspector", redirect_uris: [back]});
		const {client_id} = await json(login.registration_endpoint, {method: "POST", headers: {"Content-Type": "application/json"}, body});
		location = login.authorization_endpoint + "?" + new URLSearchParams({response_type: "code", client_id, redirect_uri: back, code_challenge: challenge, code_challenge_method: "S256"});
	}
} catch (problem) {
	document.body.innerText = problem;
}
</script>`

func TestAWebPageLogsInAndCallsInChromium(t *testing.T) {
	w, b := newWorld(t), newTab(t)
	var page atomic.Value
	servePage := http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, page.Load().(string)) })
	listed, unlisted := w.remoteFixture(servePage), w.remoteFixture(servePage)
	e, _ := w.listenWithOIDC("/oauth/callback", nil, "--allow-origin", listed)
	page.Store(fmt.Sprintf(webClient, encode([]string{e.url, codeVerifier, oauth2.S256ChallengeFromVerifier(codeVerifier)})))

	b.do(chromedp.Navigate(unlisted))
	b.shows("Failed to fetch")
	b.eval(fmt.Sprintf("location = %q", listed))
	b.shows("Inspector asks to use")
	b.look("consent")
	b.press("Allow and sign in")
	b.shows("closed true, console shut")
	if !w.exists("~/.local/state/toolgate/users/ana@example.com/work/from-a-page") {
		t.Errorf("the call did not run: %s", b.eval("document.body.innerText"))
	}
}
