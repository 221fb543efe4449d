//go:build linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/toolgate/toolgate/internal/testenv"
)

// screenshotsVariable names a folder in which the browser tests leave a picture of each page.
const screenshotsVariable = "CONSOLE_SCREENSHOTS"

// tab is a page in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) tab {
	program := testenv.Need(t, "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return tab{t, ctx}
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// eval gives an expression's value as text, or "" while the page changes.
func (b tab) eval(expression string) string {
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	return text
}

func (b tab) await(condition string) {
	b.t.Helper()
	held := false
	defer func() {
		if !held {
			b.t.Logf("the page says:\n%.2000s", b.eval("document.body.innerText"))
		}
	}()
	eventually(b.t, condition, func() bool { return b.eval(`document.readyState == "complete" && !!(`+condition+`)`) == "true" })
	held = true
}

func (b tab) shows(text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// visit opens an address that has no session key, and waits for the console to add it.
func (b tab) visit(address string) {
	b.t.Helper()
	b.eval(fmt.Sprintf("(window.left = true, location = %q)", address))
	b.await("!window.left && document.body.dataset.session")
}

// tabTo presses Tab until the focus is on a control with this text.
func (b tab) tabTo(label string) {
	b.t.Helper()
	for range 60 {
		b.do(chromedp.KeyEvent(kb.Tab))
		if b.eval("document.activeElement.innerText") == label {
			return
		}
	}
	b.t.Fatalf("the keyboard does not reach %q", label)
}

func (b tab) press(label string) {
	b.t.Helper()
	b.tabTo(label)
	b.do(chromedp.KeyEvent(kb.Enter))
}

// look checks that the page fits a desktop and a phone, in the light and in the dark.
func (b tab) look(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone", "light", 375, 740}, {"dark", "dark", 1100, 720}, {"desktop", "light", 1100, 720}} {
		b.do(chromedp.EmulateViewport(screen.width, screen.height))
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
			b.t.Fatal(err)
		}
		if b.eval("document.documentElement.scrollWidth <= innerWidth") != "true" {
			b.t.Errorf("%s scrolls sideways on the %s screen", name, screen.name)
		}
		if dir := os.Getenv(screenshotsVariable); dir != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, name+"-"+screen.name+".png"), picture, 0o644)
			}
			if err != nil {
				b.t.Fatal(err)
			}
		}
	}
}

