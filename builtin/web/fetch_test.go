package web

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"go.uber.org/goleak"
	"golang.org/x/sync/semaphore"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/media"
	"github.com/toolgate/toolgate/tool/media/mediatest"
	"github.com/toolgate/toolgate/tool/tooltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site is the web tools with a loopback server that they may reach.
type site struct {
	*tooltest.Session
	web      *Web
	config   *config.Config
	url      string
	requests atomic.Int64
}

func newSite(t *testing.T, handler http.HandlerFunc) *site {
	s := &site{config: &config.Config{OwnEnv: map[string]string{}}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	s.config.WebFetch.AllowPrivateHosts = []string{"127.0.0.1"}
	s.web = New(Options{Config: func() *config.Config { return s.config }, PDF: media.NewPDFReader("")})
	s.Session = tooltest.New(t, s.web.Tools()...)
	return s
}

func serve(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}
}

func (s *site) fetch(url string) *tool.Result {
	return s.Run("WebFetch", fmt.Sprintf(`{"url":%q}`, url))
}

func expect(t *testing.T, result *tool.Result, failed bool, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if result.IsError != failed || !strings.Contains(result.String(), part) {
			t.Errorf("want %q with failure %v, got failure %v:\n%.600s", part, failed, result.IsError, result)
		}
	}
}

func TestContent(t *testing.T) {
	styles := "<style>" + strings.Repeat("p{color:red}", 200_000) + "</style>"
	for _, c := range []struct{ name, contentType, body, want string }{
		{"Shift_JIS in the header", "text/html; charset=Shift_JIS", "<p>\x93\xfa\x96\x7b", "日本"},
		{"Shift_JIS in a meta tag", "text/html", "<meta charset=shift_jis><p>\x93\xfa\x96\x7b", "日本"},
		{"Latin-1 in the header", "text/plain; charset=ISO-8859-1", "caf\xe9", "café"},
		{"Latin-1 in a late meta tag", "text/html", styles + `<meta http-equiv="Content-Type" content="text/html; charset=iso-8859-1">caf` + "\xe9", "café"},
		{"Latin-1 in an XML declaration", "application/rss+xml", "<?xml version='1.0' encoding='ISO-8859-1'?><a>caf\xe9</a>", "<?xml version='1.0' encoding='ISO-8859-1'?><a>café</a>"},
		{"the header beats a meta tag", "text/html; charset=utf-8", "<meta charset=latin1>café", "café"},
		{"a header with a mistake", "text/plain; charset='latin1'; flag", "caf\xe9", "café"},
		{"a meta tag that only mentions a charset", "text/html", `<meta name=description content="text/html; charset=gbk">café`, "café"},
		{"a meta tag with no type", "text/html", `<meta content="charset=latin1" http-equiv=content-type>caf` + "\xe9", "café"},
		{"a meta tag early in the body", "text/html", "<body><meta charset=latin1>caf\xe9", "café"},
		{"UTF-16 in a meta tag", "text/html", "<meta charset=unicode><meta charset=latin1>café", "café"},
		{"x-user-defined in a meta tag", "text/html", "<meta charset=x-user-defined>caf\xe9", "café"},
		{"undeclared UTF-8", "text/html", styles + "café", "café"},
		{"UTF-16 with a BOM", "text/plain", "\xff\xfeh\x00i\x00", "hi"},
		{"mostly inline style", "text/html", styles + `<p style="` + strings.Repeat("top:0;", 50_000) + `">the text`, "the text"},
		{"JSON", "application/json", `{"a": "<b>_é_</b>",  "n": 1.10}`, `{"a": "<b>_é_</b>",  "n": 1.10}`},
		{"plain text", "text/plain", "<html>\r\n  *a*\n", "<html>\r\n  *a*\n"},
		{"untyped HTML", "", "<html><b>é</b>", "**é**"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t, serve(c.contentType, c.body))
			if got := s.fetch(s.url).String(); got != c.want {
				t.Errorf("got %.200q, want %q", got, c.want)
			}
		})
	}
}

