package server

import (
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// ServeSSE serves the HTTP+SSE transport of 2024-11-05. Unlike the SDK's handler, it binds a session to its account.
func (s *Server) ServeSSE(w http.ResponseWriter, req *http.Request, account *tool.Account) {
	switch req.Method {
	case http.MethodGet:
		s.serveEvents(w, req, account)
	case http.MethodPost:
		s.takeMessage(w, req, account)
	default:
		w.Header().Set("Allow", "GET, POST")
		http.Error(w, "use GET or POST", http.StatusMethodNotAllowed)
	}
}

func (s *Server) serveEvents(w http.ResponseWriter, req *http.Request, account *tool.Account) {
	out := newReply(w)
	defer out.finish(0, nil)
	st, err := s.openStream(account, true, out.message)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer s.forget(st.session)
	defer close(st.session.gone)
	defer st.Close()
	if err := out.event("event: endpoint\ndata: ", []byte("?sessionid="+st.session.id)); err != nil {
		return
	}
	select {
	case <-req.Context().Done():
	case <-st.closed:
	}
}

func (s *Server) takeMessage(w http.ResponseWriter, req *http.Request, account *tool.Account) {
	var st *stream
	state := s.stateOf(account)
	if session := state.session(req.URL.Query().Get("sessionid")); session != nil {
		st, _ = session.stream.(*stream)
	}
	if st == nil {
		writeError(w, http.StatusNotFound, nil, wire.Errorf(jsonrpc.CodeInvalidRequest, "the session is not known; GET this URL to open one"))
		return
	}
	body, ok := state.readBody(w, req)
	if !ok {
		return
	}
	state.load.remove(len(body)) // the stream counts it for as long as it runs
	st.receive(body)
	w.WriteHeader(http.StatusAccepted)
}
