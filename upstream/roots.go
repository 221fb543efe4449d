package upstream

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// Some legacy servers ask for their roots as they start, and refuse work until they have them. One that is started for
// a call would lose that race, so calls wait for the answer. If no client could be asked then, the first that can is.

const (
	// rootsWait is how long a client's answer may hold up calls.
	rootsWait = 5 * time.Second
	// rootsGrace is the time that a server gets to look at the folders once it has read the answer. The protocol has no sign for that.
	rootsGrace = 100 * time.Millisecond
	// rootsReaskWait is how long a server has to ask again once it is told that there are roots.
	rootsReaskWait = time.Second
)

// rootsRequest is a server's request for roots that came outside any call.
type rootsRequest struct {
	// answer is nil while there is none. It may be read once done is closed.
	answer []byte
	done   chan struct{}
	// offer is a caller's roots, for the request that replaces this one.
	offer    atomic.Pointer[[]byte]
	replaced chan struct{}
}

// noteRootsRequest returns nil for any other question.
func (c *conn) noteRootsRequest(question *wire.Message, from causes) *rootsRequest {
	if question.Method != "roots/list" {
		return nil
	}
	asked := &rootsRequest{done: make(chan struct{}), replaced: make(chan struct{})}
	if last := c.roots.Load(); last != nil && last.offer.Load() != nil {
		asked.answer = *last.offer.Load()
	} else if len(from.candidates) > 0 {
		return nil
	}
	if last := c.roots.Swap(asked); last != nil {
		close(last.replaced)
	}
	return asked
}

func (c *conn) answerRoots(ctx context.Context, asked *rootsRequest) ([]byte, error) {
	if asked.answer != nil {
		return asked.answer, nil
	}
	roots, err := c.server.hub.Roots(ctx)
	if err != nil {
		return nil, errNobody
	}
	asked.answer = roots
	return roots, nil
}

// confirmRoots follows the response. A ping shows that the server has read it.
func (c *conn) confirmRoots(asked *rootsRequest) {
	defer close(asked.done)
	if asked.answer == nil {
		return
	}
	ctx, cancel := context.WithTimeout(c.lifetime, rootsReaskWait)
	defer cancel()
	_, _ = c.roundTrip(ctx, &call{isProbe: true}, "ping", fixedParams(nil)) // an error shows as much
	_ = pause.For(c.lifetime, rootsGrace)
}

// awaitRoots returns when the server has the roots that it asked for, or cannot be given any.
func (c *conn) awaitRoots(ctx context.Context, client tool.Client) error {
	for range 2 { // the request that was refused, and the one that follows the offer
		asked := c.roots.Load()
		if asked == nil {
			return nil
		}
		isDone := waitFor(ctx, asked.done, rootsWait)
		wasRefused := isDone && asked.answer == nil
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case wasRefused && !c.takesRootsOf(client):
			return nil
		case wasRefused:
			c.offerRoots(ctx, asked, client)
		}
		c.roots.CompareAndSwap(asked, nil)
	}
	return nil
}

// takesRootsOf is false for a shared server, where one user's roots would hold for all.
func (c *conn) takesRootsOf(client tool.Client) bool {
	return client != nil && !c.server.isShared() && wire.Supports(client.Capabilities(), "roots/list", nil)
}

// offerRoots fetches a caller's roots, and has the server ask again.
func (c *conn) offerRoots(ctx context.Context, refused *rootsRequest, client tool.Client) {
	const key = "roots"
	asking, cancel := context.WithTimeout(ctx, rootsWait)
	defer cancel()
	answers, _ := client.Request(asking, map[string]tool.ClientRequest{key: {Method: "roots/list"}}) // the call goes on without them
	roots := []byte(answers[key])
	if roots == nil {
		return
	}
	if refused.offer.CompareAndSwap(nil, &roots) {
		c.notify("notifications/roots/list_changed", nil)
	}
	waitFor(ctx, refused.replaced, rootsReaskWait)
}

// waitFor reports whether done is closed in time.
func waitFor(ctx context.Context, done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
	case <-time.After(limit):
	}
	return false
}
