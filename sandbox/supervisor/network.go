package supervisor

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/toolgate/toolgate/sandbox/seccomp"
	"github.com/toolgate/toolgate/tool/effect"
)

// maxHosts bounds the answers that are remembered.
const maxHosts = 4096

// refusalTime is how long a no stands, through a program's retries. A server that runs on can be let out later.
const refusalTime = 2 * time.Minute

type answer struct {
	err error
	at  time.Time
}

// Connect implements [seccomp.Handler].
func (s *Supervisor) Connect(to netip.AddrPort) seccomp.Verdict {
	switch {
	case s.link == nil:
		return seccomp.Continue
	case s.link.Connect(s.ctx, to) != nil:
		return seccomp.Refuse
	case s.layout.SharesHost():
		return seccomp.Perform
	}
	return seccomp.Continue
}

// ConnectUnix implements [seccomp.Handler].
func (s *Supervisor) ConnectUnix(path string) {
	if !s.layout.Reaches(path) {
		s.keepLatest(&s.met.Sockets, path)
	}
}

// Listen implements [seccomp.Handler].
func (s *Supervisor) Listen(socket uint64) {
	if s.link != nil {
		s.link.Listening(socket)
	}
}

// Reach is the command's gate: it has a connection that would leave the sandbox judged. Any goroutine can call it.
func (s *Supervisor) Reach(_ context.Context, host string, port uint16) error {
	reach := effect.Reaches(host, port)
	reach.How = effect.Watched
	// A package manager opens many connections at once, and one question does for all.
	s.askingForHost.Lock()
	defer s.askingForHost.Unlock()
	last, known := s.hosts[reach.Name]
	if known && (last.err == nil || time.Since(last.at) < refusalTime) {
		return last.err
	}
	if !known && len(s.hosts) == maxHosts {
		return errors.New("the command has wanted too many hosts")
	}
	err := s.Seek(reach, "Connect to "+reach.Name)
	if err != nil {
		s.note(err.Error())
	}
	s.hosts[reach.Name] = answer{err, time.Now()}
	return err
}
