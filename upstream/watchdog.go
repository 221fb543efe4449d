package upstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// A server can hang with its process alive. A request that times out or is cancelled is therefore followed by a probe,
// and a server that leaves that unanswered too is replaced when the next call needs it. So is one that answers probes
// but no calls. Until a call needs it, a server that is only busy has as long as it takes.

const (
	// probeLimit is how long a server may leave a probe unanswered.
	probeLimit = 10 * time.Second
	// maxTimeouts is how many calls may time out, one after another, with no sign of life.
	maxTimeouts = 5
	// longWait is the wait after which a cancellation counts as a timeout, which is what a client's own timeout looks like.
	longWait = 30 * time.Second
)

var (
	errUnresponsive = errors.New("it has stopped answering, so it is started anew")
	errTimeouts     = fmt.Errorf("%d calls in a row timed out, so it is started anew", maxTimeouts)
)

// watchdog is what a connection knows of whether its server still works. conn.mu guards it.
type watchdog struct {
	// probe is the one that is unanswered, if any.
	probe *probe
	// timeouts counts the calls that have timed out since the last sign of life.
	timeouts int
	// countedUpTo is the last id given out when one was counted. Calls that wait together count once.
	countedUpTo int64
}

type probe struct {
	sent time.Time
	// afterID is the id of the last request before it.
	afterID int64
	// pending ends with the answer, or with any other sign of life.
	pending context.Context
	end     context.CancelFunc
}

// noteGivenUp takes in that a caller has stopped waiting for a request, because of cause.
func (c *conn) noteGivenUp(call *call, cause error) {
	if call.isProbe || call.acknowledged != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	w := &c.watchdog
	timedOut := errors.Is(cause, context.DeadlineExceeded) || time.Since(call.started) >= longWait
	if timedOut && call.isRelayed() && call.id > w.countedUpTo {
		w.timeouts++
		w.countedUpTo = c.lastID
	}
	if w.probe == nil {
		w.probe = &probe{sent: time.Now(), afterID: c.lastID}
		w.probe.pending, w.probe.end = context.WithCancel(c.lifetime)
		go c.sendProbe(w.probe)
	}
}

// sendProbe asks for the tool list, which the server has answered before. The modern protocol has no ping, and simple servers ignore it.
func (c *conn) sendProbe(p *probe) {
	defer p.end()
	params := rawjson.Object{}.Add("_meta", c.meta(&request{}, nil, "")).Bytes()
	_, _ = c.roundTrip(p.pending, &call{isProbe: true}, toolList.method, fixedParams(params)) // an error is an answer too
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watchdog.probe == p {
		c.watchdog.probe = nil
	}
}

// noteLife takes in that the server has done work for a call: answered it, reported progress or asked a question. The caller holds c.mu.
func (c *conn) noteLife() {
	w := &c.watchdog
	if w.probe != nil {
		w.probe.end()
	}
	*w = watchdog{countedUpTo: c.lastID}
}

// retireIfHung waits for the outcome of a probe, and makes way for a new connection if the server has stopped working.
func (c *conn) retireIfHung(ctx context.Context) error {
	c.mu.Lock()
	p, timeouts := c.watchdog.probe, c.watchdog.timeouts
	// A server with one thread cannot answer while it works on an earlier call.
	mayBeBusy := p != nil && c.hasCallerUpTo(p.afterID)
	c.mu.Unlock()
	if timeouts >= maxTimeouts {
		c.retireAsHung(errTimeouts)
		return nil
	}
	if p == nil || mayBeBusy {
		return nil
	}
	select {
	case <-p.pending.Done():
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(probeLimit - time.Since(p.sent)):
		c.retireAsHung(errUnresponsive)
	}
	return nil
}

func (c *conn) retireAsHung(reason error) {
	if c.isUsable() {
		c.server.hub.Log.Warn("a server is hung", "server", c.server.config.Name, "error", reason)
	}
	c.retire(reason)
}

// connectIfWorking is connect for a call, which must not be sent to a server that is hung.
func (s *server) connectIfWorking(ctx context.Context) (*conn, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.retireIfHung(ctx); err != nil {
		return nil, err
	}
	if c.isUsable() {
		return c, nil
	}
	return s.connect(ctx)
}
