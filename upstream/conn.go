package upstream

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

// conn is one connection to a server, from its handshake to its end. It matches requests with their responses.
type conn struct {
	server    *server
	transport transport
	// lifetime ends with the connection; its cause says why.
	lifetime context.Context
	fail     context.CancelCauseFunc

	// The handshake sets these.
	modern       bool
	version      string
	capabilities []byte
	instructions string
	// logRank is the level that a legacy server was last told to log at.
	logRank atomic.Int32
	// answering counts the server's requests whose responses are not yet written.
	answering atomic.Int32
	// roots is the server's last request for roots outside a call, until calls need no longer mind it.
	roots atomic.Pointer[rootsRequest]

	mu     sync.Mutex // guards the fields below, and those of the calls that say so
	lastID int64
	calls  map[int64]*call
	// retired, if set, is why the connection takes no new calls. It ends when the last is over.
	retired error
	// abandoned holds, by id, the session of each call that ended before a legacy server had answered it.
	abandoned map[int64]string
	// questions holds, by id, the function that withdraws each of the server's requests that is still being answered.
	questions map[string]context.CancelFunc
	// callEnded is closed when a call ends, if a question is waiting to learn whose it is.
	callEnded chan struct{}
	accounts  accounts
	watchdog  watchdog
}

func newConn(s *server) *conn {
	c := &conn{server: s, calls: map[int64]*call{}, abandoned: map[int64]string{}, questions: map[string]context.CancelFunc{}}
	c.lifetime, c.fail = context.WithCancelCause(s.lifetime)
	c.logRank.Store(-1)
	return c
}

// retire lets the calls in flight finish, and then ends the connection.
func (c *conn) retire(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.retired == nil {
		c.retired = reason
	}
	if !c.hasCallers() {
		c.fail(c.retired)
	}
}

// hasCallers reports whether anyone waits for a relayed request. The caller holds c.mu.
func (c *conn) hasCallers() bool { return c.hasCallerUpTo(c.lastID) }

func (c *conn) hasCallerUpTo(id int64) bool {
	for _, call := range c.calls {
		if call.isRelayed() && call.id <= id {
			return true
		}
	}
	return false
}

func (c *conn) isUsable() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.retired == nil && c.lifetime.Err() == nil
}

func (c *conn) notify(method string, params []byte) {
	c.post(&wire.Message{Method: method, Params: params})
}

// post sends a message that has no response. If it is lost, so is the connection, which the next call finds.
func (c *conn) post(m *wire.Message) {
	ctx, cancel := context.WithTimeout(c.lifetime, stallLimit)
	defer cancel()
	_ = c.transport.send(ctx, m, nil)
}

// hasCapability reports whether the server declared the capability at a path of keys.
func (c *conn) hasCapability(path ...string) bool {
	value := rawjson.Get(c.capabilities, path...)
	return value != nil && string(value) != "false" && string(value) != "null"
}
