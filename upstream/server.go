package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/internal/secret"
)

const (
	defaultStartTimeout = 30 * time.Second
	firstBackoff        = 100 * time.Millisecond
	maxBackoff          = 30 * time.Second
	// maxBackoffWait is the longest that a call waits out a backoff, before failing in its place.
	maxBackoffWait = 2 * time.Second
	// maxUnattendedRestarts is how many failures in a row are retried with no call waiting, unless there are subscriptions to keep.
	maxUnattendedRestarts = 8
	// stableAfter is how long a connection must last to wipe out earlier failures.
	stableAfter = 30 * time.Second
)

var errRemoved = errors.New("it was stopped")

// server keeps one configured server connected, and remembers what it offers.
type server struct {
	hub    *Hub
	config config.Server
	// lifetime ends when the server leaves the settings.
	lifetime context.Context
	stop     context.CancelCauseFunc
	masker   *secret.Masker
	stderr   stderrTail
	turns    turns
	pins     pins
	// failures counts failed starts and lost connections since the last answered request.
	failures atomic.Int32
	// crash says why the latest request got no answer. It is nil once one has been answered.
	crash atomic.Pointer[string]
	// listing is what the server listed last, in this run or an earlier one. It is nil until then.
	listing atomic.Pointer[listing]
	// relisting serializes the fetching of lists, so that an older one cannot replace a newer.
	relisting chan struct{}
	// relistRate keeps a server that announces a change with every list from being asked without pause.
	relistRate *rate.Limiter
	// toolsOutdated is set when the tool list could not be fetched after a change, until it is.
	toolsOutdated atomic.Bool
	// pendingRelists counts the announced changes that are still being fetched.
	pendingRelists atomic.Int32

	mu   sync.Mutex // guards the fields below
	conn *conn
	// private is a shared server's second connection, for one account's calls that ask questions.
	private *conn
	// attempt is the connecting under way, if any.
	attempt *attempt
	retryAt time.Time
	lastErr error
	// stale holds the lists that the server has said are changed, until their fetching starts.
	stale         map[*listKind]bool
	subscriptions map[string]*subscription
}

// attempt is one try at connecting. conn and err are set when done is closed.
type attempt struct {
	done chan struct{}
	conn *conn
	err  error
}

func (h *Hub) newServer(entry config.Server) *server {
	s := &server{hub: h, config: entry, stale: map[*listKind]bool{}, subscriptions: map[string]*subscription{}}
	s.relisting = make(chan struct{}, 1)
	s.relistRate = rate.NewLimiter(relistsPerSecond, relistBurst)
	s.masker = secret.NewMasker(entry.Secrets, secret.NoPatterns)
	s.stderr.masker = s.masker
	s.turns.taken = make(chan struct{}, 1)
	s.lifetime, s.stop = context.WithCancelCause(h.lifetime)
	if entry.Problem == "" {
		s.listing.Store(s.readCachedListing())
	}
	s.pins.last.Store(&pinned{})
	if s.listing.Load() != nil {
		s.loadPins()
	}
	return s
}

