package search

import (
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/toolgate/toolgate/builtin/search/index"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/share"
	"github.com/toolgate/toolgate/tool"
)

const (
	// smallFor is how long a workspace is taken to stay too small for an index.
	smallFor = 10 * time.Second
	// stalledFor is how long searches scan after the shared process has left one unanswered.
	stalledFor = 5 * time.Minute
)

// client asks the shared process for leads. It is safe for concurrent use.
type client struct {
	dialer  share.Dialer
	limitMB func() int
	// minEntries is the size below which a workspace gets no index.
	minEntries int

	mu         sync.Mutex // guards the fields below, and those of the workspaces
	workspaces map[string]*workspace
	closed     bool
}

type workspace struct {
	isLarge bool
	// holding is the connection of the last search, which keeps the index in memory. It is reusable if all its replies were read.
	holding   *share.Conn
	reusable  bool
	scanUntil time.Time
}

// stream is the replies to one request. close must follow, once the call has its answer.
type stream struct {
	client    *client
	workspace *workspace
	conn      *share.Conn
	staying   bool
	// unhook stops the call's end from closing conn, and returns false if it is too late.
	unhook func() bool
	next   reply
	err    error
}

// ask fills in the request's index, and returns nil if there is none to ask.
func (c *client) ask(ctx context.Context, call *tool.Call, r request) *stream {
	r.Index = c.specFor(call)
	if r.Index.Limit <= 0 || r.Index.Root == "" || !fspath.Within(r.Index.Root, r.Dir) {
		return nil
	}
	w := c.workspace(r.Index.Root)
	if w == nil {
		return nil
	}
	s := &stream{client: c, workspace: w, staying: !call.Conversation.OneShot}
	if conn := c.reuse(w); conn != nil {
		if s.begin(ctx, conn, r) || errors.Is(s.err, os.ErrDeadlineExceeded) {
			return s
		}
		s.close() // the process has ended, or has let an idle connection go
	}
	dialer := c.dialer
	// A single call would be over before an index was built.
	if !s.staying && !r.isWorthAStart() {
		dialer.Start = nil
	}
	conn, err := dialer.Dial(share.Tree{Root: r.Index.Root, Rationed: r.Index.User.Boundary != nil})
	if err != nil {
		return nil
	}
	s.begin(ctx, conn, r)
	return s
}

func (c *client) specFor(call *tool.Call) index.Spec {
	return index.Spec{Root: call.Conversation.Root(), User: userOf(call), Limit: c.limitMB() << 20, Dir: filepath.Join(c.dialer.StateDir, "index")}
}

func (r *request) isWorthAStart() bool {
	return r.Grep != nil && len(r.Grep.Required) > 0 && r.Dir == r.Index.Root && r.Index.IsSaved()
}

func userOf(call *tool.Call) ignore.User {
	return ignore.UserOf(call.Env.Get, call.Conversation.Account.Boundary)
}

// workspace returns nil for one that is to be scanned.
func (c *client) workspace(root string) *workspace {
	c.mu.Lock()
	w := c.workspaces[root]
	if w == nil {
		w = &workspace{}
		c.workspaces[root] = w
	}
	was, closed := *w, c.closed
	c.mu.Unlock()
	if closed || time.Now().Before(was.scanUntil) {
		return nil
	}
	if !was.isLarge && !share.HasEntries(root, c.minEntries) {
		c.scanFor(w, smallFor)
		return nil
	}
	return w
}

func (c *client) scanFor(w *workspace, period time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w.scanUntil = time.Now().Add(period)
}

// hold keeps a connection open in place of the one before.
func (c *client) hold(w *workspace, conn *share.Conn, reusable bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		conn.Close()
		return
	}
	if w.holding != nil {
		w.holding.Close()
	}
	w.isLarge, w.holding, w.reusable = true, conn, reusable
}

// reuse takes the held connection, or returns nil.
func (c *client) reuse(w *workspace) *share.Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !w.reusable {
		return nil
	}
	conn := w.holding
	w.holding, w.reusable = nil, false
	return conn
}

func (c *client) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, w := range c.workspaces {
		if w.holding != nil {
			w.holding.Close()
		}
	}
}

// begin sends the request, and reports whether a reply came.
func (s *stream) begin(ctx context.Context, conn *share.Conn, r request) bool {
	s.conn, s.unhook = conn, context.AfterFunc(ctx, conn.Close)
	s.err = conn.Send(r)
	s.receive()
	return s.err == nil
}

func (s *stream) receive() {
	s.next = reply{}
	if s.err == nil {
		s.err = s.conn.Receive(&s.next)
	}
}

// usable reports whether the leads so far are all that there were up to there. A nil stream is not.
func (s *stream) usable() bool { return s != nil && s.err == nil && !s.next.Declined }

func (s *stream) leads() iter.Seq[lead] {
	return func(yield func(lead) bool) {
		for ; s.usable(); s.receive() {
			for _, found := range s.next.Leads {
				if !yield(found) {
					return
				}
			}
			if s.next.Last {
				return
			}
		}
	}
}

// close can be called on nil.
func (s *stream) close() {
	if s == nil {
		return
	}
	if errors.Is(s.err, os.ErrDeadlineExceeded) {
		s.client.scanFor(s.workspace, stalledFor)
	}
	if !s.next.Last {
		s.conn.StopReceiving()
	}
	if s.unhook() && s.err == nil && s.conn.Send(answered{s.staying}) == nil {
		s.client.hold(s.workspace, s.conn, s.next.Last)
	} else {
		s.conn.Close()
	}
}
