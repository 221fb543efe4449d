package server

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/internal/wire"
)

// MaxMessageBytes is the size limit of a message from a client.
const MaxMessageBytes = 16 << 20

const (
	// maxControlBytes is the limit of a message for the SDK, which decodes all of it, and keeps a handshake for as long as its session.
	maxControlBytes = 256 << 10
	// maxRunning bounds one session's requests in flight, and so a batch.
	maxRunning = 1024
	// maxSessions bounds one account's HTTP sessions. Beyond it the longest idle ends.
	maxSessions = 1024
	// maxLoad bounds the total size of one account's requests in flight. Only those above largeRequest count.
	maxLoad      = 128 << 20
	largeRequest = 64 << 10
)

func errTooLarge() error {
	return wire.Errorf(jsonrpc.CodeInvalidRequest, "%v", wire.TooLong(MaxMessageBytes))
}

// checkControlSize refuses an overlarge message of a kind that carries no payload.
func checkControlSize(m *wire.Message) *wire.Error {
	if len(m.Params) <= maxControlBytes || carriesPayload(m) {
		return nil
	}
	return wire.Errorf(jsonrpc.CodeInvalidParams, "the params of %.80q are larger than the limit of %d KiB", m.Method, maxControlBytes>>10)
}

// load is the total size of the large requests in flight.
type load struct{ bytes atomic.Int64 }

// add counts a request of this size. Unless it fails, remove must follow.
func (l *load) add(size int) error {
	if size <= largeRequest {
		return nil
	}
	total := l.bytes.Add(int64(size))
	if total > maxLoad {
		l.remove(size)
		return wire.Errorf(jsonrpc.CodeInvalidRequest, "the requests in flight are larger than the limit of %d MiB in all; wait for some to finish", maxLoad>>20)
	}
	return nil
}

func (l *load) remove(size int) {
	if size > largeRequest {
		l.bytes.Add(-int64(size))
	}
}

// readBody reads a request's body and adds it to the load, or answers the request with the reason why not.
func (state *accountState) readBody(w http.ResponseWriter, req *http.Request) (body []byte, ok bool) {
	refuse := func(status int, err error) ([]byte, bool) {
		writeError(w, status, nil, err)
		return nil, false
	}
	// A web page can post other types with no preflight.
	mediaType, _, _ := strings.Cut(req.Header.Get("Content-Type"), ";")
	if !strings.EqualFold(strings.TrimSpace(mediaType), "application/json") {
		return refuse(http.StatusUnsupportedMediaType, wire.Errorf(jsonrpc.CodeInvalidRequest, "Content-Type must be application/json"))
	}
	if req.ContentLength > MaxMessageBytes {
		return refuse(http.StatusRequestEntityTooLarge, errTooLarge())
	}
	var err error
	if req.ContentLength < 0 {
		body, err = state.load.readUnsized(http.MaxBytesReader(w, req.Body, MaxMessageBytes))
	} else {
		body, err = state.load.readSized(req.Body, int(req.ContentLength))
	}
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	_, overloaded := errors.AsType[*wire.Error](err)
	switch {
	case tooLarge:
		return refuse(http.StatusRequestEntityTooLarge, errTooLarge())
	case overloaded:
		return refuse(http.StatusTooManyRequests, err)
	case err != nil:
		return refuse(http.StatusBadRequest, wire.Errorf(jsonrpc.CodeParseError, "the body could not be read: %v", err))
	}
	return body, true
}

func (l *load) readSized(r io.Reader, size int) ([]byte, error) {
	if err := l.add(size); err != nil {
		return nil, err
	}
	body := make([]byte, size)
	_, err := io.ReadFull(r, body)
	if err != nil {
		l.remove(size)
	}
	return body, err
}

// readUnsized reads a body of unknown length. Once it turns out large, it counts as MaxMessageBytes until all is read.
func (l *load) readUnsized(r io.Reader) ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(r, largeRequest+1))
	if err != nil || len(start) <= largeRequest {
		return start, err
	}
	if err := l.add(MaxMessageBytes); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.MultiReader(bytes.NewReader(start), r))
	if err != nil {
		body = nil
	}
	l.bytes.Add(int64(len(body) - MaxMessageBytes))
	return body, err
}
