package upstream

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/internal/wire"
)

// On stdio and SSE, a server's question or log message does not say which call caused it.
// It goes to a caller only when no other caller can have caused it.

// attributionWait is how long a question waits for other calls to end, so that only its own is left.
const attributionWait = 3 * time.Second

var errAmbiguous = wire.Errorf(jsonrpc.CodeInternalError,
	"toolgate cannot tell which of several callers this request is for, and asks none; calls to this tool now take turns, so repeat it")

var errNobody = wire.Errorf(jsonrpc.CodeMethodNotFound, "there is no client to ask")

// causes is what is known, as a message arrives, about the call that caused it.
type causes struct {
	// candidates are the calls in flight that can have caused it.
	candidates []*call
	// certain is set if it came on the HTTP stream of the one candidate.
	certain bool
	// orEarlierCall is set if the cause may also be someone else's call that is no longer in flight.
	orEarlierCall bool
}

// possibleCauses is for a message that came on no call's stream.
func (c *conn) possibleCauses() causes {
	c.mu.Lock()
	defer c.mu.Unlock()
	var from causes
	for _, call := range c.calls {
		if call.isRelayed() && call.response == nil {
			from.candidates = append(from.candidates, call)
		}
	}
	from.orEarlierCall = c.accounts.several || c.abandonedByOthers(commonSession(from.candidates))
	return from
}

// soleCaller returns the oldest call in flight if no other caller can have caused a message, and else nil.
func (c *conn) soleCaller() *call {
	from := c.possibleCauses()
	if from.orEarlierCall || !haveOneCaller(from.candidates) {
		return nil
	}
	return slices.MinFunc(from.candidates, func(a, b *call) int { return cmp.Compare(a.id, b.id) })
}

// attribute returns the call whose client is to be asked a question. It waits a little for the other candidates to end.
func (c *conn) attribute(ctx context.Context, from causes) (*call, error) {
	deadline := time.After(attributionWait)
	for {
		c.mu.Lock()
		left := c.stillInFlight(from.candidates)
		// That a caller has given up does not make its question someone else's.
		otherGaveUp := len(left) > 0 && slices.ContainsFunc(from.candidates, func(other *call) bool {
			return other.abandoned && !haveOneCaller([]*call{other, left[0]})
		})
		callEnded := c.nextCallEnd()
		c.mu.Unlock()
		switch {
		case len(left) == 0, len(left) == 1 && left[0].client == nil:
			return nil, errNobody
		case from.orEarlierCall, otherGaveUp:
			return nil, errAmbiguous
		case len(left) == 1:
			return left[0], nil
		case haveOneCaller(left) && !left[0].client.Repeats():
			// A modern client answers within one particular call, so it is worth waiting to learn which.
			return left[0], nil
		}
		select {
		case <-callEnded:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-deadline:
			if haveOneCaller(left) {
				return left[0], nil
			}
			return nil, errAmbiguous
		}
	}
}

// stillInFlight returns those of the calls that have not ended: first those with the fewest
// open questions, and among them the oldest. The caller holds c.mu.
func (c *conn) stillInFlight(calls []*call) []*call {
	left := slices.DeleteFunc(slices.Clone(calls), func(call *call) bool { return !c.isInFlight(call) })
	slices.SortFunc(left, func(a, b *call) int {
		return cmp.Or(cmp.Compare(len(a.openQuestions), len(b.openQuestions)), cmp.Compare(a.id, b.id))
	})
	return left
}

// isInFlight needs c.mu.
func (c *conn) isInFlight(call *call) bool { return c.calls[call.id] == call }

// haveOneCaller reports whether there is just one call, or several of one session.
func haveOneCaller(calls []*call) bool {
	return len(calls) == 1 || commonSession(calls) != ""
}

// commonSession returns the session that all the calls came from, or "".
func commonSession(calls []*call) string {
	if len(calls) == 0 {
		return ""
	}
	session := sessionOf(calls[0].client)
	if slices.ContainsFunc(calls, func(other *call) bool { return sessionOf(other.client) != session }) {
		return ""
	}
	return session
}

// nextCallEnd returns a channel that is closed when a call next ends. The caller holds c.mu.
func (c *conn) nextCallEnd() <-chan struct{} {
	if c.callEnded == nil {
		c.callEnded = make(chan struct{})
	}
	return c.callEnded
}

// announceCallEnd wakes those that wait for nextCallEnd. The caller holds c.mu.
func (c *conn) announceCallEnd() {
	if c.callEnded != nil {
		close(c.callEnded)
		c.callEnded = nil
	}
}
