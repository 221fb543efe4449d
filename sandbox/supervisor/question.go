package supervisor

import (
	"time"

	"github.com/toolgate/toolgate/tool/effect"
)

// clock counts the time that a command has spent waiting for a person.
type clock struct {
	waited time.Duration
	// since is when the open question was asked, or zero.
	since time.Time
}

// Waited is how long the command has been paused for questions, which does not count towards its timeout.
func (s *Supervisor) Waited() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clock.since.IsZero() {
		return s.clock.waited
	}
	return s.clock.waited + time.Since(s.clock.since)
}

// seek has the effect judged in full, which may pause the command for a person. what says to them what is about to happen.
func (s *Supervisor) seek(e effect.Effect, what string) error {
	s.mu.Lock()
	s.clock.since = time.Now()
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.clock = clock{waited: s.clock.waited + time.Since(s.clock.since)}
	}()
	return s.options.Guard.Seek(s.ctx, e, what+"\n\nIt is part of this command, which waits:\n"+s.options.Command)
}
