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
	state := s.stateOf(account)
	version, id := req.Header.Get(wire.HeaderVersion), req.Header.Get(wire.HeaderSession)
	var session *session
	if version < wire.Modern && id != "" {
		session = state.session(id)
		if session == nil || session.stream != nil {
			writeError(w, http.StatusNotFound, nil, wire.Errorf(jsonrpc.CodeInvalidRequest, "the session is not known; send initialize again"))
			return
		}
	}
	if req.Method != http.MethodPost {
		s.serveGETOrDELETE(w, req, state, session)
		return
	}
	body, ok := state.readBody(w, req)
	if !ok {
		return
	}
	defer state.load.remove(len(body))
	r := &request{state: state, account: account, session: session, header: req.Header}
	allowsBatches := session != nil && version < "2025-06-18"
	if batch := splitBatch(body); batch != nil && allowsBatches {
		s.serveBatch(w, req, r, batch)
		return
	}
	var problem *wire.Error
	r.Message, problem = parse(body)
	isUnknownVersion := version != "" && version < wire.Modern && !isLegacyVersion(version)
	switch {
	case problem != nil:
		writeError(w, http.StatusBadRequest, r.ID, problem)
	case isUnknownVersion:
		writeError(w, http.StatusBadRequest, r.ID, wire.Errorf(jsonrpc.CodeInvalidRequest, "protocol version %.40q is not supported", version))
	case carriesPayload(&r.Message) && r.IsRequest():
		s.serveRequest(w, req, r)
	case carriesPayload(&r.Message):
		w.WriteHeader(http.StatusAccepted) // with no id there is nobody to answer, so it does not run
	default:
		s.passToSDK(w, req, r, body)
	}
}

// serveRequest answers a POST that holds one request with a payload.
func (s *Server) serveRequest(w http.ResponseWriter, req *http.Request, r *request) {
	out := newReply(w)
	r.out = out
	response := s.runPOST(req, r)
	status := http.StatusOK
	if r.session == nil {
		status = modernStatus(response)
	}
	buffer := wire.Borrow()
	defer buffer.Release()
	out.finish(status, buffer.Encode(response))
}

// runPOST runs a request. A modern one is cancelled by hanging up; a legacy one only by saying so.
func (s *Server) runPOST(req *http.Request, r *request) *wire.Message {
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
		r.Message, problem = parse(data)
		switch {
		case problem != nil:
			responses = append(responses, wire.Response(r.ID, nil, problem).Encode())
		case !r.IsRequest():
			r.session.observe(&r.Message)
		case carriesPayload(&r.Message):
			r.out = out
			responses = append(responses, s.runPOST(req, &r).Encode())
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

// serveGETOrDELETE handles GET and DELETE. An open GET stream keeps its session from expiring.
func (s *Server) serveGETOrDELETE(w http.ResponseWriter, req *http.Request, state *accountState, session *session) {
	if session != nil && req.Method == http.MethodGet {
		if _, done, err := session.track(req.Context(), []byte(rand.Text())); err == nil {
			defer done()
		}
		w = deadlineWriter{w}
	}
	state.handler(req).ServeHTTP(w, req)
}

// passToSDK has the SDK answer a message that carries no payload, unless that is for the session alone.
func (s *Server) passToSDK(w http.ResponseWriter, req *http.Request, r *request, body []byte) {
	if r.session != nil {
		if consumed := r.session.observe(&r.Message); consumed {
			w.WriteHeader(http.StatusAccepted)
			return
		}
	}
	req.Body = io.NopCloser(bytes.NewReader(body))
	if r.Method == "initialize" && r.session == nil {
		w = &sessionWatcher{ResponseWriter: w, opened: func(id string) { s.adoptSession(id, r) }}
	}
	if r.Method == "subscriptions/listen" {
		w = deadlineWriter{w}
	}
	r.state.handler(req).ServeHTTP(w, req)
}

// handler picks the SDK's handler for the request's generation. The stateful one refuses
// modern requests, and the stateless one has no session in which to ask a legacy client.
func (state *accountState) handler(req *http.Request) http.Handler {
	state.handlersOnce.Do(func() {
		server := func(*http.Request) *mcp.Server { return state.sdk }
		options := mcp.StreamableHTTPOptions{DisableLocalhostProtection: true, MaxRequestBodyBytes: MaxMessageBytes} // auth.Gate has checked Host
		stateless := options
		stateless.Stateless, stateless.PropagateRequestCancellation = true, true
		state.stateful = mcp.NewStreamableHTTPHandler(server, &options)
		state.stateless = mcp.NewStreamableHTTPHandler(server, &stateless)
	})
	if req.Header.Get(wire.HeaderVersion) >= wire.Modern {
		return state.stateless
	}
	return state.stateful
}

// adoptSession pairs a session that the SDK has just made with one of ours, and ends both when it is idle.
func (s *Server) adoptSession(id string, r *request) {
	adopted := newSession(id, r.state, r.account)
	adopted.observe(&r.Message)
	for candidate := range r.state.sdk.Sessions() {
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
