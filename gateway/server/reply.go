package server

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

const (
	// keepAlive is how long a response may be silent before a comment is sent, so that clients and proxies keep it open.
	keepAlive = 15 * time.Second
	// writeTimeout frees a call from a client that has stopped reading its events.
	writeTimeout = 30 * time.Second
)

// reply is the response to one HTTP request: plain JSON, unless something must be sent ahead of the result.
type reply struct {
	mu             sync.Mutex // guards the fields below
	writer         http.ResponseWriter
	streaming      bool
	keepAliveTimer *time.Timer
}

func newReply(w http.ResponseWriter) *reply {
	r := &reply{writer: w}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keepAliveTimer = time.AfterFunc(keepAlive, func() { _ = r.event(": keep-alive", nil) })
	return r
}

func (r *reply) send(m *wire.Message) error {
	return r.message(m.Encode())
}

func (r *reply) message(data []byte) error {
	return r.event("event: message\ndata: ", data)
}

// event sends a server-sent event. The first turns the response into a stream.
func (r *reply) event(start string, data []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.writer == nil {
		return errClientGone
	}
	if !r.streaming {
		header := r.writer.Header()
		header.Set("Content-Type", "text/event-stream")
		header.Set("Cache-Control", "no-cache, no-transform")
		header.Set("X-Accel-Buffering", "no")
		r.streaming = true
	}
	r.keepAliveTimer.Reset(keepAlive)
	control := http.NewResponseController(r.writer)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	if _, err := r.writer.Write(append(append([]byte(start), data...), "\n\n"...)); err != nil {
		return err
	}
	return control.Flush()
}

// finish sends the last message, if there is one, and lets go of the writer.
func (r *reply) finish(status int, data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case data == nil:
	case r.streaming:
		_, _ = r.writer.Write(append(append([]byte("event: message\ndata: "), data...), "\n\n"...))
	default:
		writeJSON(r.writer, status, data)
	}
	r.keepAliveTimer.Stop()
	r.writer = nil
}

// deadlineWriter gives the SDK's long-lived streams the writeTimeout that ours have.
type deadlineWriter struct{ http.ResponseWriter }

func (w deadlineWriter) Write(data []byte) (int, error) {
	control := http.NewResponseController(w.ResponseWriter)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	written, err := w.ResponseWriter.Write(data)
	if err == nil {
		err = control.Flush()
	}
	_ = control.SetWriteDeadline(time.Time{}) // an idle stream may stay
	return written, err
}

func (w deadlineWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func writeJSON(w http.ResponseWriter, status int, data []byte) {
	w.Header()["Content-Type"] = []string{"application/json"}
	w.Header()["Content-Length"] = []string{strconv.Itoa(len(data))}
	w.WriteHeader(status)
	_, _ = w.Write(data) // the client has gone
}

func writeError(w http.ResponseWriter, status int, id []byte, err error) {
	writeJSON(w, status, wire.Response(id, nil, err).Encode())
}

// modernStatus is the HTTP status that the modern protocol gives a response.
func modernStatus(response *wire.Message) int {
	if response.Error == nil {
		return http.StatusOK
	}
	code, _ := strconv.Atoi(string(rawjson.Get(response.Error, "code"))) // what is no number has no status of its own
	switch code {
	case jsonrpc.CodeMethodNotFound:
		return http.StatusNotFound
	case jsonrpc.CodeInvalidParams, jsonrpc.CodeInvalidRequest, mcp.CodeHeaderMismatch, mcp.CodeMissingRequiredClientCapabilities, mcp.CodeUnsupportedProtocolVersion:
		return http.StatusBadRequest
	default:
		return http.StatusOK
	}
}
