package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/pause"
)

const (
	maxReply = 4 << 20
	// A rate limit that lifts within maxWait is waited out, up to maxRetries times.
	maxWait    = 3 * time.Second
	maxRetries = 2
)

// engine returns the search service that the settings name, or nil.
func (w *Web) engine() func(ctx context.Context, query string) ([]hit, error) {
	env := w.options.Config().OwnEnv
	if key := strings.TrimSpace(env["BRAVE_API_KEY"]); key != "" {
		return func(ctx context.Context, query string) ([]hit, error) { return w.brave(ctx, key, query) }
	}
	if server := strings.TrimSpace(env["SEARXNG_URL"]); server != "" {
		return func(ctx context.Context, query string) ([]hit, error) { return w.searxng(ctx, server, query) }
	}
	return nil
}

func (w *Web) brave(ctx context.Context, key, query string) ([]hit, error) {
	var reply struct {
		Web struct {
			Results []struct{ Title, URL, Description string }
		}
		Error struct{ Code, Detail string }
	}
	parameters := url.Values{"q": {query}, "count": {"20"}, "result_filter": {"web"}, "text_decorations": {"false"}}
	status, body, err := w.ask(ctx, w.braveURL+"?"+parameters.Encode(), http.Header{"X-Subscription-Token": {key}})
	if err != nil {
		return nil, fmt.Errorf("searching with Brave: %w", err)
	}
	err = json.Unmarshal(body, &reply)
	switch {
	case status == http.StatusUnauthorized || reply.Error.Code == "SUBSCRIPTION_TOKEN_INVALID":
		return nil, errors.New("the key in BRAVE_API_KEY was refused; a person must replace it")
	case status != http.StatusOK:
		return nil, fmt.Errorf("searching with Brave: HTTP %d: %s", status, cmp.Or(oneLine(reply.Error.Detail), http.StatusText(status)))
	case err != nil:
		return nil, fmt.Errorf("searching with Brave: the reply is not valid: %w", err)
	}
	var hits []hit
	for _, r := range reply.Web.Results {
		hits = append(hits, hit{html.UnescapeString(r.Title), r.URL, html.UnescapeString(r.Description)})
	}
	return hits, nil
}

func (w *Web) searxng(ctx context.Context, server, query string) ([]hit, error) {
	address, err := url.Parse(server)
	if err != nil || address.Host == "" {
		return nil, errors.New("SEARXNG_URL must be a full URL, such as http://localhost:8888")
	}
	address.Path = strings.TrimSuffix(strings.TrimSuffix(address.Path, "/"), "/search") + "/search"
	parameters := address.Query()
	parameters.Set("q", quoteCommands(query))
	parameters.Set("format", "json")
	address.RawQuery = parameters.Encode()
	status, body, err := w.ask(ctx, address.String(), http.Header{})
	var reply struct {
		Results []struct{ Title, URL, Content string }
		// Each is an engine's name and what went wrong.
		Unresponsive [][]string `json:"unresponsive_engines"`
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("searching with the server at SEARXNG_URL: %w", err)
	case status == http.StatusForbidden:
		return nil, errors.New("SearXNG answered HTTP 403; a person must add json to search.formats in its settings.yml")
	case status != http.StatusOK:
		return nil, fmt.Errorf("SearXNG answered HTTP %d %s; check SEARXNG_URL and the query", status, http.StatusText(status))
	case json.Unmarshal(body, &reply) != nil || reply.Results == nil:
		return nil, errors.New("the server at SEARXNG_URL did not answer with SearXNG's JSON; check the address")
	case len(reply.Results) == 0 && len(reply.Unresponsive) > 0:
		return nil, fmt.Errorf("SearXNG found nothing, and some of its engines failed: %s; try again later", oneLine(fmt.Sprint(reply.Unresponsive)))
	}
	var hits []hit
	for _, r := range reply.Results {
		hits = append(hits, hit{r.Title, r.URL, r.Content})
	}
	return hits, nil
}

// quoteCommands keeps words such as !!, :is and <3 in a query. SearXNG would take them to choose an engine, a language or a timeout.
func quoteCommands(query string) string {
	words, quoted := strings.Fields(query), false
	for i, word := range words {
		if strings.IndexByte("!:<", word[0]) >= 0 {
			// Within a phrase, this ends it and begins another.
			words[i] = `"` + word + `"`
			if quoted {
				words[i] = `""` + word
			}
		}
		if strings.Count(word, `"`)%2 == 1 {
			quoted = !quoted
		}
	}
	return strings.Join(words, " ")
}

// ask gets a search service's reply. The person chose its address, so that may be private. A redirect is not followed, as it would carry the key.
func (w *Web) ask(ctx context.Context, address string, header http.Header) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, nil, withoutURL(err)
	}
	request.Header = header
	header.Set("Accept", "application/json")
	header.Set("User-Agent", userAgent)
	client := http.Client{Transport: w.routes().open, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	for retries := 0; ; retries++ {
		response, err := client.Do(request)
		if err != nil {
			return 0, nil, withoutURL(err)
		}
		body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
		response.Body.Close()
		if len(body) > maxReply {
			return 0, nil, fmt.Errorf("the reply is over %d MB; try another query", maxReply>>20)
		}
		if response.StatusCode != http.StatusTooManyRequests {
			return response.StatusCode, body, err
		}
		wait := retryAfter(response.Header)
		if wait > maxWait || retries == maxRetries {
			return 0, nil, fmt.Errorf("its rate limit is used up (HTTP 429); try again in %v or later", wait)
		}
		if pause.For(ctx, wait) != nil {
			return 0, nil, ctx.Err()
		}
	}
}

// retryAfter reads the standard header, or Brave's, which list a value for each window: a second, then a month.
func retryAfter(header http.Header) time.Duration {
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	windows := func(name string) []string {
		return strings.Split(strings.ReplaceAll(header.Get("X-RateLimit-"+name), " ", ""), ",")
	}
	limits, left, resets := windows("Limit"), windows("Remaining"), windows("Reset")
	wait := time.Second
	for i := range min(len(limits), len(left), len(resets)) {
		// A limit of 0 means that the window has none.
		if seconds, err := strconv.ParseInt(resets[i], 10, 32); err == nil && left[i] == "0" && limits[i] != "0" {
			wait = max(wait, time.Duration(seconds)*time.Second)
		}
	}
	return wait
}