func TestConsoleInChromium(t *testing.T) {
	w := newWorld(t)
	b := newTab(t)
	w.settings(object{
		"permissions": object{"allow": []string{"Write", "Artifact"}, "ask": []string{"Edit(./src/**)"}, "deny": []string{"Read(.env)"}},
		"approvers":   []object{{"rules": []string{"Edit(./deploy/**)"}, "group": "leads"}},
	})
	w.servers(object{
		"docs":    object{"type": "http", "url": w.remoteFixture(sdkHandler(true))},
		"tracker": object{"type": "http", "url": w.remoteFixture(sdkHandler(true)), "headers": object{"X-Key": "${user:TRACKER_KEY}"}},
	})
	e := w.listen("--team")
	lea, ana := e.join(dial{}, "lea", "--admin", "--group", "leads"), e.join(dial{}, "ana", "--group", "backend")
	b.do(chromedp.Navigate(e.url))
	b.shows("toolgate console --user")
	b.look("entrance")
	b.do(chromedp.Navigate(w.link("--user", "lea")))
	b.press("Continue as lea")
	b.shows("No agent is at work")
	b.press("Approvals")
	b.shows("Nothing waits")
	b.await("knownWaiting")

	w.write("~/.local/state/toolgate/users/ana/work/deploy/web.yaml", "name: web\nreplicas: 2\nport: 8080\n")
	scale := object{"file_path": "deploy/web.yaml", "old_string": "replicas: 2", "new_string": "replicas: 6"}
	scaled := ana.start("Edit", scale)
	b.shows("replicas: 6")
	fetched := lea.start("WebFetch", object{"url": "https://docs.example.com/scaling", "prompt": "What are the limits?"})
	lea.fails("Read", object{"file_path": ".env"}, "Refused")
	b.shows("docs.example.com")
	b.tabTo("Allow once")
	b.look("approvals")
	b.do(chromedp.KeyEvent(kb.Enter))
	wantOK(t, scaled())
	b.shows("Allowed once by lea")
	b.press("Deny")
	contains(t, fetched().text, "declined")

	b.press("Calls")
	b.shows("Newest first")
	lea.ok("Write", object{"file_path": "report.md", "content": "# Load test\n\nSix replicas are enough.\n\n| Replicas | p99 |\n|---|---|\n| 2 | 840 ms |\n| 6 | 95 ms |\n"})
	b.shows("report.md")
	b.eval(`document.querySelectorAll("#live details")[1].open = true`)
	b.look("calls")
	b.press("Rules")
	b.shows("In force")
	b.eval(`document.querySelector("textarea").value = "ls && cat .env"`)
	b.press("Test")
	b.shows("The deny rule Read(.env)")
	b.look("rules")
	report := find(t, `(/artifacts/\w+)`, lea.ok("Artifact", object{"file_path": "report.md", "title": "Load test"}))
	for _, path := range []string{"/upstreams", "/credentials", "/artifacts", report} {
		b.visit(e.url + path)
		b.eval(`document.querySelector("details").open = true`)
		b.look(strings.Replace(path, report, "/artifact", 1)[1:])
	}
	b.press("Sign out")
	b.shows("Sign in")
}

func TestPagesThatAModelWritesGainNothing(t *testing.T) {
	w := newWorld(t)
	b := newTab(t)
	var cookies, reached atomic.Int32
	neighbour := w.remoteFixture(http.HandlerFunc(func(rw http.ResponseWriter, req *http.Request) {
		cookies.Add(int32(len(req.Cookies())))
		if req.URL.Path == "/from-artifact" {
			reached.Add(1)
		}
		fmt.Fprint(rw, "a neighbour")
	}))
	w.write("page.html", strings.ReplaceAll(`<img src="OUT"><link rel="stylesheet" href="OUT"><iframe src="OUT"></iframe><script>
		const attempt = (step) => { try { return step() } catch { return "blocked" } };
		fetch("OUT").then(() => "fetched", () => "blocked").then((fetched) => {
			parent.postMessage([origin, fetched, attempt(() => parent.location.href), attempt(() => localStorage.session),
				attempt(() => document.cookie), location.href + document.referrer].join(" "), "*");
			location = "OUT";
		});</script>`, "OUT", neighbour+"/from-artifact"))
	link, _ := w.serveConsole()
	address := find(t, `(http://\S+)`, w.must("call", "Artifact", `{"file_path": "page.html"}`, "--allowedTools", "Artifact"))
	b.do(chromedp.Navigate(link))
	b.visit(address)
	b.await(`document.querySelector("iframe").sandbox.length == 0`)

	// The console's own page listens for nothing, so the test does, from the moment that it loads.
	b.listenFromStart(`addEventListener("message", (e) => window.heard = e.data); addEventListener("securitypolicyviolation", (e) => window.stopped = e.violatedDirective)`)
	b.press("Run its scripts")
	b.await(`window.heard && window.stopped == "frame-src"`)
	heard := b.eval("heard")
	contains(t, heard, "null blocked blocked blocked blocked ")
	lacks(t, heard, "/c/")

	b.do(chromedp.Navigate(neighbour))
	if stored := b.eval("localStorage.length"); cookies.Load() != 0 || reached.Load() != 0 || stored != "0" {
		t.Errorf("another port got %d cookies, %d requests from the artifact and %s stored keys", cookies.Load(), reached.Load(), stored)
	}
}

func (b tab) listenFromStart(script string) {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: script}); err != nil {
		b.t.Fatal(err)
	}
}
