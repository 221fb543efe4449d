package upstream

import (
	"context"
	"sync"
)

// turns makes the calls that are known to ask questions go one at a time, so that their questions can be told apart.
type turns struct {
	// purposes holds the purposes of such calls, as keys.
	purposes sync.Map
	// taken is full while one of them runs.
	taken chan struct{}
}

func (t *turns) require(purpose string) { t.purposes.Store(purpose, nil) }

func (t *turns) required(purpose string) bool {
	_, found := t.purposes.Load(purpose)
	return found
}

// take waits until no other such call is running. Unless it fails, release must follow.
func (t *turns) take(ctx context.Context) error {
	select {
	case t.taken <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t *turns) release() { <-t.taken }

// connectForQuestions returns a connection on which a request's questions will be known for its own: c if that will do.
// The caller has the turn.
func (s *server) connectForQuestions(ctx context.Context, c *conn, r request) (*conn, error) {
	if r.client == nil {
		return c, nil
	}
	if !c.hasServedOtherThan(r.account) {
		c.retireIfAbandoned(ctx, r.client)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return s.connect(ctx)
	}
	private, err := s.connectPrivately(ctx, r)
	if err != nil && ctx.Err() == nil {
		// Some servers cannot run twice. The call may well ask nothing this time.
		s.hub.Log.Warn("a shared server's questions will be refused, as a second instance did not start", "server", s.config.Name, "error", s.maskError(err))
		return c, nil
	}
	return private, err
}
