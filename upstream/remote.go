package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/internal/trace"
)

const helperTimeout = 10 * time.Second

// LoopHeader carries the id of the sending process, which refuses requests that come from itself.
const LoopHeader = "Toolgate-Via"

// ErrLoginNeeded means that a server refused our credentials, or wants some.
var ErrLoginNeeded = errors.New("it wants a login")

// remote makes HTTP requests to a server, with its headers and credentials.
type remote struct {
	server *server
	client *http.Client

	mu sync.Mutex // guards headers, and is held while the helper runs
	// headers is nil until the first request, and again after a refusal.
	headers map[string]string
}

func newRemote(s *server) *remote {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 64
	transport.IdleConnTimeout = 4 * time.Second // under the 5 s at which Node's servers hang up
	return &remote{server: s, client: &http.Client{
		Transport: transport,
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) > 5 || !sameOrigin(next.URL, via[0].URL) {
				return fmt.Errorf("it redirects to %s, which would be sent its headers; put that URL in the settings if it is right", next.URL.Redacted())
			}
			return nil
		},
	}}
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host)
}

// do sends a request, and once more with fresh credentials if the first are refused.
func (r *remote) do(ctx context.Context, method, address string, header http.Header, body []byte) (*http.Response, error) {
	for stale := false; ; stale = true {
		request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		renewable, err := r.authorize(ctx, request.Header, stale)
		if err != nil {
			return nil, err
		}
		maps.Copy(request.Header, header)
		if traceparent := trace.Parent(ctx); traceparent != "" {
			request.Header.Set("Traceparent", traceparent)
		}
		response, err := r.client.Do(request)
		if err != nil {
			return nil, withoutURL(err)
		}
		if response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden {
			return response, nil
		}
		problem := r.statusError(response)
		if renewable && !stale {
			continue
		}
		if response.StatusCode == http.StatusUnauthorized {
			return nil, fmt.Errorf("%w (%w); %s", ErrLoginNeeded, problem, r.server.loginAdvice())
		}
		if needed := neededScopes(response); len(needed) > 0 {
			return nil, r.stepUp(ctx, needed)
		}
		return nil, problem
	}
}

func (s *server) loginAdvice() string {
	if s.hub.Parent != nil {
		return "the user can connect it under Credentials in toolgate's console"
	}
	return fmt.Sprintf("run `toolgate mcp login %s`, or check its headers", s.config.Name)
}

// authorize adds the configured headers, and reports whether asking again could yield others.
func (r *remote) authorize(ctx context.Context, header http.Header, stale bool) (renewable bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	config := r.server.config
	if r.headers == nil || stale {
		r.headers, err = r.server.headers(ctx)
		if err != nil {
			return false, err
		}
	}
	for name, value := range r.headers {
		header.Set(name, value)
	}
	header.Set(LoopHeader, r.server.hub.Instance)
	if header.Get("Authorization") == "" && r.server.hub.Token != nil {
		token, err := r.server.hub.Token(ctx, config, stale)
		if token != "" {
			header.Set("Authorization", "Bearer "+token)
		}
		return true, err // a login may have been made since the last look
	}
	return config.HeadersHelper != "", nil
}

// headers returns the configured headers, overridden by those that the helper prints.
func (s *server) headers(ctx context.Context) (map[string]string, error) {
	headers := map[string]string{}
	maps.Copy(headers, s.config.Headers)
	if s.config.HeadersHelper == "" {
		return headers, nil
	}
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	var stdout, stderr proc.Tail
	cmd := exec.CommandContext(ctx, "sh", "-c", s.config.HeadersHelper)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = s.config.Cwd, &stdout, &stderr, exitGrace
	cmd.Env = s.environment().With("CLAUDE_CODE_MCP_SERVER_NAME="+s.config.Name, "CLAUDE_CODE_MCP_SERVER_URL="+s.config.URL)
	process, err := proc.Start(cmd)
	if err == nil {
		err = process.Wait()
	}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return nil, fmt.Errorf("its headersHelper failed: %w: %s", err, s.excerpt([]byte(stderr.String()), 300))
	}
	var printed map[string]string
	output := stdout.String()
	err = json.Unmarshal([]byte(output), &printed)
	if err != nil || len(output) >= proc.TailBytes {
		return nil, fmt.Errorf("its headersHelper must print a JSON object of strings, in less than %d KiB", proc.TailBytes>>10)
	}
	for name, value := range printed {
		maps.DeleteFunc(headers, func(other, _ string) bool { return strings.EqualFold(name, other) })
		headers[name] = value
	}
	return headers, nil
}

// withoutURL drops the URL, which can hold a key, and marks a failure to connect as safe to retry.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return undelivered{err}
	}
	return err
}

// statusError describes a response that is no success, and closes it.
func (r *remote) statusError(response *http.Response) error {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxExcerptSource)) // the status says enough without it
	return r.describeStatus(response, body)
}

func (r *remote) describeStatus(response *http.Response, body []byte) error {
	body = body[:min(len(body), maxExcerptSource)]
	return fmt.Errorf("it answered %s", r.server.excerpt(fmt.Appendf(nil, "%s %s", response.Status, body), 200))
}
