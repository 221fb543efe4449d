package server

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/gateway/conversation"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/trace"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// ServeMCP serves streamable HTTP, in both generations, to an account that the caller has authenticated.
func (s *Server) ServeMCP(w http.ResponseWriter, req *http.Request, account *tool.Account) {
	t := s.tenant(account)
	version, id := req.Header.Get(wire.HeaderVersion), req.Header.Get(wire.HeaderSession)
	var session *session
	if version < wire.Modern && id != "" {
		if session = t.session(id); session == nil || session.stream != nil {
			writeError(w, http.StatusNotFound, nil, wire.Errorf(jsonrpc.CodeInvalidRequest, "the session is not known; send initialize again"))
			return
		}
	}
	if req.Method != http.MethodPost {
		s.serveOther(w, req, t, session)
		return
	}
	body, ok := t.readBody(w, req)
	if !ok {
		return
	}
	defer t.load.remove(len(body))
	r := &request{tenant: t, account: account, session: session, header: req.Header}
	if batch := splitBatch(body); batch != nil && session != nil && version < "2025-06-18" {
		s.serveBatch(w, req, r, batch)
		return
	}
	var problem *wire.Error
	switch r.Message, problem = parse(body); {
	case problem != nil:
		writeError(w, http.StatusBadRequest, r.ID, problem)
	case version != "" && version < wire.Modern && !isLegacyVersion(version):
		writeError(w, http.StatusBadRequest, r.ID, wire.Errorf(jsonrpc.CodeInvalidRequest, "protocol version %.40q is not supported", version))
	case carriesPayload(&r.Message) && r.IsRequest():
		out := newReply(w)
		r.out = out
		response := s.servePOST(req, r)
		status := http.StatusOK
		if session == nil {
			status = modernStatus(response)
		}
		buffer := wire.Borrow()
		defer buffer.Release()
		out.finish(status, buffer.Encode(response))
	case carriesPayload(&r.Message), session != nil && session.observe(&r.Message):
		w.WriteHeader(http.StatusAccepted)
	default:
		s.passToSDK(w, req, r, body)
	}
}

// servePOST runs a request. A modern one is cancelled by hanging up; a legacy one only by saying so.
func (s *Server) servePOST(req *http.Request, r *request) *wire.Message {
	parent := req.Context()
	if r.session != nil {
		parent = s.lifetime
	}
	if s.Gateway.Traces() {
		parent = trace.WithParent(parent, req.Header.Get("Traceparent"))
	}
	ctx, done, err := s.admit(parent, r.session, r.ID)
	if err != nil {
		return wire.Response(r.ID, nil, err)
	}
	defer s.calls.leave()
	defer done()
	return s.respond(ctx, r)
}

// serveBatch takes what the oldest clients batch: calls, and notifications or responses for toolgate.
func (s *Server) serveBatch(w http.ResponseWriter, req *http.Request, template *request, batch [][]byte) {
	out := newReply(w)
	var responses [][]byte
	for _, data := range batch {
		r := *template
		var problem *wire.Error
		switch r.Message, problem = parse(data); {
		case problem != nil:
			responses = append(responses, wire.Response(r.ID, nil, problem).Encode())
		case !r.IsRequest():
			r.session.observe(&r.Message)
		case carriesPayload(&r.Message):
			r.out = out
			responses = append(responses, s.servePOST(req, &r).Encode())
		case r.Method == "ping":
			responses = append(responses, wire.Response(r.ID, []byte("{}"), nil).Encode())
		default:
			responses = append(responses, wire.Response(r.ID, nil, wire.Errorf(jsonrpc.CodeInvalidRequest, "send %.80q outside a batch", r.Method)).Encode())
		}
	}
	if responses == nil {
		out.finish(0, nil)
		w.WriteHeader(http.StatusAccepted)
		return
	}
	out.finish(http.StatusOK, rawjson.Array(responses))
}

// serveOther handles GET and DELETE. An open GET stream keeps its session from expiring.
func (s *Server) serveOther(w http.ResponseWriter, req *http.Request, t *tenant, session *session) {
	if session != nil && req.Method == http.MethodGet {
		if _, done, err := session.track(req.Context(), []byte(rand.Text())); err == nil {
			defer done()
		}
		w = impatientWriter{w}
	}
	t.handler(req).ServeHTTP(w, req)
}

func (s *Server) passToSDK(w http.ResponseWriter, req *http.Request, r *request, body []byte) {
	req.Body = io.NopCloser(bytes.NewReader(body))
	if r.Method == "initialize" && r.session == nil {
		w = &sessionWatcher{ResponseWriter: w, opened: func(id string) { s.adoptSession(id, r) }}
	}
	if r.Method == "subscriptions/listen" {
		w = impatientWriter{w}
	}
	r.tenant.handler(req).ServeHTTP(w, req)
}

// handler picks the SDK's handler for the request's generation: a stateful one cannot serve the modern, nor a stateless one ask the legacy.
func (t *tenant) handler(req *http.Request) http.Handler {
	t.handlersOnce.Do(func() {
		server := func(*http.Request) *mcp.Server { return t.sdk }
		options := mcp.StreamableHTTPOptions{DisableLocalhostProtection: true, MaxRequestBodyBytes: MaxMessageBytes} // Host is checked before
		stateless := options
		stateless.Stateless, stateless.PropagateRequestCancellation = true, true
		t.stateful, t.stateless = mcp.NewStreamableHTTPHandler(server, &options), mcp.NewStreamableHTTPHandler(server, &stateless)
	})
	if req.Header.Get(wire.HeaderVersion) >= wire.Modern {
		return t.stateless
	}
	return t.stateful
}

func (t *tenant) session(id string) *session {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sessions[id]
}

// adoptSession pairs a session that the SDK has just made with one of ours, and ends both when it is idle.
func (s *Server) adoptSession(id string, r *request) {
	adopted := newSession(id, r.tenant, r.account)
	adopted.observe(&r.Message)
	for candidate := range r.tenant.sdk.Sessions() {
		if candidate.ID() == id {
			adopted.sdk = candidate
		}
	}
	if adopted.sdk == nil {
		return
	}
	s.open(adopted)
	var expire func()
	expire = func() {
		if left := conversation.IdleLimit - time.Since(adopted.idleSince()); left > 0 {
			adopted.setExpiry(time.AfterFunc(left, expire))
		} else {
			adopted.sdk.Close()
		}
	}
	expire()
	go func() {
		_ = adopted.sdk.Wait() // how it ended does not matter
		adopted.setExpiry(nil)
		close(adopted.gone)
		s.forget(adopted)
	}()
}

// sessionWatcher learns a new session's id before the client can.
type sessionWatcher struct {
	http.ResponseWriter
	opened func(id string)
	once   sync.Once
}

func (w *sessionWatcher) Write(data []byte) (int, error) {
	w.once.Do(func() {
		if id := w.Header().Get(wire.HeaderSession); id != "" {
			w.opened(id)
		}
	})
	return w.ResponseWriter.Write(data)
}

func (w *sessionWatcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }
