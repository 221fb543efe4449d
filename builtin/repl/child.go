package repl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
)

// killGrace is how long the engine gets to stop by itself, which it cannot do inside a built-in function.
const killGrace = time.Second

// request gives a run its code, or the result of one of its calls.
type request struct {
	Run    int
	Budget time.Duration
	// PendingBytes is the size of the run's calls that have not ended.
	PendingBytes int

	Code  string
	Tools []string

	Call   int
	Text   string
	Failed bool
}

// reply is what the JavaScript did with a request.
type reply struct {
	Output string
	Calls  []innerCall
	Took   time.Duration
	// Outcome is set once, when the run's code has ended.
	Outcome *outcome
	// Stopped says which limit cut the JavaScript short.
	Stopped string
}

type innerCall struct {
	ID          int
	Tool, Input string
}

func (c innerCall) size() int { return len(c.Tool) + len(c.Input) }

type outcome struct {
	Text   string
	Failed bool
}

// session is a conversation's engine, which is started on first use and again after it dies.
type session struct {
	mu    sync.Mutex // guards the fields below
	child *child
	runs  int
	ended bool
}

func newSession(c *tool.Conversation) *session {
	s := new(session)
	c.OnEnd(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ended = true
		if s.child != nil {
			s.child.launcher.Close()
		}
	})
	return s
}

// engine returns a live engine, and a number for a new run on it.
func (s *session) engine(profile *confine.Profile) (_ *child, run int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return nil, 0, errors.New("the conversation has ended")
	}
	if s.child == nil || s.child.dead.Load() {
		s.child, err = startChild(profile)
		if err != nil {
			return nil, 0, fmt.Errorf("starting the JavaScript engine: %w", err)
		}
	}
	s.runs++
	return s.child, s.runs, nil
}

// child is the engine's process.
type child struct {
	launcher *sandbox.Launcher
	process  *sandbox.Process
	dead     atomic.Bool

	// turn is held for an exchange.
	turn     chan struct{}
	requests *json.Encoder
	replies  *json.Decoder
}

// startChild confines the engine only on a team's server: it has no way to reach files or the network.
func startChild(profile *confine.Profile) (*child, error) {
	if profile.Isolation == nil {
		profile = &confine.Profile{}
	}
	c := &child{launcher: sandbox.New(), turn: make(chan struct{}, 1)}
	command := sandbox.Helper(role)
	var pipes proc.Pipes
	var stdin, stdout *os.File
	stdin, command.Stdin = pipes.ToChild()
	stdout, command.Stdout = pipes.FromChild()
	defer pipes.CloseTheirs()
	err := pipes.Err
	if err == nil {
		c.process, err = c.launcher.Start(profile, command)
	}
	release := func() {
		c.launcher.Close()
		pipes.Close()
	}
	if err != nil {
		release()
		return nil, err
	}
	go func() {
		c.process.Wait()
		release()
	}()
	c.requests, c.replies = json.NewEncoder(stdin), json.NewDecoder(stdout)
	return c, nil
}

// exchange sends a request and waits for its reply. If none comes, the engine is killed.
func (c *child) exchange(ctx context.Context, r request) (answer reply, err error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return answer, errCancelled
	}
	limited, cancel := context.WithTimeout(ctx, r.Budget+killGrace)
	defer cancel()
	cancelKill := context.AfterFunc(limited, c.launcher.Close)
	err = c.requests.Encode(r)
	if err == nil {
		err = c.replies.Decode(&answer)
	}
	wasKilled := !cancelKill()
	if !wasKilled && err == nil {
		return answer, nil
	}
	c.dead.Store(true)
	c.process.Stop(0)
	cause := "the engine ended unexpectedly, as it does when asked for more memory than there is"
	switch {
	case ctx.Err() != nil:
		cause = errCancelled.Error()
	case limited.Err() != nil:
		cause = outOfTime
	case c.process.Wait() == exitOutOfMemory:
		cause = fmt.Sprintf("the code used more than %d MB of memory", maxMemory>>20)
	}
	return answer, errors.New(cause + ". All variables are lost; the next call starts afresh")
}
