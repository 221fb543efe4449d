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

var errSessionLost = errors.New("it has forgotten the session")

// streamableTransport speaks streamable HTTP. What a server sends on a call's own stream is known to belong to that call.
type streamableTransport struct {
	*remote
	conn *conn

	stateMu          sync.Mutex // guards the fields below
	session, version string
}

func (t *streamableTransport) header(m *wire.Message) http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	t.stateMu.Lock()
	session, version := t.session, t.version
	t.stateMu.Unlock()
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

func (t *streamableTransport) send(ctx context.Context, m *wire.Message, c *call) error {
	header := t.header(m)
	if header.Get(wire.HeaderVersion) >= wire.Modern {
		if c == nil {
			return nil // the modern protocol has no notifications from a client: a cancellation is a hang-up
		}
		if c.tool != nil {
			setParamHeaders(header, c.tool.headerSchema, m.Params)
		}
	}
	response, err := t.do(ctx, http.MethodPost, t.server.config.URL, header, m.Encode()) //nolint:bodyclose // below, or by follow
	if err != nil {
		return err
	}
	if m.Method == "initialize" {
		t.stateMu.Lock()
		t.session = response.Header.Get(wire.HeaderSession)
		t.stateMu.Unlock()
	}
	if c != nil && response.StatusCode == http.StatusOK && isEventStream(response) {
		return t.follow(ctx, response, c)
	}
	defer response.Body.Close()
	body, err := readBody(response)
	switch {
	case errors.Is(err, wire.ErrTooLong):
		return err
	case err != nil:
		return fmt.Errorf("its response broke off: %w", err)
	case header.Get(wire.HeaderSession) != "" && isSessionLost(response.StatusCode, body):
		return undelivered{errSessionLost}
	case c == nil && response.StatusCode/100 == 2:
		return nil
	case c == nil:
		return t.describeStatus(response, body)
	}
	t.conn.receive(body, c)
	if !c.isAnswered() {
		return t.describeStatus(response, body)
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

func readBody(response *http.Response) ([]byte, error) {
	if response.ContentLength > maxMessageBytes {
		return nil, wire.TooLong(maxMessageBytes)
	}
	if response.ContentLength >= 0 {
		body := make([]byte, response.ContentLength)
		_, err := io.ReadFull(response.Body, body)
		return body, err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxMessageBytes+1))
	if len(body) > maxMessageBytes {
		return nil, wire.TooLong(maxMessageBytes)
	}
	return body, err
}

// isSessionLost recognises the 404 of the specification, and the 400 with which many servers say the same.
// That has no code of its own, so their wording is all there is to go by.
func isSessionLost(status int, body []byte) bool {
	if status != http.StatusBadRequest {
		return status == http.StatusNotFound
	}
	var id []byte
	if rawjson.Check(body) == nil {
		id = rawjson.Get(body, "id")
	}
	text := bytes.ToLower(body)
	says := func(words string) bool { return bytes.Contains(text, []byte(words)) }
	if id != nil && string(id) != "null" {
		return says("session id") // the request was read, so any other "session" may be a tool's own
	}
	return says("session") || says("not initialized")
}

func isEventStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
}

// follow reads a call's stream up to its response, resuming it if the server offers to.
func (t *streamableTransport) follow(ctx context.Context, response *http.Response, c *call) error {
	var position wire.Event
	// fruitless counts the resumptions in a row that brought no event.
	for fruitless := 0; ; fruitless++ {
		before := position.ID
		err := t.readEvents(response, c, &position)
		if position.ID != before {
			fruitless = 0
		}
		switch {
		case c.isAnswered():
			return nil
		case errors.Is(err, wire.ErrTooLong):
			return err
		case position.ID == "" || fruitless == maxResumes:
			return fmt.Errorf("its response broke off: %w", err)
		}
		position.Retry = max(position.Retry, firstBackoff)
		response, err = t.reopen(ctx, &position) //nolint:bodyclose // readEvents closes it
		if err != nil {
			return fmt.Errorf("its response broke off, and could not be resumed: %v", err) //nolint:errorlint // the call did arrive, whatever err says
		}
	}
}

// readEvents gives messages to the conn until the stream ends or c is answered, and notes the position reached.
func (t *streamableTransport) readEvents(response *http.Response, c *call, position *wire.Event) error {
	defer response.Body.Close()
	events := wire.NewReader(response.Body, 8<<10, maxMessageBytes)
	for c == nil || !c.isAnswered() {
		event, err := events.Event()
		if err != nil {
			return err
		}
		position.ID = cmp.Or(event.ID, position.ID)
		position.Retry = cmp.Or(event.Retry, position.Retry)
		if len(event.Data) > 0 && cmp.Or(event.Name, "message") == "message" {
			t.conn.receive(event.Data, c)
		}
	}
	// Reading to the end lets the connection be used again.
	giveUp := time.AfterFunc(20*time.Millisecond, func() { response.Body.Close() })
	defer giveUp.Stop()
	_, _ = io.Copy(io.Discard, response.Body)
	return nil
}

// reopen opens a GET stream, after the pause that the server asked for.
func (t *streamableTransport) reopen(ctx context.Context, position *wire.Event) (*http.Response, error) {
	if err := pause.For(ctx, position.Retry); err != nil {
		return nil, err
	}
	header := t.header(nil)
	header.Del("Content-Type")
	if position.ID != "" {
		header.Set("Last-Event-ID", position.ID)
	}
	response, err := t.do(ctx, http.MethodGet, t.server.config.URL, header, nil)
	if err == nil && (response.StatusCode != http.StatusOK || !isEventStream(response)) {
		return nil, t.statusError(response)
	}
	return response, err
}

func (t *streamableTransport) ready(version string) {
	t.stateMu.Lock()
	defer t.stateMu.Unlock()
	t.version = version
}

// listen takes what a legacy server sends outside any call. A server need not offer such a stream.
func (t *streamableTransport) listen(opened func()) {
	var position wire.Event
	for first := true; ; first = false {
		response, err := t.reopen(t.conn.lifetime, &position)
		opened()
		if err != nil {
			if !first {
				t.conn.retire(fmt.Errorf("its notifications stopped: %w", err))
			}
			return
		}
		err = t.readEvents(response, nil, &position)
		if errors.Is(err, wire.ErrTooLong) {
			position.ID = "" // resuming would bring the same event again
		}
		position.Retry = max(cmp.Or(position.Retry, time.Second), firstBackoff)
	}
}

func (t *streamableTransport) close() {
	if header := t.header(nil); header.Get(wire.HeaderSession) != "" {
		ctx, cancel := context.WithTimeout(context.Background(), 2*exitGrace)
		defer cancel()
		if response, err := t.do(ctx, http.MethodDelete, t.server.config.URL, header, nil); err == nil {
			response.Body.Close()
		}
	}
	t.client.CloseIdleConnections()
}
