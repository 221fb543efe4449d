// Package lsp provides the LSP tool, and tells Edit and Write what errors they caused.
//
// A language server starts in the sandbox on first use, one for each account and root. It does one
// job at a time, and before each it is told of every change on disk, so that no answer is stale.
package lsp

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool"
)

const (
	// minServers is how many servers may run at once, on a machine with no more cores than that.
	minServers  = 8
	idleTime    = 10 * time.Minute
	callTimeout = 2 * time.Minute
)

var errTimeout = errors.New("the language server gave no answer in two minutes and was stopped; try again, or use Grep")

// LSP is the tool and its running servers.
type LSP struct {
	config func() *config.Config
	pool   *pool
	// lifetime ends at Close, which interrupts the jobs under way.
	lifetime context.Context
	end      context.CancelFunc
}

// New returns the family, given a way to get the settings now in force. It starts nothing.
func New(settings func() *config.Config) *LSP {
	lifetime, end := context.WithCancel(context.Background())
	return &LSP{config: settings, pool: newPool(max(minServers, runtime.NumCPU()), idleTime), lifetime: lifetime, end: end}
}

// Close stops every server.
func (l *LSP) Close() {
	l.end()
	l.pool.stopAll()
}

// rootOf is the working directory that holds a file. A file in none, such as a library's, goes to the project's server.
func rootOf(call *tool.Call, path fspath.Path) string {
	roots := append([]string{call.Conversation.Root()}, call.Guard.Profile().Workdirs...)
	return roots[max(0, slices.IndexFunc(roots, func(dir string) bool { return fspath.Within(dir, path.Real) }))]
}

// with runs job on the up-to-date server for a file, starting one only if start is set.
// A server that has died, or whose sandbox no longer matches the rules, is replaced.
func (l *LSP) with(ctx context.Context, call *tool.Call, path fspath.Path, start bool, job func(context.Context, *server) error) error {
	d, err := definitionFor(l.config(), path.Real, start)
	if err != nil {
		return err
	}
	root := rootOf(call, path)
	s, err := l.pool.acquire(ctx, serverKey{call.Conversation.Account.Name, root, d.name}, start)
	if err != nil {
		return err
	}
	defer l.pool.release(s)
	if l.lifetime.Err() != nil {
		return errNotRunning
	}
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, errTimeout)
	defer cancel()
	defer context.AfterFunc(l.lifetime, cancel)()
	died, err := s.run(ctx, call, d, job)
	if died {
		_, err = s.run(ctx, call, d, job)
	}
	return err
}

// run makes one attempt at a job. died reports that the server ended during it, so that a new one may do better.
func (s *slot) run(ctx context.Context, call *tool.Call, d definition, job func(context.Context, *server) error) (died bool, err error) {
	if s.server != nil {
		upToDate := s.server.profile == call.Guard.Profile() && s.server.refresh(call.Guard)
		if !upToDate {
			s.stopServer()
		}
	}
	if s.server == nil {
		s.server, err = startServer(d, s.key.root, call)
		if err != nil {
			return false, fmt.Errorf("%s could not start: %w", d.name, err)
		}
	}
	err = s.server.initialize(ctx)
	if err == nil {
		err = job(ctx, s.server)
	}
	died = err != nil && !s.server.alive()
	if died {
		err = s.server.exitError()
	}
	if died || errors.Is(err, errTimeout) || errors.Is(err, errRefusedStart) {
		s.stopServer()
	}
	return died, err
}
