package upstream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/trace"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// conn is one life of a connection to a server: requests matched with their responses.
type conn struct {
	server *server
	link   link
	// lifetime ends with the connection; its cause says why.
	lifetime context.Context
	fail     context.CancelCauseFunc

	// The handshake sets these.
	modern       bool
	version      string
	capabilities []byte
	instructions string
	// logRank is the level that a legacy server was last told to log at.
	logRank atomic.Int32
	// answering counts the server's requests whose responses are not yet written.
	answering atomic.Int32

	mu     sync.Mutex // guards the fields below, and those of the calls that say so
	lastID int64
	calls  map[int64]*call
	// retired is why the connection takes no new calls, and ends with its last.
	retired error
	// abandoned holds, by id, the session of each call that ended before a legacy server had answered it.
	abandoned map[int64]string
	// questions withdraws each of the server's requests that is still being answered, by its id.
	questions map[string]context.CancelFunc
	// callEnded is closed when a call ends, if a question is waiting to learn whose it is.
	callEnded chan struct{}
	accounts  accounts
	watchdog  watchdog
}

// call is a request in flight.
type call struct {
	id      int64
	started time.Time
	// client is who caused the request, if that was an MCP client.
	client tool.Client
	// purpose is the tool called, or the method of another request that is relayed. It is "" for toolgate's own.
	purpose string
	// tool is set for tools/call.
	tool *entry
	// acknowledged is called when a modern server takes on a subscriptions/listen.
	acknowledged func()
	// isProbe is set for the request with which the watchdog checks the server.
	isProbe bool

	wake chan struct{}
	// These are guarded by conn.mu.
	queue    wire.Backlog
	response *wire.Message
	err      error
	// openQuestions dismisses each of the server's questions that the call's client is being asked.
	openQuestions map[*wire.Message]context.CancelFunc
	// garbled is set if the response came and could not be used, and abandoned if the caller did not wait for one.
	garbled, abandoned bool
	conn               *conn
}

// isRelayed reports whether the request was made for a caller, and not for toolgate's own needs.
func (call *call) isRelayed() bool { return call.purpose != "" }

func newConn(s *server) *conn {
	c := &conn{server: s, calls: map[int64]*call{}, abandoned: map[int64]string{}, questions: map[string]context.CancelFunc{}}
	c.lifetime, c.fail = context.WithCancelCause(s.lifetime)
	c.logRank.Store(-1)
	return c
}

// request sends a request and waits for its result, passing on what the server says meanwhile, in order.
// params adds its members to an empty object, and is given the call's id, which is also its progress token.
func (c *conn) request(ctx context.Context, call *call, method string, params func(empty rawjson.Object, id []byte) rawjson.Object) ([]byte, error) {
	if err := c.register(call); err != nil {
		return nil, err
	}
	defer c.unregister(call)
	id := strconv.AppendInt(nil, call.id, 10)
	send := func(ctx context.Context) error {
		buffer := wire.Borrow()
		defer buffer.Release()
		buffer.Bytes = params(buffer.Bytes, id).Bytes()
		return c.link.send(ctx, &wire.Message{ID: id, Method: method, Params: buffer.Bytes}, call)
	}
	if _, blocks := c.link.(*streamableLink); blocks {
		sending, stop := context.WithCancel(trace.WithParent(c.lifetime, trace.Parent(ctx)))
		go func() { defer stop(); c.finish(call, nil, send(sending)) }()
		defer func() {
			if !call.isAnswered() {
				stop()
			}
		}()
	} else if err := send(ctx); err != nil && ctx.Err() == nil {
		return nil, err
	}
	for {
		select {
		case <-call.wake:
		case <-c.lifetime.Done():
			c.finish(call, nil, context.Cause(c.lifetime))
		case <-ctx.Done():
			if !isHandshake(method) {
				c.giveUp(call)
				c.cancel(id)
				c.noteGivenUp(call, ctx.Err())
			}
			return nil, context.Cause(ctx)
		}
		c.mu.Lock()
		queue, response, err := call.queue.Take(), call.response, call.err
		c.mu.Unlock()
		for _, notification := range queue {
			call.client.Notify(ctx, notification.Method, notification.Params)
		}
		switch {
		case response != nil && response.Error != nil:
			return nil, wire.RawError(response.Error)
		case response != nil:
			return response.Result, nil
		case err != nil:
			return nil, err
		}
	}
}

// members gives a request the members of an object as its params.
func members(object []byte) func(rawjson.Object, []byte) rawjson.Object {
	return func(empty rawjson.Object, _ []byte) rawjson.Object { return empty.AddAll(object) }
}

func (c *conn) register(call *call) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := errors.Join(c.retired, context.Cause(c.lifetime)); err != nil {
		return undelivered{err}
	}
	c.lastID++
	call.id, call.conn, call.wake = c.lastID, c, make(chan struct{}, 1)
	call.started = time.Now()
	c.calls[call.id] = call
	return nil
}

