//go:build linux

package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestWebFetchUnderRules(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, "http://"+strings.Replace(r.Host, "127.0.0.1", "localhost", 1)+"/page", http.StatusFound)
			return
		}
		_, _ = io.WriteString(w, "<html><nav>Menu</nav><main><h1>Guide</h1><pre>make all</pre></main>")
	}))
	defer site.Close()
	w := newWorld(t)
	page, away := object{"url": site.URL + "/page", "prompt": "How is it built?"}, object{"url": site.URL + "/away"}
	private := []string{"--allow-private-host", "127.0.0.1,localhost"}

	w.stdio(dial{}, "--permission-mode", "bypassPermissions").fails("WebFetch", page, "Approval needed", "localhost:")
	w.stdio(dial{}, private...).fails("WebFetch", page, "WebFetch(domain:127.0.0.1)")

	c := w.stdio(dial{}, append(private, "--allowedTools", "WebFetch(domain:127.0.0.1)")...)
	lacks(t, c.ok("WebFetch", page, "# Guide\n\n```\nmake all\n```"), "Menu")
	lacks(t, c.fails("WebFetch", away, "http://localhost:", "a call of its own"), "Guide")

	w.stdio(dial{}, append(private, "--allowedTools", "WebFetch")...).ok("WebFetch", away, "Guide", "Redirected to")
	c = w.stdio(dial{}, append(private, "--allowedTools", "WebFetch", "--disallowedTools", "WebFetch(domain:localhost)")...)
	lacks(t, c.fails("WebFetch", away, "WebFetch(domain:localhost)"), "Guide")
}

func TestWebSearchNeedsAnEngineAndARule(t *testing.T) {
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"results":[{"title":"Found","url":"https://docs.example/"}]}`)
	}))
	defer engine.Close()
	w := newWorld(t)
	contains(t, w.must("tools"), "SEARXNG_URL")
	w.settings(object{"env": object{"SEARXNG_URL": engine.URL}})
	w.stdio(dial{}).fails("WebSearch", object{"query": "go"}, "toolgate approve")
	w.stdio(dial{}, "--allowedTools", "WebSearch").ok("WebSearch", object{"query": "go"}, "1. Found", "https://docs.example/")
}