func TestMediaAndFailures(t *testing.T) {
	s := newSite(t, serve("text/plain", string(mediatest.PNG(4, 4))))
	if block := s.fetch(s.url).Content[0]; block.MIMEType != "image/png" {
		t.Errorf("got %+v", block)
	}
	var pages []string
	for i := range 12 {
		pages = append(pages, fmt.Sprintf("This is leaf %d of a document that has plenty of text on every one of its leaves.", i+1))
	}
	s = newSite(t, serve("application/pdf", string(mediatest.PDF(pages...))))
	expect(t, s.fetch(s.url), false, "leaf 10 ", "offset=10")
	expect(t, s.Run("WebFetch", `{"url":"`+s.url+`","offset":10}`), false, "leaf 11 ", "leaf 12 ")
	s = newSite(t, serve("application/zip", "PK\x03\x04\x00\x00"))
	expect(t, s.fetch(s.url), true, "binary data (application/zip)")
	s = newSite(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "slow down", http.StatusTooManyRequests) })
	expect(t, s.fetch(s.url), true, "HTTP 429", "slow down")
	s.fetch(s.url)
	if s.requests.Load() != 2 {
		t.Error("an error was cached")
	}
}

func TestPartsAddUpToTheWhole(t *testing.T) {
	body := strings.Repeat("日本語 and ascii\n", 3000) + strings.Repeat("é", 40_000)
	s := newSite(t, serve("text/plain", body))
	var got strings.Builder
	for offset := []string{"", "0"}; offset != nil; {
		result := s.Run("WebFetch", `{"url":"`+s.url+`","offset":`+offset[1]+`}`)
		got.WriteString(result.Content[0].Text)
		offset = regexp.MustCompile(`offset=(\d+)`).FindStringSubmatch(result.String())
	}
	if got.String() != body || s.requests.Load() != 1 {
		t.Errorf("got %d of %d bytes in %d requests", got.Len(), len(body), s.requests.Load())
	}
	expect(t, s.Run("WebFetch", `{"url":"`+s.url+`","offset":9999999}`), true, "past the end")
}

func TestEndlessBodyIsCut(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
		for chunk, err := []byte(strings.Repeat("x", 1<<16)), error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	})
	expect(t, s.fetch(s.url), false, "cut at 16 MB", "offset=28000")
	expect(t, s.Run("WebFetch", fmt.Sprintf(`{"url":%q,"offset":%d}`, s.url, maxText-3)), false, "xxx\n[The download was cut")
}

func TestDeadlineAndCancel(t *testing.T) {
	stalled := make(chan struct{}, 3)
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/page":
			serve("text/html", "<p>text")(w, r)
			return
		case "/body":
			_ = http.NewResponseController(w).Flush()
		}
		stalled <- struct{}{}
		<-r.Context().Done()
	})
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-stalled; cancel() }()
	expect(t, s.Call(ctx, tool.Call{Tool: "WebFetch", Input: []byte(`{"url":"` + s.url + `"}`)}), true, "canceled")
	s.web.timeout = 50 * time.Millisecond
	s.web.converting = semaphore.NewWeighted(0) // no conversion ever gets its turn
	for _, path := range []string{"/", "/body", "/page"} {
		expect(t, s.fetch(s.url+path), true, "gave up after")
	}
}

