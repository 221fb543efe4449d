package web

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	budgetVariable = "CLAUDE_CODE_MAX_WEB_SEARCHES_PER_SESSION"
	defaultBudget  = 200
	maxHits        = 10
	// The longest query that Brave takes.
	maxQueryLength = 400
	maxQueryWords  = 50

	noEngine = "set BRAVE_API_KEY to a Brave Search API key, or SEARXNG_URL to a SearXNG server"
)

type searchInput struct {
	Query   string   `json:"query"`
	Allowed []string `json:"allowed_domains,omitempty" max:"100" desc:"Only these domains and their subdomains"`
	Blocked []string `json:"blocked_domains,omitempty" max:"100" desc:"Never these. Not with allowed_domains"`
}

type hit struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Snippet string `json:"snippet,omitempty"`
}

type searchResponse struct {
	Query           string     `json:"query"`
	Results         []hitGroup `json:"results"`
	DurationSeconds float64    `json:"durationSeconds"`
}

type hitGroup struct {
	ToolUseID string `json:"tool_use_id"`
	Content   []hit  `json:"content"`
}

func (w *Web) searchTool() *tool.Tool {
	spec := tool.Spec{
		Name: "WebSearch", Family: family, ReadOnly: true, OpenWorld: true,
		Description: "Search the web for what is recent or not in the project. Gives up to 10 titles, URLs and snippets; read one with WebFetch. " +
			"A query has at most 400 characters and 50 words, and a conversation has a limited number of searches.",
	}
	if w.engine() == nil {
		spec.Unavailable = noEngine
	}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in searchInput) (*tool.Plan, error) {
		query := strings.TrimSpace(in.Query)
		if utf8.RuneCountInString(query) < 2 || !fits(query) {
			return nil, fmt.Errorf("query must have 2 to %d characters, and at most %d words", maxQueryLength, maxQueryWords)
		}
		filter, err := newDomainFilter(in.Allowed, in.Blocked)
		if err != nil {
			return nil, err
		}
		return &tool.Plan{
			Effects: []effect.Effect{{Kind: effect.Use}},
			Run:     func(ctx context.Context) (*tool.Result, error) { return w.search(ctx, call, query, filter) },
		}, nil
	})
}

func fits(query string) bool {
	return utf8.RuneCountInString(query) <= maxQueryLength && len(strings.Fields(query)) <= maxQueryWords
}

func (w *Web) search(ctx context.Context, call *tool.Call, query string, filter domainFilter) (*tool.Result, error) {
	started, engine := time.Now(), w.engine()
	if engine == nil {
		return nil, errors.New(noEngine)
	}
	budget, err := strconv.ParseInt(w.options.Config().OwnEnv[budgetVariable], 10, 64)
	if err != nil || budget < 0 {
		budget = defaultBudget
	}
	used := w.searches.Of(call.Conversation.Top())
	if used.Add(1) > budget {
		used.Add(-1)
		return tool.Textf("No search was made: this conversation has used its %d. Go on with what you have, or ask a person to raise %s.", budget, budgetVariable), nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, w.timeout/2, fmt.Errorf("no answer in %g seconds; try again", w.timeout.Seconds()/2))
	defer cancel()
	found, err := engine(ctx, filter.narrow(query))
	if err != nil {
		used.Add(-1)
		return nil, err
	}
	hits := slices.DeleteFunc(slices.Clone(found), filter.rejects)
	hits = hits[:min(len(hits), maxHits)]
	var out strings.Builder
	for i, h := range hits {
		fmt.Fprintln(&out, strings.TrimSpace(fmt.Sprintf("%d. %s\n   %s\n   %s", i+1, oneLine(h.Title), h.URL, oneLine(h.Snippet))))
	}
	switch {
	case len(found) == 0:
		out.WriteString("No results. Try fewer or other words.")
	case len(hits) == 0:
		fmt.Fprintf(&out, "No results: the domain filter left out all %d that were found.", len(found))
	}
	result := tool.Text(strings.TrimSpace(out.String()))
	result.Response = tool.Respond(func() searchResponse {
		return searchResponse{query, []hitGroup{{call.ID, hits}}, time.Since(started).Seconds()}
	})
	return result, nil
}

func oneLine(text string) string {
	return termtext.Summary(text, 500)
}

// domainFilter keeps only the hits on its domains, or only the others.
type domainFilter struct {
	domains []string
	only    bool
}

func newDomainFilter(allowed, blocked []string) (domainFilter, error) {
	filter := domainFilter{only: len(allowed) > 0}
	if filter.only && len(blocked) > 0 {
		return filter, errors.New("give allowed_domains or blocked_domains, not both")
	}
	for _, entry := range slices.Concat(allowed, blocked) {
		name := strings.TrimPrefix(strings.TrimPrefix(entry, "https://"), "http://")
		domain, err := normalHost(strings.TrimSuffix(strings.TrimPrefix(name, "*."), "/"))
		if err != nil {
			return filter, fmt.Errorf("%.200q is not a domain; write one like example.com, with no path", entry)
		}
		filter.domains = append(filter.domains, domain)
	}
	return filter, nil
}

// narrow asks the engine for the allowed domains. Not every engine obeys, so the hits are filtered too.
func (f domainFilter) narrow(query string) string {
	if narrowed := query + " site:" + strings.Join(f.domains, " OR site:"); f.only && fits(narrowed) {
		return narrowed
	}
	return query
}

func (f domainFilter) rejects(h hit) bool {
	u, err := url.Parse(h.URL)
	if err != nil || len(h.URL) > maxURL {
		return true
	}
	host, err := normalHost(u.Hostname())
	if err != nil {
		return true
	}
	isListed := slices.ContainsFunc(f.domains, func(domain string) bool {
		return host == domain || strings.HasSuffix(host, "."+domain)
	})
	return isListed != f.only
}
