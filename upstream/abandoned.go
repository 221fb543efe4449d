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
	// maxAbandoned is how many such calls a connection may have before it is replaced.
	maxAbandoned = 1024
	// lateResponseGrace is how long a server has to answer a cancelled call, which spares it a restart.
	lateResponseGrace = time.Second
)

var errAbandoned = errors.New("it may still be working on a cancelled call, so it is started anew")

// abandon marks a call whose caller has given up. It comes before the server is told: if that then
// responds at once, the call must still count as a possible cause of a question that is already waiting.
func (c *conn) abandon(call *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	call.abandoned = true
	c.abandonIfUnanswered(call)
}

// abandonIfUnanswered notes a call that ends with no response. The caller holds c.mu.
func (c *conn) abandonIfUnanswered(call *call) {
	if call.response != nil || call.malformed || !call.isRelayed() || c.modern {
		return
	}
	call.abandoned = true
	c.abandoned[call.id] = sessionOf(call.client)
	if len(c.abandoned) >= maxAbandoned && c.retired == nil {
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
	deadline := time.After(lateResponseGrace)
	for {
		c.mu.Lock()
		inTheWay := c.abandonedByOthers(sessionOf(client))
		callEnded := c.nextCallEnd()
		c.mu.Unlock()
		if !inTheWay {
			return
		}
		select {
		case <-callEnded:
		case <-ctx.Done():
			return
		case <-deadline:
			c.retire(errAbandoned)
			return
		}
	}
}

// sessionOf returns the id of a client's session, or "" if it has none. Two callers with "" count as different.
func sessionOf(client tool.Client) string {
	if client == nil {
		return ""
	}
	return client.Session()
}
