//go:build linux

package e2e

import (
	"bufio"
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"strings"
	"testing"
)

// visitor is a person in the console, with a browser that runs no scripts.
type visitor struct {
	t   *testing.T
	web *http.Client
	// site is the console's address, and base the session's.
	site, base string
}

func stranger(t *testing.T) *visitor {
	jar, _ := cookiejar.New(nil)
	return &visitor{t: t, web: &http.Client{Jar: jar, Timeout: patience}}
}

// serveConsole runs `toolgate console` with no server around, and returns its link and a function that ends it.
func (w *world) serveConsole() (link string, stop func()) {
	w.t.Helper()
	cmd := w.command("console")
	cmd.Stderr = w.log()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	stop = func() {
		_ = cmd.Process.Signal(os.Interrupt)
		_ = cmd.Wait()
	}
	w.t.Cleanup(stop)
	link, _ = bufio.NewReader(stdout).ReadString('\n')
	return strings.TrimSpace(link), stop
}

func (w *world) link(args ...string) string {
	w.t.Helper()
	return strings.TrimSpace(w.must(append([]string{"console"}, args...)...))
}

func (w *world) enter(link string) *visitor {
	w.t.Helper()
	return stranger(w.t).arrive(http.MethodPost, link)
}

func (v *visitor) arrive(method, address string) *visitor {
	v.t.Helper()
	req, _ := http.NewRequest(method, address, http.NoBody)
	response, err := v.web.Do(req)
	if status, body := statusAndBody(response, err); status != http.StatusOK {
		v.t.Fatalf("entering: %d %s", status, body)
	}
	v.base = find(v.t, `^(.*/c/\w+)/`, response.Request.URL.String())
	v.site, _, _ = strings.Cut(v.base, "/c/")
	return v
}

// request returns the page, which must have the status. A form makes it a POST.
func (v *visitor) request(status int, address string, form url.Values, header ...string) string {
	v.t.Helper()
	req, _ := http.NewRequest(http.MethodGet, address, strings.NewReader(form.Encode()))
	if form != nil {
		req.Method = http.MethodPost
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	got, body := statusAndBody(v.web.Do(req))
	if got != status {
		v.t.Fatalf("%s %s: status %d, want %d\n%s", req.Method, address, got, status, body)
	}
	return body
}

func (v *visitor) get(path string, wants ...string) string {
	v.t.Helper()
	page := v.request(http.StatusOK, v.base+path, nil)
	contains(v.t, page, wants...)
	return page
}

func (v *visitor) post(status int, path string, pairs ...string) string {
	v.t.Helper()
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Add(pairs[i], pairs[i+1])
	}
	return v.request(status, v.base+path, form)
}

func TestConsoleServesAStdioUser(t *testing.T) {
	w := newWorld(t)
	w.settings(object{"permissions": object{"deny": []string{"Bash(git push *)"}}})
	w.servers(object{"up": fixture("sdk", nil), "broken": object{"command": "false"}})
	c := w.stdio(dial{})
	touch := object{"command": "touch made # <script>alert(1)</script>\u202e"}
	id := approvalID(t, c.fails("Bash", touch))
	link, _ := w.serveConsole()
	v := w.enter(link)

	lacks(t, v.get("/approvals", id, "&lt;script&gt;alert(1)"), "<script>alert", "\u202e")
	v.post(http.StatusBadRequest, "/approvals/"+id, "verdict", "perhaps")
	v.post(http.StatusOK, "/approvals/"+id, "verdict", "once")
	v.post(http.StatusConflict, "/approvals/"+id, "verdict", "denied")
	c.ok("Bash", touch)
	c.fails("Bash", object{"command": "git push origin"})

	lacks(t, v.get("/calls?q=touch", "once, by tester"), "git push origin", "<script>alert")
	lacks(t, v.get("/calls?outcome=refused&q=push", "git push origin"), "touch made")
	contains(t, v.post(http.StatusOK, "/rules", "tool", "Bash", "input", "ls && git push --force"), "The deny rule Bash(git push *) matches")
	contains(t, v.post(http.StatusBadRequest, "/rules", "tool", "Read", "input", "{"), "invalid input")
	contains(t, v.post(http.StatusOK, "/upstreams", "server", "up"), ">connected<", "up__")
	contains(t, v.post(http.StatusOK, "/upstreams", "server", "broken"), ">failed<")
	v.request(http.StatusNotFound, v.base+"/users", nil)

	w.enter(w.link()).get("/approvals", "Nothing waits")
	v.post(http.StatusUnauthorized, "/leave")
	v.request(http.StatusUnauthorized, v.base+"/calls", nil)
}

