package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

const (
	// patience is how long a question waits for other calls to end, so that only its own is left.
	patience = 3 * time.Second
	// maxQuestions bounds the requests of one server that are being answered.
	maxQuestions = 256
)

var errAmbiguous = wire.Errorf(jsonrpc.CodeInternalError,
	"toolgate cannot tell which of several callers this request is for, and asks none; calls to this tool now take turns, so repeat it")

var errNobody = wire.Errorf(jsonrpc.CodeMethodNotFound, "there is no client to ask")

// source is what is known, as a message arrives, of the call that caused it.
type source struct {
	// suspects are the calls in flight that could have.
	suspects []*call
	// certain is set if it came on the stream of the one suspect.
	certain bool
	// clouded is set if an abandoned call of some other caller could have too.
	clouded bool
}

// takeQuestion answers a legacy server's request. On stdio such a request names
// no call, so it goes to a caller only when no other could have caused it.
func (c *conn) takeQuestion(m wire.Message, origin *call) {
	if c.answering.Load() >= maxQuestions {
		// Refusing it here holds up the reading, which slows a flood.
		c.post(wire.Response(m.ID, nil, fmt.Errorf("the limit of %d unanswered requests is reached", maxQuestions)))
		return
	}
	c.answering.Add(1)
	from := source{suspects: []*call{origin}, certain: true}
	if origin == nil {
		from = c.source()
	}
	ctx, cancel := context.WithCancel(c.lifetime)
	c.mu.Lock()
	c.questions[string(m.ID)] = cancel
	c.mu.Unlock()
	go func() {
		defer c.answering.Add(-1)
		result, err := c.answer(ctx, &m, from)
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

func (c *conn) answer(ctx context.Context, m *wire.Message, from source) ([]byte, error) {
	if m.Method == "ping" {
		return []byte("{}"), nil
	}
	if m.Method == "roots/list" {
		// Roots belong to a connection, not a call, and a server may ask at any time.
		if roots, err := c.server.hub.Roots(ctx); err == nil {
			return roots, nil
		}
	}
	if !from.certain && m.Method != "roots/list" && len(from.suspects) == 1 {
		c.server.turns.require(from.suspects[0].purpose)
	}
	asked, err := c.attribute(ctx, from)
	if errors.Is(err, errAmbiguous) {
		for _, suspect := range from.suspects {
			c.server.turns.require(suspect.purpose)
		}
	}
	if err != nil {
		return nil, err
	}
	asking, dismiss := c.inquire(ctx, asked, m)
	defer dismiss()
	if asking.Err() != nil {
		return nil, errNobody
	}
	answers, err := asked.client.Request(asking, map[string]tool.ClientRequest{"upstream": {Method: m.Method, Params: m.Params}})
	if err == nil && answers["upstream"] == nil {
		err = errors.New("the client gave no answer")
	}
	return answers["upstream"], err
}

// attribute waits until the suspects that are still in flight have one caller.
func (c *conn) attribute(ctx context.Context, from source) (*call, error) {
	// A server need not wait for its answer, so a call's end does not quite clear it. Between users that is not good enough.
	betweenUsers := c.server.hub.ForTeam && c.server.config.Shared
	for deadline := time.After(patience); ; {
		c.mu.Lock()
		left := slices.DeleteFunc(slices.Clone(from.suspects), func(s *call) bool { return c.calls[s.id] != s })
		slices.SortFunc(left, func(a, b *call) int { return cmp.Or(len(a.inquiries)-len(b.inquiries), int(a.id-b.id)) })
		// That a caller has given up does not make its question someone else's.
		orphaned := len(left) > 0 && slices.ContainsFunc(from.suspects, func(s *call) bool { return s.abandoned && !shareSession([]*call{s, left[0]}) })
		changed := c.nextChange()
		c.mu.Unlock()
		switch {
		case len(left) == 0 || len(left) == 1 && left[0].client == nil:
			return nil, errNobody
		case from.clouded || orphaned || betweenUsers && !shareSession(from.suspects):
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
	session := sessionOf(calls[0].client)
	return len(calls) == 1 || session != "" && !slices.ContainsFunc(calls, func(c *call) bool { return sessionOf(c.client) != session })
}

// source looks for the cause of a message that names none.
func (c *conn) source() (from source) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range c.calls {
		if call.purpose != "" && call.response == nil {
			from.suspects = append(from.suspects, call)
		}
	}
	from.clouded = len(c.abandoned) > 0 && (len(from.suspects) == 0 || !shareSession(from.suspects) || c.abandonedByOthers(sessionOf(from.suspects[0].client)))
	return from
}

// soleCaller returns a call in flight if no other caller can have caused a message, and else nil.
func (c *conn) soleCaller() *call {
	if from := c.source(); len(from.suspects) > 0 && !from.clouded && shareSession(from.suspects) {
		return slices.MinFunc(from.suspects, func(a, b *call) int { return int(a.id - b.id) })
	}
	return nil
}

// inquire returns the context in which a call's client is asked a question. It ends with the call.
func (c *conn) inquire(ctx context.Context, asked *call, question *wire.Message) (asking context.Context, dismiss func()) {
	asking, cancel := context.WithCancel(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.calls[asked.id] != asked {
		cancel()
	}
	if asked.inquiries == nil {
		asked.inquiries = map[*wire.Message]context.CancelFunc{}
	}
	asked.inquiries[question] = cancel
	return asking, func() {
		cancel()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(asked.inquiries, question)
	}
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
	// purposes holds the purposes of such calls, as keys.
	purposes sync.Map
	// turn is full while one runs.
	turn chan struct{}
}

func (t *turns) require(purpose string) { t.purposes.Store(purpose, nil) }

func (t *turns) required(purpose string) bool {
	_, found := t.purposes.Load(purpose)
	return found
}

// takeTurn waits until no other call that asks is running or abandoned. Unless it fails, endTurn must follow.
func (s *server) takeTurn(ctx context.Context, client tool.Client) error {
	select {
	case s.turns.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if c := s.live(); c != nil && client != nil {
		c.retireIfAbandoned(ctx, client)
	}
	err := context.Cause(ctx)
	if err != nil {
		s.endTurn()
	}
	return err
}

func (s *server) endTurn() { <-s.turns.turn }
