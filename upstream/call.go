package upstream

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/trace"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// call is a request in flight.
type call struct {
	// client is who caused the request, if that was an MCP client.
	client tool.Client
	// purpose is the tool called, or the method of another request that is relayed. It is "" for toolgate's own.
	purpose string
	// tool is set for tools/call.
	tool *entry
	// taskID is set for a request about a task.
	taskID string
	// acknowledged is set for subscriptions/listen, and is called when the server has accepted it.
	acknowledged func()
	// isProbe is set for the request with which the watchdog checks the server.
	isProbe bool

	// register sets these.
	conn    *conn
	id      int64
	started time.Time
	// wake tells the waiting goroutine that there is a notification, a response or an error.
	wake chan struct{}

	// conn.mu guards these.
	queue    wire.Backlog
	response *wire.Message
	err      error
	// openQuestions holds the function that takes back each question that the client is being asked.
	openQuestions map[*wire.Message]context.CancelFunc
	// malformed is set if the response came and could not be used.
	malformed bool
	// abandoned is set if the caller did not wait for the response.
	abandoned bool
}

// isRelayed reports whether the request was made for a caller, and not for toolgate's own needs.
func (call *call) isRelayed() bool { return call.purpose != "" }

// paramsWriter adds a request's params to an empty object. It is given the request's id, which is also its progress token.
type paramsWriter func(empty rawjson.Object, id []byte) rawjson.Object

// fixedParams writes the members of an object.
func fixedParams(object []byte) paramsWriter {
	return func(empty rawjson.Object, _ []byte) rawjson.Object { return empty.AddAll(object) }
}

// roundTrip sends a request and waits for its result, passing on what the server says meanwhile, in order.
func (c *conn) roundTrip(ctx context.Context, call *call, method string, params paramsWriter) ([]byte, error) {
	if err := c.register(call); err != nil {
		return nil, err
	}
	defer c.unregister(call)
	id := strconv.AppendInt(nil, call.id, 10)
	send := func(ctx context.Context) error {
		buffer := wire.Borrow()
		defer buffer.Release()
		buffer.Bytes = params(buffer.Bytes, id).Bytes()
		return c.transport.send(ctx, &wire.Message{ID: id, Method: method, Params: buffer.Bytes}, call)
	}
	if _, isStreamable := c.transport.(*streamableTransport); isStreamable {
		// Its send lasts until the response. Once that has come, it is left to finish, so that its HTTP connection can be used again.
		sending, stop := context.WithCancel(trace.WithParent(c.lifetime, trace.Parent(ctx)))
		go func() {
			defer stop()
			c.finish(call, nil, send(sending))
		}()
		defer func() {
			if !call.isAnswered() {
				stop()
			}
		}()
	} else if err := send(ctx); err != nil && ctx.Err() == nil {
		return nil, err
	}
	return c.awaitResponse(ctx, call, method)
}

func (c *conn) awaitResponse(ctx context.Context, call *call, method string) ([]byte, error) {
	for {
		select {
		case <-call.wake:
		case <-c.lifetime.Done():
			c.finish(call, nil, context.Cause(c.lifetime))
		case <-ctx.Done():
			if !isHandshake(method) {
				c.abandon(call)
				c.sendCancellation(call)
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

func (c *conn) register(call *call) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	retired := c.retired
	if call.taskID != "" {
		retired = nil       // it belongs to a call that is in flight
		c.announceCallEnd() // a question may be waiting to learn whose the task is
	}
	if err := errors.Join(retired, context.Cause(c.lifetime)); err != nil {
		return undelivered{err}
	}
	c.lastID++
	call.conn = c
	call.id = c.lastID
	call.wake = make(chan struct{}, 1)
	call.started = time.Now()
	c.calls[call.id] = call
	return nil
}

func (c *conn) unregister(call *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.calls, call.id)
	c.abandonIfUnanswered(call)
	for _, takeBack := range call.openQuestions {
		takeBack()
	}
	c.announceCallEnd()
	if c.retired != nil && !c.hasCallers() {
		c.fail(c.retired)
	}
}

// finish gives a call its response or its error. The first to come stands.
func (c *conn) finish(call *call, response *wire.Message, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	call.finishLocked(response, err)
}

// finishLocked is finish for a caller that holds conn.mu.
func (call *call) finishLocked(response *wire.Message, err error) {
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

// sendCancellation tells the server that nobody waits for a request any more. It waits only briefly for a server that does not read.
func (c *conn) sendCancellation(call *call) {
	id := strconv.AppendInt(nil, call.id, 10)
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
