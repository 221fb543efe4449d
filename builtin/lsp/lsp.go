// Package lsp provides the LSP tool, and tells Edit and Write what errors they caused.
//
// A language server starts in the sandbox on first use, one for each account and root. It does one
// job at a time, and before each it is told of every change on disk, so that no answer is stale.
package lsp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool"
)

const (
	idleTime    = 10 * time.Minute
	callTimeout = 2 * time.Minute
)

var errTimeout = errors.New("the language server gave no answer in two minutes and was stopped; try again, or use Grep")

// LSP is the tool and its running servers.
type LSP struct {
	config func() *config.Config
	idle   time.Duration
	// life ends at Close, and interrupts the jobs under way.
	life context.Context
	end  context.CancelFunc

	mu    sync.Mutex // guards seats
	seats map[seatKey]*seat
}

type seatKey struct{ account, root, server string }

// seat is the place of one server, which may or may not be running.
type seat struct {
	turn   chan struct{} // held by whoever uses the fields below
	server *server
	idle   *time.Timer
}

// New returns the family, given a way to get the settings now in force. It starts nothing.
func New(settings func() *config.Config) *LSP {
	life, end := context.WithCancel(context.Background())
	return &LSP{config: settings, idle: idleTime, life: life, end: end, seats: map[seatKey]*seat{}}
}

// Close stops every server.
func (l *LSP) Close() {
	l.end()
	l.mu.Lock()
	defer l.mu.Unlock()
	var stopping sync.WaitGroup
	for _, s := range l.seats {
		stopping.Go(s.vacate)
	}
	stopping.Wait()
}

func (s *seat) vacate() {
	s.turn <- struct{}{}
	s.stop()
	<-s.turn
}

func (s *seat) stop() {
	if s.server != nil {
		s.idle.Stop()
		s.server.stop()
		s.server = nil
	}
}

// rootOf is the working directory that holds a file. A file in none, such as a library's, goes to the project's server.
func rootOf(call *tool.Call, path fspath.Path) string {
	roots := append([]string{call.Conversation.Root()}, call.Guard.Profile().Workdirs...)
	return roots[max(0, slices.IndexFunc(roots, func(dir string) bool { return fspath.Within(dir, path.Real) }))]
}

// seatFor returns nil if no server has been used there, unless create is set.
func (l *LSP) seatFor(call *tool.Call, root string, d definition, create bool) *seat {
	key := seatKey{call.Conversation.Account.Name, root, d.name}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seats[key] == nil && create {
		l.seats[key] = &seat{turn: make(chan struct{}, 1)}
	}
	return l.seats[key]
}

var errNotRunning = errors.New("no language server is running")

// with runs job on the up-to-date server for a file, starting one only if start is set.
// A server that has died, or whose sandbox no longer matches the rules, is replaced.
func (l *LSP) with(ctx context.Context, call *tool.Call, path fspath.Path, start bool, job func(context.Context, *server) error) error {
	d, err := definitionFor(l.config(), path.Real, start)
	if err != nil {
		return err
	}
	root := rootOf(call, path)
	s := l.seatFor(call, root, d, start)
	if s == nil {
		return errNotRunning
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.server == nil && !start || l.life.Err() != nil {
		return errNotRunning
	}
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, errTimeout)
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()
	for retried := false; ; retried = true {
		if s.server != nil && (s.server.profile != call.Guard.Profile() || !s.server.refresh(call.Guard)) {
			s.stop()
		}
		if s.server == nil {
			if s.server, err = startServer(d, root, call); err != nil {
				return fmt.Errorf("%s could not start: %w", d.name, err)
			}
			s.idle = time.AfterFunc(l.idle, s.vacate)
		}
		s.idle.Stop()
		if err = s.server.initialize(ctx); err == nil {
			err = job(ctx, s.server)
		}
		died := err != nil && !s.server.alive()
		if died {
			err = s.server.obituary()
		}
		if died || errors.Is(err, errTimeout) || errors.Is(err, errRefusedStart) {
			s.stop()
		} else {
			s.idle.Reset(l.idle)
		}
		if !died || retried {
			return err
		}
	}
}
