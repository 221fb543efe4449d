package server

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// stream is a connection on which all of a client's messages travel: stdio, or legacy SSE.
// To the SDK it is an [mcp.Connection] that carries only what the SDK handles.
type stream struct {
	server  *Server
	session *session
	// write sends one encoded message, to which it may append.
	write func([]byte) error
	// isSSE is set for the HTTP+SSE transport, which the modern protocol has dropped.
	isSSE bool

	forSDK    chan jsonrpc.Message
	closed    chan struct{}
	closeOnce sync.Once

	mu sync.Mutex // guards awaited and serializes write
	// awaited holds, by id, a channel for each response that is not written at once: that
	// of a request which must be answered before the next is read, or which is part of a batch.
	awaited map[string]chan []byte
}

func (s *Server) openStream(account *tool.Account, isSSE bool, write func([]byte) error) (*stream, error) {
	session := newSession(rand.Text(), s.stateOf(account), account)
	st := &stream{
		server: s, session: session, write: write, isSSE: isSSE,
		forSDK: make(chan jsonrpc.Message), closed: make(chan struct{}), awaited: map[string]chan []byte{},
	}
	session.stream = st
	var err error
	session.sdk, err = session.state.sdk.Connect(s.lifetime, st, nil)
	if err != nil {
		return nil, err
	}
	s.open(session)
	return st, nil
}

// ServeStdio serves one client until its input ends or ctx does. Calls still running then are left to Shutdown.
func (s *Server) ServeStdio(ctx context.Context, account *tool.Account, in io.Reader, out io.Writer) error {
	st, err := s.openStream(account, false, func(line []byte) error {
		_, err := out.Write(append(line, '\n'))
		return err
	})
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- st.readLines(wire.NewReader(in, 64<<10, MaxMessageBytes)) }()
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	close(st.session.gone)
	return err
}

func (st *stream) readLines(lines *wire.Reader) error {
	for {
		line, err := lines.Line()
		switch {
		case errors.Is(err, wire.ErrTooLong):
			_ = st.send(wire.Response(wire.SalvageID(line), nil, errTooLarge()))
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(bytes.TrimSpace(line)) > 0:
			st.receive(line)
		}
	}
}

// receive takes one message from the client, or a batch of them.
func (st *stream) receive(data []byte) {
	if batch := splitBatch(data); batch != nil {
		st.receiveBatch(batch)
		return
	}
	m, problem := parse(data)
	switch {
	case problem != nil && problem.Code == jsonrpc.CodeInvalidParams && m.ID == nil: // a notification gets no response
	case problem != nil:
		_ = st.send(wire.Response(m.ID, nil, problem))
	case carriesPayload(&m):
		st.start(m)
	default:
		if consumed := st.session.observe(&m); !consumed {
			st.handToSDK(&m)
		}
	}
}

// parse checks one message from a client.
func parse(data []byte) (wire.Message, *wire.Error) {
	m, problem := wire.Parse(data)
	switch {
	case problem == nil:
		problem = checkControlSize(&m)
	case problem.Code == jsonrpc.CodeInvalidRequest && bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")):
		problem = wire.Errorf(jsonrpc.CodeInvalidRequest, "a batch must hold 1 to %d messages, in a session of revision 2025-03-26", maxRunning)
	}
	return m, problem
}

// start serves a request in the background. It is tracked before the next message, which may cancel it, is read.
func (st *stream) start(m wire.Message) {
	if !m.IsRequest() {
		return
	}
	load := &st.session.state.load
	size := len(m.Params)
	if err := load.add(size); err != nil {
		_ = st.send(wire.Response(m.ID, nil, err))
		return
	}
	ctx, done, err := st.server.admit(st.server.lifetime, st.session, m.ID)
	if err != nil {
		load.remove(size)
		_ = st.send(wire.Response(m.ID, nil, err))
		return
	}
	r := &request{Message: m, state: st.session.state, account: st.session.account.Load(), session: st.session, out: st}
	go func() {
		defer st.server.calls.leave()
		response := st.server.respond(ctx, r)
		cancelledByClient := ctx.Err() != nil && st.server.lifetime.Err() == nil
		done()
		load.remove(size)
		// A client that cancels wants no response, but a batch is owed one for each request.
		if !cancelledByClient || st.isAwaited(m.ID) {
			_ = st.send(response)
		}
	}()
}

// admit counts a request as running, to be followed by done and calls.leave.
func (s *Server) admit(parent context.Context, session *session, id []byte) (ctx context.Context, done func(), err error) {
	if !s.calls.enter() {
		return nil, nil, wire.Errorf(jsonrpc.CodeInternalError, "toolgate is shutting down")
	}
	if session == nil {
		return parent, func() {}, nil
	}
	ctx, done, err = session.track(parent, id)
	if err != nil {
		s.calls.leave()
	}
	return ctx, done, err
}

