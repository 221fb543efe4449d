package upstream

import (
	"context"
	"slices"
	"time"

	"github.com/toolgate/toolgate/internal/tool"
)

// afterlife is how long a server may be taken to work on a cancelled call. One that heeds the cancellation never says so.
const afterlife = 10 * time.Second

// abandon notes that a caller has stopped waiting for a call that may yet ask a question.
func (c *conn) abandon(call *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if call.client != nil && call.response == nil && !c.modern {
		call.abandonedAt = time.Now()
		c.abandoned = append(c.stillAbandoned(), call)
	}
}

// forgetAbandoned takes a late response as the end of its call.
func (c *conn) forgetAbandoned(id int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.abandoned = slices.DeleteFunc(c.abandoned, func(call *call) bool { return call.id == id })
	c.announceChange()
}

// stillAbandoned drops the calls whose afterlife is over, and returns the rest. The caller holds c.mu.
func (c *conn) stillAbandoned() []*call {
	c.abandoned = slices.DeleteFunc(c.abandoned, func(call *call) bool { return time.Since(call.abandonedAt) >= afterlife })
	return c.abandoned
}

// suspects returns the calls that a question could have come from.
func (c *conn) suspects() []*call {
	calls := c.callers()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range c.stillAbandoned() {
		if !slices.Contains(calls, call) {
			calls = append(calls, call)
		}
	}
	return calls
}

// outwaitAbandoned waits until no other caller's abandoned call could be taken for the cause of this client's questions.
func (c *conn) outwaitAbandoned(ctx context.Context, client tool.Client) error {
	own := &call{client: client}
	for {
		var left time.Duration
		c.mu.Lock()
		for _, other := range c.stillAbandoned() {
			if !shareSession([]*call{other, own}) {
				left = afterlife - time.Since(other.abandonedAt)
			}
		}
		changed := c.nextChange()
		c.mu.Unlock()
		if left <= 0 {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(left):
		case <-c.lifetime.Done():
			return nil // the request finds the connection gone, and takes a new one
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
