// Package limit keeps one user of a team from taking more than their share.
package limit

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/toolgate/toolgate/config"
)

// maxWait is how long a request waits for its turn before it is refused.
const maxWait = 5 * time.Second

// ErrTooFast is the answer to a request that would have to wait too long.
var ErrTooFast = errors.New("too many requests; slow down")

// Quota is one user's use of the server. It is safe for concurrent use.
type Quota struct {
	current atomic.Pointer[limiters]

	mu sync.Mutex // guards sandboxes
	// sandboxes holds the function that kills each sandbox, by the id of its first process.
	sandboxes map[int]func(why string)
	counting  bool
}

type limiters struct {
	config.Limits
	requests *rate.Limiter
	// calls holds a value for each running call. It is nil with no limit.
	calls chan struct{}
}

// Set applies limits. It must be called before any other method.
func (q *Quota) Set(limits config.Limits) {
	if old := q.current.Load(); old != nil && old.Limits == limits {
		return
	}
	next := &limiters{Limits: limits}
	if limits.RequestsPerSecond > 0 {
		next.requests = rate.NewLimiter(rate.Limit(limits.RequestsPerSecond), limits.RequestsPerSecond)
	}
	if limits.ConcurrentCalls > 0 {
		next.calls = make(chan struct{}, limits.ConcurrentCalls)
	}
	q.current.Store(next)
}

// Pace holds a request back until the rate allows it. Refusing at once would only make a flooding client retry faster.
func (q *Quota) Pace(ctx context.Context) error {
	requests := q.current.Load().requests
	if requests == nil || requests.Allow() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	if requests.Wait(ctx) != nil {
		<-ctx.Done()
		return ErrTooFast
	}
	return nil
}

// Begin waits for a place among the running calls, which done gives up.
func (q *Quota) Begin(ctx context.Context) (done func(), err error) {
	calls := q.current.Load().calls
	if calls == nil {
		return func() {}, nil
	}
	done = func() { <-calls }
	select {
	case calls <- struct{}{}:
		return done, nil
	default:
	}
	select {
	case calls <- struct{}{}:
		return done, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(maxWait):
		return nil, fmt.Errorf("the call did not run: %d of yours are running, which is this server's limit; wait for one to finish", cap(calls))
	}
}