// handToSDK waits for the response to any request but a long-lived one, so that what follows sees its effect.
func (st *stream) handToSDK(m *wire.Message) {
	decoded, err := jsonrpc.DecodeMessage(m.Encode())
	if err != nil {
		_ = st.send(wire.Response(m.ID, nil, wire.Errorf(jsonrpc.CodeInvalidRequest, "invalid message: %v", err)))
		return
	}
	var response chan []byte
	request, _ := decoded.(*jsonrpc.Request)
	mayTakeLong := m.Method == "subscriptions/listen" || m.Method == "resources/subscribe"
	if request != nil && m.IsRequest() && !mayTakeLong {
		id := tool.JSON(request.ID.Raw()) // as the SDK will spell it
		if !st.isAwaited(id) {
			response = st.await(id)
		}
	}
	select {
	case st.forSDK <- decoded:
	case <-st.closed:
	}
	if response != nil {
		st.writeAwaited([]chan []byte{response}, func(responses [][]byte) []byte { return responses[0] })
	}
	if m.Method == "notifications/initialized" && !st.isSSE {
		st.beginConversation()
	}
}

// beginConversation starts a stdio client's conversation ahead of its first call, if the workspace is known.
func (st *stream) beginConversation() {
	account := st.session.account.Load()
	if account.Workspace == "" {
		return
	}
	// The hold is never released: the conversation lasts as long as the process.
	conversation, _ := st.server.conversations.Hold(account, st.session.conversationKey(), st.session.clientInfo().name)
	go st.server.Gateway.Begin(conversation, "startup")
}

// splitBatch returns the messages of a JSON-RPC batch, which the oldest revisions allow, or nil.
func splitBatch(data []byte) [][]byte {
	data = bytes.TrimSpace(data)
	if !bytes.HasPrefix(data, []byte("[")) || rawjson.Check(data) != nil {
		return nil
	}
	var batch [][]byte
	for item := range rawjson.Elements(data) {
		batch = append(batch, item)
		if len(batch) > maxRunning || !rawjson.IsObject(item) {
			return nil
		}
	}
	return batch
}

func (st *stream) receiveBatch(batch [][]byte) {
	var responses []chan []byte
	for _, data := range batch {
		m, problem := wire.Parse(data)
		if problem == nil && m.IsRequest() && !st.isAwaited(m.ID) {
			responses = append(responses, st.await(m.ID))
		}
		st.receive(data)
	}
	if responses != nil && st.server.calls.enter() {
		go func() {
			defer st.server.calls.leave()
			st.writeAwaited(responses, rawjson.Array[[]byte])
		}()
	}
}

func (st *stream) await(id []byte) chan []byte {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.awaited[string(id)] = make(chan []byte, 1)
	return st.awaited[string(id)]
}

func (st *stream) isAwaited(id []byte) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.awaited[string(id)] != nil
}

// writeAwaited writes awaited responses, joined into one message, once all have come.
func (st *stream) writeAwaited(awaited []chan []byte, join func([][]byte) []byte) {
	responses := make([][]byte, len(awaited))
	for i, response := range awaited {
		select {
		case responses[i] = <-response:
		case <-st.closed:
			return
		}
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	_ = st.write(join(responses))
}

func (st *stream) send(m *wire.Message) error {
	buffer := wire.Borrow()
	defer buffer.Release()
	line := buffer.Encode(m)
	st.mu.Lock()
	defer st.mu.Unlock()
	if waiter := st.awaited[string(m.ID)]; waiter != nil && m.Method == "" {
		delete(st.awaited, string(m.ID))
		waiter <- bytes.Clone(line)
		return nil
	}
	return st.write(line)
}

// Connect implements [mcp.Transport].
func (st *stream) Connect(context.Context) (mcp.Connection, error) { return st, nil }

// SupportsProtocolVersion implements [mcp.ProtocolVersionSupporter].
func (st *stream) SupportsProtocolVersion(version string) bool {
	return !st.isSSE || version < wire.Modern
}

func (st *stream) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case m := <-st.forSDK:
		return m, nil
	case <-st.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (st *stream) Write(_ context.Context, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	m, problem := wire.Parse(data)
	if problem != nil {
		return problem
	}
	return st.send(&m)
}

func (st *stream) Close() error {
	st.closeOnce.Do(func() { close(st.closed) })
	return nil
}

func (st *stream) SessionID() string { return "" }