func (c *conn) unregister(call *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.calls, call.id)
	c.abandonIfUnanswered(call)
	for _, dismiss := range call.openQuestions {
		dismiss()
	}
	c.announceCallEnd()
	if c.retired != nil && !c.hasCallers() {
		c.fail(c.retired)
	}
}

// retire lets the calls in flight finish, and then ends the connection.
func (c *conn) retire(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.retired == nil {
		c.retired = reason
	}
	if !c.hasCallers() {
		c.fail(c.retired)
	}
}

// hasCallers reports whether anyone waits for a relayed request. The caller holds c.mu.
func (c *conn) hasCallers() bool { return c.hasCallerUpTo(c.lastID) }

func (c *conn) hasCallerUpTo(id int64) bool {
	for _, call := range c.calls {
		if call.isRelayed() && call.id <= id {
			return true
		}
	}
	return false
}

func (c *conn) isUsable() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.retired == nil && c.lifetime.Err() == nil
}

// finish gives a call its response or its error. The first to come stands.
func (c *conn) finish(call *call, response *wire.Message, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	call.settle(response, err)
}

// settle is finish for a caller that holds conn.mu.
func (call *call) settle(response *wire.Message, err error) {
	if call.response == nil && call.err == nil {
		call.response, call.err = response, err
		call.signal()
	}
}

func (call *call) signal() {
	select {
	case call.wake <- struct{}{}:
	default:
	}
}

func (call *call) isAnswered() bool {
	call.conn.mu.Lock()
	defer call.conn.mu.Unlock()
	return call.response != nil
}

// cancel tells the server that nobody waits for a request any more.
func (c *conn) cancel(id []byte) {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		c.notify("notifications/cancelled", rawjson.Object{}.Add("requestId", id).Bytes())
	}()
	select {
	case <-sent:
	case <-time.After(exitGrace):
	}
}

func (c *conn) notify(method string, params []byte) {
	c.post(&wire.Message{Method: method, Params: params})
}

// post sends a message that has no response. If it is lost, so is the connection, which the next call finds.
func (c *conn) post(m *wire.Message) {
	ctx, cancel := context.WithTimeout(c.lifetime, stallLimit)
	defer cancel()
	_ = c.link.send(ctx, m, nil)
}

func (c *conn) find(id []byte) *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.calls[callID(id)]
}

func callID(id []byte) int64 {
	if len(id) > 2 && id[0] == '"' {
		id = id[1 : len(id)-1] // some servers turn numbers into strings
	}
	number, _ := strconv.ParseInt(string(id), 10, 64)
	return number
}

// takeResponse gives the call with this id its response, or the reason why that is unusable. It reports whether the call was waiting.
func (c *conn) takeResponse(id []byte, response *wire.Message, err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	number := callID(id)
	c.forgetAbandoned(number)
	call := c.calls[number]
	// A late error shows nothing: some servers send one for every cancellation.
	isLateResult := call == nil && response != nil && response.Error == nil
	if isLateResult || call != nil && call.isRelayed() {
		c.noteLife()
	}
	if call == nil {
		return false
	}
	call.garbled = err != nil
	call.settle(response, err)
	return true
}

// receive takes a message from the server, and reports whether it was one. origin is the call on whose stream it came, if known.
func (c *conn) receive(data []byte, origin *call) bool {
	m, problem := wire.Parse(data)
	if problem != nil {
		if wire.SeemsResponse(data) {
			c.takeResponse(m.ID, nil, fmt.Errorf("it sent a broken response: %s", problem.Message))
		}
		return false
	}
	c.server.maskMessage(&m)
	switch {
	case m.IsRequest():
		c.takeQuestion(m, origin)
	case m.Method != "":
		c.takeNotification(m, origin)
	case !c.takeResponse(m.ID, &m, nil) && origin != nil && m.Error != nil:
		c.finish(origin, &m, nil)
	}
	return true
}

func (c *conn) takeNotification(m wire.Message, origin *call) {
	switch m.Method {
	case "notifications/progress":
		c.mu.Lock()
		c.noteLife()
		c.mu.Unlock()
		c.enqueue(c.find(rawjson.Get(m.Params, "progressToken")), m)
	case "notifications/message", "notifications/elicitation/complete":
		if origin == nil {
			origin = c.soleCaller()
		}
		if !c.enqueue(origin, m) {
			c.server.hub.Notify(m.Method, m.Params)
		}
	case "notifications/cancelled":
		id := rawjson.Get(m.Params, "requestId")
		if listening := c.find(id); listening != nil && listening.acknowledged != nil {
			c.finish(listening, &wire.Message{}, nil) // this is how a modern server ends a subscription
		}
		c.withdraw(id)
	default:
		c.server.takeNotification(c, m)
	}
}

// enqueue leaves a notification for the call's own goroutine, so that a slow client holds up nobody else.
func (c *conn) enqueue(call *call, m wire.Message) bool {
	if call == nil || call.client == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	call.queue.Add(m)
	call.signal()
	return true
}
