package web

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/tool"
)

func newEngine(t *testing.T, variable string, handler http.HandlerFunc) *site {
	s := newSite(t, handler)
	s.web.braveURL = s.url
	s.config.OwnEnv[variable] = map[string]string{"BRAVE_API_KEY": "key", "SEARXNG_URL": s.url + "/"}[variable]
	return s
}

func TestSearchNeedsAnEngine(t *testing.T) {
	s := newSite(t, nil)
	if why := s.web.searchTool().Unavailable; !strings.Contains(why, "BRAVE_API_KEY") || !strings.Contains(why, "SEARXNG_URL") {
		t.Errorf("got %q", why)
	}
}

func TestBrave(t *testing.T) {
	var query string
	limited := true
	s := newEngine(t, "BRAVE_API_KEY", func(w http.ResponseWriter, r *http.Request) {
		query = r.FormValue("q")
		if limited || r.Header.Get("X-Subscription-Token") != "key" {
			limited = false
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		_, _ = io.WriteString(w, `{"web":{"results":[
			{"title":"Go &amp; you","url":"https://pkg.go.dev/a","description":"It&#x27;s\nhere"},
			{"title":"Other","url":"https://notgo.dev/"}]}}`)
	})
	if got := s.Run("WebSearch", `{"query":"a&b=c","allowed_domains":["Go.dev"]}`).String(); got != "1. Go & you\n   https://pkg.go.dev/a\n   It's here" || query != "a&b=c site:go.dev" {
		t.Errorf("got %q for %q", got, query)
	}
	expect(t, s.Run("WebSearch", `{"query":"go","blocked_domains":["go.dev"]}`), false, "1. Other")
	expect(t, s.Run("WebSearch", `{"query":"go","allowed_domains":["example.com"]}`), false, "left out all 2")
	expect(t, s.Run("WebSearch", `{"query":"go","allowed_domains":["a.com"],"blocked_domains":["b.com"]}`), true, "not both")
	expect(t, s.Run("WebSearch", `{"query":"go","allowed_domains":["a.com/b"]}`), true, "not a domain")
	expect(t, s.Run("WebSearch", `{"query":" g "}`), true, "2 to 400")
}

func TestEngineReplies(t *testing.T) {
	for _, c := range []struct {
		variable   string
		status     int
		body, want string
		failed     bool
	}{
		{"BRAVE_API_KEY", 200, `{"type":"search"}`, "No results", false},
		{"BRAVE_API_KEY", 422, `{"error":{"code":"SUBSCRIPTION_TOKEN_INVALID"}}`, "BRAVE_API_KEY was refused", true},
		{"BRAVE_API_KEY", 422, `{"error":{"code":"VALIDATION","detail":"bad count"}}`, "HTTP 422: bad count", true},
		{"BRAVE_API_KEY", 429, ``, "try again in 24h", true},
		{"BRAVE_API_KEY", 302, ``, "HTTP 302", true},
		{"BRAVE_API_KEY", 200, `<html>`, "not valid", true},
		{"SEARXNG_URL", 200, `{"results":[{"title":"T","url":"https://a.example/","content":"C"}]}`, "1. T\n   https://a.example/\n   C", false},
		{"SEARXNG_URL", 200, `{"results":[],"unresponsive_engines":[]}`, "No results", false},
		{"SEARXNG_URL", 200, `{"results":[],"unresponsive_engines":[["wiki","timeout"]]}`, "wiki timeout", true},
		{"SEARXNG_URL", 200, strings.Repeat(" ", maxReply+1), "over 4 MB", true},
		{"SEARXNG_URL", 403, ``, "search.formats", true},
		{"SEARXNG_URL", 200, `<html>`, "check the address", true},
	} {
		s := newEngine(t, c.variable, func(w http.ResponseWriter, r *http.Request) {
			if c.variable == "SEARXNG_URL" && r.RequestURI != "/search?format=json&q=go" {
				t.Errorf("asked for %s", r.RequestURI)
			}
			for name, value := range map[string]string{"X-RateLimit-Limit": "1, 2000", "X-RateLimit-Remaining": "1, 0", "X-RateLimit-Reset": "1, 86400", "Location": "/next"} {
				w.Header().Set(name, value)
			}
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		expect(t, s.Run("WebSearch", `{"query":"go"}`), c.failed, c.want)
	}
}

func TestWordsAreNotCommandsToSearXNG(t *testing.T) {
	for query, want := range map[string]string{
		`kotlin !! operator`:   `kotlin "!!" operator`,
		`css :is <3 a!b`:       `css ":is" "<3" a!b`,
		`"the !! operator" !g`: `"the ""!! operator" "!g"`,
	} {
		if got := quoteCommands(query); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestBudgetIncludesSubAgents(t *testing.T) {
	s := newEngine(t, "SEARXNG_URL", serve("application/json", `{"results":[]}`))
	s.config.OwnEnv[budgetVariable] = "1"
	expect(t, s.Run("WebSearch", `{"query":"go"}`), false, "No results")
	parent := s.Template.Conversation
	s.Template.Conversation = tool.NewConversation(parent.Account)
	s.Template.Conversation.Parent = parent
	expect(t, s.Run("WebSearch", `{"query":"go"}`), false, "has used its 1")
	s.Template.Conversation = tool.NewConversation(parent.Account)
	expect(t, s.Run("WebSearch", `{"query":"go"}`), false, "No results")
}
