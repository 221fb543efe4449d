package upstream

import (
	"context"
	"errors"
	"time"

	"github.com/toolgate/toolgate/tool"
)

// A legacy server may work on a call, and ask questions for it, for any length of time after
// its caller has given up. Only its response, or the end of the connection, shows that it has stopped.

const (
	// maxAbandoned is how many such calls a connection bears before it is replaced.
	maxAbandoned = 1024
	// lateResponseGrace spares the restart of a server that answers a call when told of its cancellation.
	lateResponseGrace = time.Second
)

var errAbandoned = errors.New("it may still be working on a cancelled call, so it is started anew")

// giveUp marks a call before the server hears of its cancellation. The response to that must not clear it of a question already asked.
func (c *conn) giveUp(call *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	call.abandoned = true
	c.abandonIfUnanswered(call)
}

// abandonIfUnanswered notes a call that ends with no response. The caller holds c.mu.
func (c *conn) abandonIfUnanswered(call *call) {
	if call.response != nil || call.garbled || call.purpose == "" || c.modern {
		return
	}
	call.abandoned = true
	if c.abandoned[call.id] = sessionOf(call.client); len(c.abandoned) >= maxAbandoned && c.retired == nil {
		c.retired = errAbandoned
	}
}

// forgetAbandoned takes a late response as the end of its call. The caller holds c.mu.
func (c *conn) forgetAbandoned(id int64) {
	if _, found := c.abandoned[id]; found {
		delete(c.abandoned, id)
		c.announceCallEnd()
	}
}

// abandonedByOthers reports whether a call from outside this session is abandoned. The caller holds c.mu.
func (c *conn) abandonedByOthers(session string) bool {
	for _, other := range c.abandoned {
		if other != session || other == "" {
			return true
		}
	}
	return false
}

// retireIfAbandoned makes way for a new connection if another caller's abandoned call would get this client's questions refused.
func (c *conn) retireIfAbandoned(ctx context.Context, client tool.Client) {
	for deadline := time.After(lateResponseGrace); ; {
		c.mu.Lock()
		inTheWay, changed := c.abandonedByOthers(sessionOf(client)), c.nextCallEnd()
		c.mu.Unlock()
		if !inTheWay {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		case <-deadline:
			c.retire(errAbandoned)
			return
		}
	}
}

// sessionOf names a caller. One named "" is the same as no other.
func sessionOf(client tool.Client) string {
	if client == nil {
		return ""
	}
	return client.Session()
}