func TestRealHostIsJudged(t *testing.T) {
	s := newSite(t, nil)
	for url, want := range map[string]string{
		"http://EXAMPLE.com.:80/a#b":           "example.com GET https://example.com/a",
		"https://good.example@other.example/":  "other.example GET https://other.example/",
		"https://good.example.other.example":   "good.example.other.example GET https://good.example.other.example",
		"https://ex\u0430mple.com/?q=a b":      "xn--exmple-4nf.com GET https://xn--exmple-4nf.com/?q=a%20b",
		"https://a.example/é?q=é<%41":          "a.example GET https://a.example/%C3%A9?q=%C3%A9%3C%41",
		"https://ｅxample。com/":                 "example.com GET https://example.com/",
		"http://[::ffff:127.0.0.1]:8/":         "127.0.0.1 GET http://127.0.0.1:8/",
		"https://[2606:2800::A]/":              "2606:2800::a GET https://[2606:2800::a]/",
		"https://a_b.r3---x.example/":          "a_b.r3---x.example GET https://a_b.r3---x.example/",
		"https://good.example\\@other.example": "",
		"https://example.com../":               "",
		"https://a*b.example/":                 "",
		"http://2130706433/":                   "",
		"http://0x7f.1/":                       "",
		"file:///etc/hosts":                    "",
		"example.com":                          "",
	} {
		got := ""
		if plan, err := s.Prepare(t.Context(), "WebFetch", tool.JSON(fetchInput{URL: url})); err == nil {
			got = plan.Effects[0].Name + " " + plan.Preview()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
}

func TestAddressCheck(t *testing.T) {
	r := newRoutes(nil, nil)
	for addresses, private := range map[string]bool{
		"127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1": true,
		"::1 :: fe80::1%eth0 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::":            true,
		"93.184.216.34 2606:2800:220:1::1":                                                   false,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if err := r.checkAddress(netip.MustParseAddr(address)); (err != nil) != private {
				t.Errorf("%s: %v", address, err)
			}
		}
	}
}

func TestPrivateHostsNeedListing(t *testing.T) {
	s := newSite(t, serve("text/plain", "inside"))
	byName := strings.Replace(s.url, "127.0.0.1", "localhost", 1)
	expect(t, s.fetch(s.url), false, "inside")
	for _, listed := range [][]string{nil, {"127.0.0.1:1", "localhost:1"}} {
		s.config.WebFetch.AllowPrivateHosts = listed
		for _, url := range []string{s.url, byName} {
			plan, err := s.Prepare(t.Context(), "WebFetch", tool.JSON(fetchInput{URL: url}))
			if err != nil || plan.Effects[0].Name != strings.TrimPrefix(byName, "http://") {
				t.Errorf("%s is not asked about by its port: %v, %v", url, plan, err)
			}
		}
		expect(t, s.fetch("http://10.1.2.3/"), true, "allowPrivateHosts")
	}
	// The dialler itself refuses, whatever name led to the address.
	if _, err := s.web.routes().public.DialContext(t.Context(), "tcp4", strings.TrimPrefix(byName, "http://")); !errors.As(err, new(*privateError)) {
		t.Errorf("dial: %v", err)
	}
	s.config.WebFetch.AllowPrivateHosts = []string{strings.TrimPrefix(byName, "http://")}
	expect(t, s.fetch(byName), false, "inside")
	if s.requests.Load() != 2 {
		t.Errorf("%d requests", s.requests.Load())
	}
}

func TestRedirects(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/away":
			http.Redirect(w, r, "http://"+strings.Replace(r.Host, "127.0.0.1", "localhost", 1)+"/end", http.StatusFound)
		case "/file":
			http.Redirect(w, r, "file:///notes", http.StatusFound)
		case "/end":
			serve("text/plain", "arrived")(w, r)
		default:
			http.Redirect(w, r, r.URL.Path+"x", http.StatusFound)
		}
	})
	expect(t, s.fetch(s.url+"/away"), true, "allowPrivateHosts")
	s.config.WebFetch.AllowPrivateHosts = []string{"127.0.0.1", "localhost"}
	expect(t, s.fetch(s.url+"/away"), false, "arrived", "Redirected to http://localhost:")
	s.Guard.Denied = []string{"localhost"}
	expect(t, s.fetch(s.url+"/away"), true, "/end which was not fetched", "localhost is denied")
	if s.requests.Load() != 2 {
		t.Errorf("%d requests; the last fetch should have come from the cache", s.requests.Load())
	}
	expect(t, s.fetch(s.url+"/file"), true, "cannot be fetched")
	expect(t, s.fetch(s.url+"/loop"), true, "10 redirects")
}

func TestOnlyRedirectStatusesAreFollowed(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/other", http.StatusMultipleChoices)
	})
	expect(t, s.fetch(s.url), true, "HTTP 300")
}

func TestARedirectToAnErrorIsNotKept(t *testing.T) {
	next := make(chan string, 2)
	next <- "/expired"
	next <- "/fresh"
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			http.Redirect(w, r, <-next, http.StatusFound)
		case "/expired":
			w.WriteHeader(http.StatusForbidden)
		}
	})
	expect(t, s.fetch(s.url), true, "HTTP 403")
	expect(t, s.fetch(s.url), false, "/fresh")
}

func TestContentCodings(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", r.URL.Path[1:])
		if r.URL.Path != "/gzip" {
			serve("text/html", "plain")(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/html")
		packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		for chunk, err := []byte(strings.Repeat("line\n", 1<<16)), error(nil); err == nil; {
			_, err = packed.Write(chunk)
		}
	})
	expect(t, s.fetch(s.url+"/gzip"), false, "line line", "cut at 500000 tags")
	expect(t, s.fetch(s.url+"/br"), true, "compressed with br")
	expect(t, s.fetch(s.url+"/utf-8"), false, "plain")
}

