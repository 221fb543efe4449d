package upstream

import (
	"fmt"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

// receive takes a line or event from the server, and reports whether it was a JSON-RPC message.
// origin is the call on whose HTTP stream it came, if any.
func (c *conn) receive(data []byte, origin *call) bool {
	m, problem := wire.Parse(data)
	if problem != nil {
		if wire.SeemsResponse(data) {
			c.takeResponse(m.ID, nil, fmt.Errorf("it sent a broken response: %s", problem.Message))
		}
		if m.IsRequest() && problem.Code == jsonrpc.CodeInvalidParams {
			c.post(wire.Response(m.ID, nil, problem)) // the server, and its caller, would wait for ever
		}
		return false
	}
	c.server.maskMessage(&m)
	switch {
	case m.IsRequest():
		c.takeQuestion(m, origin)
	case m.Method != "":
		c.takeNotification(m, origin)
	default:
		matched := c.takeResponse(m.ID, &m, nil)
		if !matched && origin != nil && m.Error != nil {
			c.finish(origin, &m, nil) // an error may have no id, but its stream shows whose it is
		}
	}
	return true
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
	answersCaller := call != nil && call.isRelayed()
	if isLateResult || answersCaller {
		c.noteLife()
	}
	if call == nil {
		return false
	}
	call.malformed = err != nil
	call.finishLocked(response, err)
	return true
}

func (c *conn) takeNotification(m wire.Message, origin *call) {
	switch m.Method {
	case "notifications/progress":
		c.mu.Lock()
		c.noteLife()
		c.mu.Unlock()
		c.enqueue(c.findCall(rawjson.Get(m.Params, "progressToken")), m)
	case "notifications/message", "notifications/elicitation/complete":
		if origin == nil {
			origin = c.soleCaller()
		}
		if !c.enqueue(origin, m) {
			c.server.hub.Notify(m.Method, m.Params)
		}
	case wire.TaskStatus:
		waiting, _ := c.findTask(rawjson.Text(m.Params, "taskId"))
		c.enqueue(waiting, m)
	case "notifications/cancelled":
		id := rawjson.Get(m.Params, "requestId")
		if listening := c.findCall(id); listening != nil && listening.acknowledged != nil {
			c.finish(listening, &wire.Message{}, nil) // this is how a modern server ends a subscription
		}
		c.withdraw(id)
	case "notifications/subscriptions/acknowledged":
		c.acknowledge(m.Params)
	case "notifications/resources/updated":
		c.server.announceUpdate(m)
	default:
		c.server.takeListChange(m.Method)
	}
}

// enqueue leaves a notification for the call's own goroutine, so that a slow client holds up nobody else.
// It reports whether there is such a call with a client.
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

func (c *conn) findCall(id []byte) *call {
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