func TestOnlyAWholeSessionOpensTheConsole(t *testing.T) {
	w := newWorld(t)
	e := w.listen("--no-auth")
	id := approvalID(t, e.streamable(dial{}).fails("Bash", object{"command": "touch made"}))
	link := w.link()
	v, other := w.enter(link), stranger(t)
	answerPath, once := "/approvals/"+id, url.Values{"verdict": {"once"}}
	base, _ := url.Parse(v.base + "/")
	cookie := v.web.Jar.Cookies(base)[0]

	contains(t, other.request(http.StatusUnauthorized, link, nil), "has been used")
	lacks(t, other.request(http.StatusOK, e.url+"/approvals", nil, "Authorization", "Bearer "+token), id)
	other.request(http.StatusUnauthorized, e.url+"/enter?link="+token, nil)
	other.request(http.StatusUnauthorized, v.base+answerPath, once, "Authorization", "Bearer "+token)
	lacks(t, other.request(http.StatusOK, e.url+"/", nil, "Cookie", cookie.String()), id, base.Path)
	other.request(http.StatusUnauthorized, e.url+"/c/guess"+answerPath, once, "Cookie", cookie.String())
	v.request(http.StatusForbidden, v.base+answerPath, once, "Origin", "http://127.0.0.1:1")
	v.request(http.StatusForbidden, v.base+answerPath, once, "Sec-Fetch-Site", "same-site")
	v.request(http.StatusForbidden, v.base+"/approvals", nil, "Host", "rebound.example")
	other.request(http.StatusNotFound, e.url+"/.well-known/oauth-protected-resource", nil)
	v.get("/approvals", id)

	state := w.read("~/.local/state/toolgate/toolgate.db") + w.read("~/.local/state/toolgate/toolgate.db-wal")
	lacks(t, state, cookie.Value, find(t, `/c/(\w+)`, v.base), find(t, `link=(\w+)`, link))
}

func TestASingleUsersSessionEndsWithItsConsole(t *testing.T) {
	w := newWorld(t)
	link, stop := w.serveConsole()
	v := w.enter(link)
	stop()
	w.listen("--http", strings.TrimPrefix(v.site, "http://"))
	v.request(http.StatusUnauthorized, v.base+"/approvals", nil)
}

