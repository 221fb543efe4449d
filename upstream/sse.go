package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/toolgate/toolgate/internal/wire"
)

// sseLink speaks the HTTP+SSE transport of 2024-11-05.
type sseLink struct {
	*remote
	endpoint string
}

func (s *server) openEvents(ctx context.Context, c *conn) (link, error) {
	l := &sseLink{remote: newRemote(s)}
	defer context.AfterFunc(ctx, func() { c.fail(context.Cause(ctx)) })()
	response, err := l.do(c.lifetime, http.MethodGet, s.config.URL, http.Header{"Accept": {"text/event-stream"}}, nil) //nolint:bodyclose // when the stream ends
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK || !isEventStream(response) {
		return nil, fmt.Errorf(`%w; if it speaks streamable HTTP, its type is "http"`, l.statusError(response))
	}
	events := wire.NewReader(response.Body, 8<<10, maxMessageBytes)
	if l.endpoint, err = readEndpoint(events, response); err != nil {
		response.Body.Close()
		return nil, err
	}
	go func() {
		defer response.Body.Close()
		for {
			event, err := events.Event()
			if err != nil {
				c.fail(fmt.Errorf("its event stream ended: %w", err))
				return
			}
			if cmp.Or(event.Name, "message") == "message" {
				c.receive(event.Data, nil)
			}
		}
	}()
	return l, nil
}

func readEndpoint(events *wire.Reader, response *http.Response) (string, error) {
	for {
		event, err := events.Event()
		if err != nil {
			return "", fmt.Errorf("it named no endpoint: %w", err)
		}
		if event.Name != "endpoint" {
			continue
		}
		endpoint, err := response.Request.URL.Parse(string(event.Data))
		if err != nil || !sameOrigin(endpoint, response.Request.URL) {
			return "", errors.New("it named an endpoint on another host, which would be sent its headers")
		}
		return endpoint.String(), nil
	}
}

func (l *sseLink) send(ctx context.Context, m *wire.Message, _ *call) error {
	response, err := l.do(ctx, http.MethodPost, l.endpoint, http.Header{"Content-Type": {"application/json"}}, m.Encode())
	switch {
	case err != nil:
		return err
	case response.StatusCode/100 == 2:
		return response.Body.Close()
	case response.StatusCode == http.StatusNotFound:
		return undelivered{l.statusError(response)}
	default:
		return l.statusError(response)
	}
}

func (*sseLink) ready(string) {}

func (l *sseLink) close() { l.client.CloseIdleConnections() }
