package upstream

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/internal/tool"
	"github.com/toolgate/toolgate/internal/wire"
)

// patience is how long a question waits for other calls to end, so that only its own is left.
const patience = 3 * time.Second

var errAmbiguous = wire.Errorf(jsonrpc.CodeInternalError,
	"toolgate cannot tell which of several callers this request is for, and asks none; calls to this tool now take turns, so repeat it")

// takeQuestion answers a legacy server's request. On stdio such a request names
// no call, so it goes to a caller only when no other could have caused it.
func (c *conn) takeQuestion(m wire.Message, origin *call) {
	suspects := []*call{origin}
	if origin == nil {
		suspects = c.suspects()
	}
	ctx, cancel := context.WithCancel(c.lifetime)
	c.mu.Lock()
	c.questions[string(m.ID)] = cancel
	c.mu.Unlock()
	go func() {
		result, err := c.answer(ctx, m, suspects, origin != nil)
		wanted := ctx.Err() == nil
		if c.withdraw(m.ID); wanted {
			c.post(wire.Response(m.ID, result, err))
		}
	}()
}

// withdraw ends one of the server's requests, which takes its form off the client's screen.
func (c *conn) withdraw(id []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.questions[string(id)]; cancel != nil {
		delete(c.questions, string(id))
		cancel()
	}
}

func (c *conn) answer(ctx context.Context, m wire.Message, suspects []*call, certain bool) ([]byte, error) {
	if m.Method == "ping" {
		return []byte("{}"), nil
	}
	if m.Method == "roots/list" {
		// Roots belong to a connection, not a call, and a server may ask at any time.
		if roots, err := c.server.hub.Roots(ctx); err == nil {
			return roots, nil
		}
	}
	if !certain && m.Method != "roots/list" && len(suspects) == 1 {
		c.server.turns.require(suspects[0].tool)
	}
	asked, err := c.attribute(ctx, suspects)
	if errors.Is(err, errAmbiguous) {
		for _, suspect := range suspects {
			c.server.turns.require(suspect.tool)
		}
	}
	if err != nil {
		return nil, err
	}
	c.countInquiry(asked, 1)
	defer c.countInquiry(asked, -1)
	asking, stop := context.WithCancel(asked.ctx)
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	answers, err := asked.client.Request(asking, map[string]tool.ClientRequest{"upstream": {Method: m.Method, Params: m.Params}})
	if err == nil && answers["upstream"] == nil {
		err = errors.New("the client gave no answer")
	}
	return answers["upstream"], err
}

// attribute waits until the suspects that are still in flight have one caller.
func (c *conn) attribute(ctx context.Context, suspects []*call) (*call, error) {
	for deadline := time.After(patience); ; {
		c.mu.Lock()
		left := slices.DeleteFunc(slices.Clone(suspects), func(s *call) bool { return c.calls[s.id] != s })
		slices.SortFunc(left, func(a, b *call) int { return cmp.Or(a.inquiring-b.inquiring, int(a.id-b.id)) })
		// That a caller has given up does not make its question someone else's.
		orphaned := len(left) > 0 && slices.ContainsFunc(suspects, func(s *call) bool {
			return !s.abandonedAt.IsZero() && !shareSession([]*call{s, left[0]})
		})
		changed := c.nextChange()
		c.mu.Unlock()
		switch {
		case len(left) == 0 || len(left) == 1 && left[0].client == nil:
			return nil, wire.Errorf(jsonrpc.CodeMethodNotFound, "there is no client to ask")
		case orphaned:
			return nil, errAmbiguous
		case len(left) == 1 || shareSession(left) && !left[0].client.Repeats():
			return left[0], nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-deadline:
			if shareSession(left) {
				return left[0], nil
			}
			return nil, errAmbiguous
		}
	}
}

// shareSession reports whether the calls all came over one client's connection.
func shareSession(calls []*call) bool {
	return !slices.ContainsFunc(calls, func(c *call) bool {
		return c.client == nil || c.client.Session() == "" || c.client.Session() != calls[0].client.Session()
	})
}

// callers returns the calls in flight that someone other than toolgate made.
func (c *conn) callers() (calls []*call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range c.calls {
		if (call.tool != "" || call.client != nil) && call.response == nil {
			calls = append(calls, call)
		}
	}
	return calls
}

// soleCaller returns a call in flight if all have one caller, and else nil.
func (c *conn) soleCaller() *call {
	if calls := c.callers(); len(calls) == 1 || len(calls) > 1 && shareSession(calls) {
		return slices.MinFunc(calls, func(a, b *call) int { return int(a.id - b.id) })
	}
	return nil
}

func (c *conn) countInquiry(call *call, change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	call.inquiring += change
}

// nextChange returns a channel that is closed when a call next ends. The caller holds c.mu.
func (c *conn) nextChange() <-chan struct{} {
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.changed
}

// announceChange wakes those that wait for nextChange. The caller holds c.mu.
func (c *conn) announceChange() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// turns makes calls to the tools that are known to ask go one at a time, so that their questions can be told apart.
type turns struct {
	mu    sync.Mutex // guards the fields below
	tools map[string]bool
	turn  chan struct{}
}

func (t *turns) require(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tools == nil {
		t.tools, t.turn = map[string]bool{}, make(chan struct{}, 1)
	}
	if name != "" { // toolgate's own requests have no name, and must not wait
		t.tools[name] = true
	}
}

// takeTurn waits for the tool's turn, if it needs one. release must follow unless it fails.
func (c *conn) takeTurn(ctx context.Context, e errand) (release func(), err error) {
	t := &c.server.turns
	t.mu.Lock()
	required, turn := t.tools[e.tool], t.turn
	t.mu.Unlock()
	if !required {
		return func() {}, nil
	}
	select {
	case turn <- struct{}{}:
		if err := c.outwaitAbandoned(ctx, e.client); err != nil {
			<-turn
			return nil, err
		}
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