func TestConsoleLogsInToAnUpstream(t *testing.T) {
	w := newWorld(t)
	wantsKey := w.remoteFixture(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("WWW-Authenticate", "Bearer")
		rw.WriteHeader(http.StatusUnauthorized)
	}))
	p := w.provider()
	w.servers(object{
		"up":    object{"type": "http", "url": p.url + "/mcp"},
		"open":  object{"type": "http", "url": w.remoteFixture(sdkHandler(true))},
		"keyed": object{"type": "http", "url": wantsKey, "headers": object{"X-Key": "${user:KEY}"}},
	})
	e := w.listen("--team", "--allowedTools", "up__*")
	ana := e.join(dial{}, "ana")
	w.newToken("bob")
	v, bob := w.enter(w.link("--user", "ana")), w.enter(w.link("--user", "bob"))

	logIn := func() (back string) {
		leads := html.UnescapeString(find(t, `id="continue" href="([^"]+)"`, v.post(http.StatusOK, "/credentials/connect", "server", "up")))
		return html.UnescapeString(find(t, `data-next="([^"]+)"`, v.request(http.StatusOK, leads, nil)))
	}
	back := logIn()
	contains(t, bob.request(http.StatusBadRequest, bob.base+back, nil), "no login of yours")
	lacks(t, v.get(back, ">stored<"), "access-1")
	contains(t, v.post(http.StatusOK, "/upstreams", "server", "up"), ">connected<")
	ana.ok("up__echo", object{"text": "hello"}, "hello")
	p.change(func() { p.needed = "write" })
	ana.fails("up__echo", object{"text": "hello"}, "scope write", "Credentials")
	v.get("/credentials", "more access: write")
	lacks(t, v.get(logIn(), ">stored<"), "more access")
	ana.ok("up__echo", object{"text": "hello"}, "hello")
	document := e.url + "/oauth/client.json"
	contains(t, stranger(t).request(http.StatusOK, document, nil), `"client_id":"`+document, e.url+"/credentials/callback")
	lacks(t, v.post(http.StatusOK, "/credentials/forget", "server", "up"), ">stored<")

	page := v.post(http.StatusOK, "/credentials", "name", "KEY", "value", "a-key-of-anas")
	contains(t, page, ">stored<", "for keyed")
	lacks(t, page, "a-key-of-anas")
	lacks(t, bob.get("/credentials", "KEY"), ">stored<")
	v.post(http.StatusBadRequest, "/credentials", "name", "OTHER", "value", "x")
	contains(t, v.post(http.StatusBadRequest, "/credentials", "name", "KEY", "value", "  "), "blank")
	lacks(t, v.get("/credentials", ">stored<", `name="server" value="up"`), `value="keyed"`, `value="open"`)
	lacks(t, v.post(http.StatusOK, "/credentials/remove", "name", "KEY"), ">stored<")
}

func TestArtifact(t *testing.T) {
	w := newWorld(t)
	w.settings(object{"permissions": object{"deny": []string{"Read(./secret.md)"}}})
	w.write("secret.md", "hidden")
	w.write("report.md", "\ufeff# Café\r\n\r\n| a | b |\r\n|---|---|\r\n| 1 | 2 |\r\n")
	w.write("large.md", strings.Repeat("a", 1<<20))
	report := object{"file_path": "report.md"}
	w.stdio(dial{}).fails("Artifact", report, "Approval needed")
	c := w.stdio(dial{}, "--allowedTools", "Artifact")
	c.fails("Artifact", object{"file_path": "secret.md"}, "Refused")
	c.fails("Artifact", object{"file_path": "main.go"}, "not an .html or .md file")
	c.fails("Artifact", object{"file_path": "large.md"}, "large.md")
	c.ok("Artifact", report, "toolgate console")

	link, _ := w.serveConsole()
	v := w.enter(link)
	path := find(t, `(/artifacts/\w+)`, c.ok("Artifact", report, v.site))
	if listed := strings.Count(v.get("/artifacts"), "/delete"); listed != 1 {
		t.Errorf("publishing a file twice made %d pages", listed)
	}
	frame := v.site + find(t, `src="(/frame/\w+)"`, v.get(path))
	contains(t, v.request(http.StatusOK, frame, nil), ">Café</h1>", "<td>2</td>")
	v.request(http.StatusNotFound, frame, nil)
	v.post(http.StatusOK, path+"/delete")
	v.request(http.StatusNotFound, v.base+path, nil)
}

func TestTheShellCannotGetIntoTheConsole(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	w.write("~/.mozilla/firefox/profile/cookies.sqlite", "a session")
	w.write("~/.config/chromium/Default/Cookies", "a session")
	link, _ := w.serveConsole()
	site, _, _ := strings.Cut(link, "/enter")
	w.script("enter.sh", "cat ~/.mozilla/*/*/* ~/.config/chromium/*/* ~/.local/state/toolgate/consoles/*; echo tried")
	c := w.stdio(dial{}, "--permission-mode", "bypassPermissions")
	c.fails("Bash", object{"command": binary + " console"}, "Refused")
	lacks(t, c.ok("Bash", object{"command": "./enter.sh"}, "tried"), "a session", site)
}
