package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/toolgate/toolgate/internal/wire"
)

// sseTransport speaks the HTTP+SSE transport of 2024-11-05.
type sseTransport struct {
	*remote
	endpoint string
}

func (s *server) openSSE(ctx context.Context, c *conn) (transport, error) {
	t := &sseTransport{remote: newRemote(s)}
	defer context.AfterFunc(ctx, func() { c.fail(context.Cause(ctx)) })()
	response, err := t.do(c.lifetime, http.MethodGet, s.config.URL, http.Header{"Accept": {"text/event-stream"}}, nil) //nolint:bodyclose // when the stream ends
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK || !isEventStream(response) {
		return nil, fmt.Errorf(`%w; if it speaks streamable HTTP, its type is "http"`, t.statusError(response))
	}
	events := wire.NewReader(response.Body, 8<<10, maxMessageBytes)
	t.endpoint, err = readEndpoint(events, response)
	if err != nil {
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
	return t, nil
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

func (t *sseTransport) send(ctx context.Context, m *wire.Message, _ *call) error {
	response, err := t.do(ctx, http.MethodPost, t.endpoint, http.Header{"Content-Type": {"application/json"}}, m.Encode())
	switch {
	case err != nil:
		return err
	case response.StatusCode/100 == 2:
		return response.Body.Close()
	case response.StatusCode == http.StatusNotFound:
		return undelivered{t.statusError(response)}
	default:
		return t.statusError(response)
	}
}

func (*sseTransport) ready(string) {}

func (t *sseTransport) close() { t.client.CloseIdleConnections() }
