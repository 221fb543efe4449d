package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

// maxResumes bounds how often one call's broken stream is taken up again.
const maxResumes = 5

var errForgotten = errors.New("it has forgotten the session")

// streamableLink speaks streamable HTTP. What a server sends on a call's own stream is known to belong to that call.
type streamableLink struct {
	*remote
	conn *conn

	stateMu          sync.Mutex // guards the fields below
	session, version string
}

func (l *streamableLink) header(m *wire.Message) http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	l.stateMu.Lock()
	session, version := l.session, l.version
	l.stateMu.Unlock()
	if m != nil && m.Method == "server/discover" {
		version = wire.Modern
	}
	if session != "" {
		header.Set(wire.HeaderSession, session)
	}
	if version != "" {
		header.Set(wire.HeaderVersion, version)
	}
	if m != nil && version >= wire.Modern {
		header.Set(wire.HeaderMethod, m.Method)
		if subject, has := wire.Subject(m.Method, m.Params); has {
			header.Set(wire.HeaderName, wire.EncodeHeader(subject))
		}
	}
	return header
}

func (l *streamableLink) send(ctx context.Context, m *wire.Message, c *call) error {
	header := l.header(m)
	if header.Get(wire.HeaderVersion) >= wire.Modern {
		if c == nil {
			return nil // in the modern protocol a cancellation is a hang-up, and nothing else is sent unasked
		}
		if c.tool != nil {
			setParamHeaders(header, c.tool.headerSchema, m.Params)
		}
	}
	response, err := l.do(ctx, http.MethodPost, l.server.config.URL, header, m.Encode()) //nolint:bodyclose // below, or by follow
	if err != nil {
		return err
	}
	if m.Method == "initialize" {
		l.stateMu.Lock()
		l.session = response.Header.Get(wire.HeaderSession)
		l.stateMu.Unlock()
	}
	if c != nil && response.StatusCode == http.StatusOK && isEventStream(response) {
		return l.follow(ctx, response, c)
	}
	defer response.Body.Close()
	body, err := readBody(response)
	switch {
	case errors.Is(err, wire.ErrTooLong):
		return err
	case err != nil:
		return fmt.Errorf("its response broke off: %w", err)
	case header.Get(wire.HeaderSession) != "" && isForgotten(response.StatusCode, body):
		return undelivered{errForgotten}
	case c == nil && response.StatusCode/100 == 2:
	case c == nil || !l.conn.receive(body, c) || !c.isAnswered():
		return l.describeStatus(response, body)
	}
	return nil
}

func setParamHeaders(header http.Header, schema, params []byte) {
	if schema == nil {
		return
	}
	for _, param := range wire.ParamHeaders(schema, rawjson.Get(params, "arguments")) {
		if !param.Absent {
			header.Set(param.Name, wire.EncodeHeader(param.Value))
		}
	}
}

func readBody(response *http.Response) (body []byte, err error) {
	switch length := response.ContentLength; {
	case length > maxMessageBytes:
		return nil, wire.TooLong(maxMessageBytes)
	case length >= 0:
		body = make([]byte, length)
		_, err = io.ReadFull(response.Body, body)
		return body, err
	}
	if body, err = io.ReadAll(io.LimitReader(response.Body, maxMessageBytes+1)); len(body) > maxMessageBytes {
		return nil, wire.TooLong(maxMessageBytes)
	}
	return body, err
}

// isForgotten knows the 404 of the specification, and the 400 with which many servers say the same.
func isForgotten(status int, body []byte) bool {
	if status != http.StatusBadRequest {
		return status == http.StatusNotFound
	}
	id, text := rawjson.Get(bodyIfValid(body), "id"), bytes.ToLower(body)
	return (id == nil || string(id) == "null" || bytes.Contains(text, []byte("session id"))) &&
		(bytes.Contains(text, []byte("session")) || bytes.Contains(text, []byte("not initialized")))
}

func bodyIfValid(body []byte) []byte {
	if rawjson.Check(body) != nil {
		return nil
	}
	return body
}

func isEventStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
}

// follow reads a call's stream up to its response, resuming it if the server offers to.
func (l *streamableLink) follow(ctx context.Context, response *http.Response, c *call) error {
	var position wire.Event
	for idle := 0; ; idle++ {
		before := position.ID
		err := l.readEvents(response, c, &position)
		if position.ID != before {
			idle = 0
		}
		switch {
		case c.isAnswered():
			return nil
		case errors.Is(err, wire.ErrTooLong):
			return err
		case position.ID == "" || idle == maxResumes:
			return fmt.Errorf("its response broke off: %w", err)
		}
		position.Retry = max(position.Retry, firstBackoff)
		if response, err = l.reopen(ctx, &position); err != nil { //nolint:bodyclose // readEvents closes it
			return fmt.Errorf("its response broke off, and could not be resumed: %v", err) //nolint:errorlint // the call did arrive, whatever err says
		}
	}
}

// readEvents gives messages to the conn until the stream ends or c is answered, and notes the position reached.
func (l *streamableLink) readEvents(response *http.Response, c *call, position *wire.Event) error {
	defer response.Body.Close()
	for events := wire.NewReader(response.Body, 8<<10, maxMessageBytes); c == nil || !c.isAnswered(); {
		event, err := events.Event()
		if err != nil {
			return err
		}
		position.ID, position.Retry = cmp.Or(event.ID, position.ID), cmp.Or(event.Retry, position.Retry)
		if len(event.Data) > 0 && cmp.Or(event.Name, "message") == "message" {
			l.conn.receive(event.Data, c)
		}
	}
	// Reading to the end lets the connection be used again.
	defer time.AfterFunc(20*time.Millisecond, func() { response.Body.Close() }).Stop()
	_, _ = io.Copy(io.Discard, response.Body)
	return nil
}

// reopen opens a GET stream, after the pause that the server asked for.
func (l *streamableLink) reopen(ctx context.Context, position *wire.Event) (*http.Response, error) {
	if err := pause.For(ctx, position.Retry); err != nil {
		return nil, err
	}
	header := l.header(nil)
	header.Del("Content-Type")
	if position.ID != "" {
		header.Set("Last-Event-ID", position.ID)
	}
	response, err := l.do(ctx, http.MethodGet, l.server.config.URL, header, nil)
	if err == nil && (response.StatusCode != http.StatusOK || !isEventStream(response)) {
		return nil, l.statusError(response)
	}
	return response, err
}

func (l *streamableLink) ready(version string) {
	l.stateMu.Lock()
	defer l.stateMu.Unlock()
	l.version = version
}

// listen takes what a legacy server sends outside any call. One that offers no such stream is left at that.
func (l *streamableLink) listen(opened func()) {
	defer opened()
	var position wire.Event
	for first := true; ; first = false {
		response, err := l.reopen(l.conn.lifetime, &position)
		if opened(); err != nil {
			if !first {
				l.conn.retire(fmt.Errorf("its notifications stopped: %w", err))
			}
			return
		}
		if errors.Is(l.readEvents(response, nil, &position), wire.ErrTooLong) {
			position.ID = "" // resuming would bring the same event again
		}
		position.Retry = max(cmp.Or(position.Retry, time.Second), firstBackoff)
	}
}

func (l *streamableLink) close() {
	if header := l.header(nil); header.Get(wire.HeaderSession) != "" {
		ctx, cancel := context.WithTimeout(context.Background(), 2*exitGrace)
		defer cancel()
		if response, err := l.do(ctx, http.MethodDelete, l.server.config.URL, header, nil); err == nil {
			response.Body.Close()
		}
	}
	l.client.CloseIdleConnections()
}