// connect returns a live connection whose lists have been fetched, making one if need be.
func (s *server) connect(ctx context.Context) (*conn, error) {
	s.mu.Lock()
	if c := s.conn; c != nil && c.isUsable() {
		s.mu.Unlock()
		return c, nil
	}
	if wait := time.Until(s.retryAt); wait > maxBackoffWait {
		defer s.mu.Unlock()
		return nil, fmt.Errorf("%w; the next try is in %v", s.lastErr, wait.Round(time.Second))
	}
	pending := s.ensureAttempt()
	s.mu.Unlock()
	select {
	case <-pending.done:
		return pending.conn, pending.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// start connects in the background, and returns a channel that is closed when that has worked or failed.
func (s *server) start() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil && s.conn.isUsable() {
		done := make(chan struct{})
		close(done)
		return done
	}
	return s.ensureAttempt().done
}

// ensureAttempt returns the attempt under way, starting one if there is none. The caller holds s.mu.
func (s *server) ensureAttempt() *attempt {
	if s.attempt != nil {
		return s.attempt
	}
	pending := &attempt{done: make(chan struct{})}
	wait := time.Until(s.retryAt)
	s.attempt = pending
	s.hub.closing.Go(func() {
		defer close(pending.done)
		pending.conn, pending.err = s.open(wait)
		pending.err = s.maskError(pending.err)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.attempt = nil
		s.conn, s.lastErr = pending.conn, pending.err
		if pending.err != nil {
			s.noteFailure(pending.err)
		} else {
			go s.awaitDisconnect(pending.conn)
		}
	})
	return pending
}

// open waits out the backoff, connects, restores the subscriptions and fetches the lists.
func (s *server) open(wait time.Duration) (*conn, error) {
	if s.config.Problem != "" {
		return nil, errors.New(s.config.Problem)
	}
	if pause.For(s.lifetime, wait) != nil || s.lifetime.Err() != nil {
		return nil, errRemoved
	}
	ctx, cancel := s.withStartTimeout(s.lifetime)
	defer cancel()
	c, err := s.dial(ctx, s.config.ProtocolVersion)
	if err != nil {
		return nil, err
	}
	s.restoreSubscriptions(ctx, c)
	if err := s.relist(ctx, c, listKinds()...); err != nil {
		c.fail(err)
		return nil, err
	}
	return c, nil
}

func (s *server) withStartTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	configured := time.Duration(milliseconds(s.hub.environment().Get("MCP_TIMEOUT"))) * time.Millisecond
	limit := cmp.Or(configured, defaultStartTimeout)
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not start within %v (MCP_TIMEOUT sets the limit)", limit))
}

// awaitDisconnect waits for a connection to end, and arranges for the next.
func (s *server) awaitDisconnect(c *conn) {
	connected := time.Now()
	<-c.lifetime.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != c || s.attempt != nil {
		return // it is already being replaced
	}
	if time.Since(connected) > stableAfter {
		s.failures.Store(0)
	}
	s.conn, s.lastErr = nil, s.maskError(context.Cause(c.lifetime))
	s.noteFailure(s.lastErr)
}

// noteFailure sets the backoff, and a restart for when it is over. The caller holds s.mu.
func (s *server) noteFailure(err error) {
	if s.lifetime.Err() != nil || s.config.Problem != "" {
		return
	}
	failures := s.failures.Add(1)
	backoff := backoffAfter(int(failures))
	s.retryAt = time.Now().Add(backoff)
	if failures == 1 {
		s.hub.Log.Warn("a server is down", "server", s.config.Name, "error", err)
	}
	if errors.Is(err, ErrLoginNeeded) {
		s.retryAt = time.Time{} // the next call may come after a login
		return
	}
	worthRetrying := failures <= maxUnattendedRestarts || len(s.subscriptions) > 0
	if s.hub.AutoRestart && worthRetrying {
		go func() {
			if pause.For(s.lifetime, backoff) == nil {
				s.start()
			}
		}()
	}
}

// backoffAfter is the wait after so many failures in a row: none, 0.1 s, 0.3 s, 0.7 s, and so on up to maxBackoff.
func backoffAfter(failures int) time.Duration {
	doublings := min(failures-1, 10)
	return min(maxBackoff, firstBackoff<<doublings-firstBackoff)
}

// live returns the connection if there is a usable one, and starts nothing.
func (s *server) live() *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil && s.conn.isUsable() {
		return s.conn
	}
	return nil
}

// retire stops the server once the calls in flight are done.
func (s *server) retire() {
	s.mu.Lock()
	conns := slices.DeleteFunc([]*conn{s.conn, s.private}, func(c *conn) bool { return c == nil })
	s.conn, s.private = nil, nil
	s.mu.Unlock()
	for _, c := range conns {
		c.retire(errRemoved)
	}
	go func() {
		for _, c := range conns {
			<-c.lifetime.Done()
		}
		s.stop(errRemoved)
	}()
}

// wrapError adds the server's name to an error of toolgate's own. It is not for the server's errors, which are passed on as they are.
func (s *server) wrapError(err error) error {
	return fmt.Errorf("the server %q failed: %w", s.config.Name, err)
}