func TestOnlyLargeBodiesWaitForAPlace(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		serve("text/plain", strings.Repeat(r.URL.Path, largeBody/2))(w, r)
	})
	s.web.largeBodies = semaphore.NewWeighted(0)
	expect(t, s.fetch(s.url+"/"), false, "///")
	s.web.timeout = 50 * time.Millisecond
	expect(t, s.fetch(s.url+"/large"), true, "gave up after")
}

func FuzzTarget(f *testing.F) {
	for _, url := range []string{"http://u@EXAMPLE.com.:80/a b?é#c", "https://[::ffff:1.2.3.4]:8/", "https://ｅx。com"} {
		f.Add(url)
	}
	f.Fuzz(func(t *testing.T, url string) {
		judged, err := parseTarget(url, nil, true)
		if err != nil {
			return
		}
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, judged.String(), nil)
		if err == nil && (request.URL.Hostname() != judged.effect().Name || request.URL.Scheme != "https") {
			t.Errorf("%s was judged, and %s would be asked for", judged.effect().Name, request.URL)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("<meta http-equiv=content-type content='charset=gbk'>\x93"), "text/html")
	f.Add([]byte("<?xml version='1.0' encoding='latin1'?>\xe9"), "text/xml; charset=")
	f.Fuzz(func(t *testing.T, body []byte, contentType string) {
		if text := decode(body, contentType); !utf8.ValidString(text) {
			t.Errorf("got %q", text)
		}
	})
}

func TestProxy(t *testing.T) {
	origin := httptest.NewTLSServer(serve("text/plain", "through the tunnel"))
	defer origin.Close()
	s := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
		far, err := net.Dial("tcp", origin.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	})
	s.config.OwnEnv["https_proxy"] = s.url
	s.config.WebFetch.AllowPrivateHosts = nil
	routes := s.web.routes()
	routes.open.TLSClientConfig = &tls.Config{RootCAs: origin.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	routes.resolve = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if host == "inward.example" {
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		}
		return nil, errors.New("no such host")
	}
	for _, url := range []string{"https://inward.example/", "https://wiki/", "https://app.internal/", "https://10.0.0.1/"} {
		expect(t, s.fetch(url), true, "allowPrivateHosts")
	}
	if s.requests.Load() != 0 {
		t.Error("a refused request reached the proxy")
	}
	expect(t, s.fetch("http://example.com/"), false, "through the tunnel")
	expect(t, s.fetch("https://other.example/"), true, "certificate")
}

func TestCacheIsForEachAccount(t *testing.T) {
	s := newSite(t, serve("text/plain", "text"))
	s.fetch(s.url)
	s.fetch(s.url + "#part")
	s.Template.Conversation = tool.NewConversation(&tool.Account{Name: "other"})
	s.fetch(s.url)
	if s.requests.Load() != 2 {
		t.Errorf("%d requests", s.requests.Load())
	}
}

func TestCacheIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := cache{limit: 2 * entryOverhead}
		for _, url := range []string{"a", "b", "c"} {
			c.put(cacheKey{url: url}, &page{}, defaultTTL)
		}
		if c.get(cacheKey{url: "a"}) != nil || c.get(cacheKey{url: "b"}) == nil {
			t.Error("the oldest entry, and only that, should be gone")
		}
		time.Sleep(defaultTTL + time.Second)
		if c.get(cacheKey{url: "c"}) != nil || c.size != 0 {
			t.Error("an entry outlived its time")
		}
	})
}

func TestPrompt(t *testing.T) {
	s := newSite(t, serve("text/plain", "the page"))
	input := `{"url":"` + s.url + `","prompt":"what?"}`
	expect(t, s.Run("WebFetch", input), false, "the page")
	var failure error
	s.web.options.Answer = func(_ context.Context, _ *tool.Call, prompt, page string) (string, bool, error) {
		return prompt + " of " + page, true, failure
	}
	expect(t, s.Run("WebFetch", input), false, "what? of the page")
	failure = errors.New("overloaded")
	expect(t, s.Run("WebFetch", input), false, "the page\n", "overloaded")
}
