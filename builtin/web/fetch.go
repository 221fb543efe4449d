package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	maxRedirects = 10
	defaultTTL   = 15 * time.Minute
)

type fetchInput struct {
	URL    string `json:"url"`
	Prompt string `json:"prompt,omitempty" desc:"What to find in the page. Answered if a model is set; else the page is returned"`
	Offset int    `json:"offset,omitempty" min:"0" desc:"Characters to skip, or pages of a PDF"`
}

type fetchResponse struct {
	Bytes      int    `json:"bytes"`
	Code       int    `json:"code"`
	CodeText   string `json:"codeText"`
	Result     string `json:"result"`
	DurationMs int64  `json:"durationMs"`
	URL        string `json:"url"`
}

func (w *Web) fetchTool() *tool.Tool {
	return tool.New(tool.Spec{
		Name: "WebFetch", Rules: tool.WebFetchRules, Family: family, ReadOnly: true, Idempotent: true, OpenWorld: true, PagesItself: true,
		Description: "Read a URL. Gives a page's main content as Markdown, JSON and text as they are, and PDFs and images as Read does. " +
			"Long content comes in parts: pass the offset that the result names. Runs no JavaScript and sends no login. " +
			"It reaches ports on localhost, but no other private address. For public hosts http becomes https, and results are cached for 15 minutes.",
	}, func(ctx context.Context, call *tool.Call, in fetchInput) (*tool.Plan, error) {
		first, err := parseTarget(in.URL, w.options.Config().WebFetch.AllowPrivateHosts, !call.Conversation.Account.Remote())
		if err != nil {
			return nil, err
		}
		// Nobody is asked about what no answer would open.
		if err := w.routes().checkHost(first); err != nil {
			return nil, explain(ctx, first, err)
		}
		return &tool.Plan{
			Effects: []effect.Effect{w.effectOf(call, first)},
			Preview: func() string { return "GET " + first.String() },
			Run:     func(ctx context.Context) (*tool.Result, error) { return w.fetch(ctx, call, first, in) },
		}, nil
	})
}

func (w *Web) effectOf(call *tool.Call, to target) effect.Effect {
	reach := to.effect()
	if to.local != 0 && w.options.Serves != nil && w.options.Serves(call.Conversation, to.local) {
		reach.How = effect.OwnServer
	}
	return reach
}

func (w *Web) fetch(ctx context.Context, call *tool.Call, first target, in fetchInput) (*tool.Result, error) {
	started := time.Now()
	p, err := w.follow(ctx, call, first)
	if err != nil {
		return nil, err
	}
	result, err := w.show(ctx, call, p, in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.url, err)
	}
	if p.url != first.String() {
		result.Add("[Redirected to " + p.url + "]")
	}
	result.Response = tool.Respond(func() fetchResponse {
		return fetchResponse{p.size, p.status, http.StatusText(p.status), result.String(), time.Since(started).Milliseconds(), p.url}
	})
	return result, nil
}

// follow loads a page through its redirects, under one deadline, checking each hop against the rules.
func (w *Web) follow(ctx context.Context, call *tool.Call, to target) (*page, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, w.timeout, fmt.Errorf("gave up after %g seconds; try again, or another source", w.timeout.Seconds()))
	defer cancel()
	var hops []cacheKey
	for range maxRedirects + 1 {
		key := cacheKey{call.Conversation.Account.Name, to.String(), to.private}
		hops = append(hops, key)
		p, err := w.load(ctx, key, to)
		if err != nil {
			return nil, explain(ctx, to, err)
		}
		if p.status >= http.StatusBadRequest {
			// A redirect can lead to a signed URL that has since expired.
			w.cache.forget(hops)
		}
		if p.location == "" {
			return p, nil
		}
		next, err := parseTarget(p.location, w.options.Config().WebFetch.AllowPrivateHosts, to.local != 0)
		if err != nil {
			return nil, fmt.Errorf("%s redirects to what cannot be fetched: %w", to, err)
		}
		if err := call.Guard.Check(w.effectOf(call, next)); err != nil {
			return nil, fmt.Errorf("%s redirects to %s which was not fetched. %w", to, next, err)
		}
		if next.String() == to.String() {
			return nil, fmt.Errorf("%s redirects to itself or to plain http, which is not used for public hosts; try another source", to)
		}
		to = next
	}
	return nil, fmt.Errorf("stopped after %d redirects, at %s; the site may need cookies or a login", maxRedirects, to)
}

func explain(ctx context.Context, to target, err error) error {
	if _, private := errors.AsType[*privateError](err); private {
		return fmt.Errorf("refused to fetch %s: it is a loopback, private or link-local address. No permission rule changes that; "+
			"a person can list %q in webFetch.allowPrivateHosts in toolgate's user settings, or pass --allow-private-host", to, to.Hostname())
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("fetching %s: %w", to, err)
}

func (w *Web) load(ctx context.Context, key cacheKey, to target) (*page, error) {
	if p := w.cache.get(key); p != nil {
		return p, nil
	}
	p, err := w.download(ctx, to)
	if err != nil {
		return nil, err
	}
	// A server under development changes from one call to the next.
	if p.status < http.StatusBadRequest && to.local == 0 {
		ttl := defaultTTL
		if ms, err := strconv.ParseInt(w.options.Config().OwnEnv["CLAUDE_CODE_WEBFETCH_CACHE_TTL_MS"], 10, 32); err == nil {
			ttl = time.Duration(ms) * time.Millisecond
		}
		w.cache.put(key, p, ttl)
	}
	return p, nil
}
