package supervisor

import (
	"time"

	"github.com/toolgate/toolgate/tool/effect"
)

// clock counts the time that a command has spent waiting for a person.
type clock struct {
	waited time.Duration
	// open counts the questions that wait, and since is when the first of them was asked.
	open  int
	since time.Time
}

// Waited is how long the command has been paused for questions, which does not count towards its timeout.
func (s *Supervisor) Waited() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clock.open == 0 {
		return s.clock.waited
	}
	return s.clock.waited + time.Since(s.clock.since)
}

// Seek has the effect judged in full, which may pause the command for a person. what says to them what is about to happen.
func (s *Supervisor) Seek(e effect.Effect, what string) error {
	s.countQuestion(1)
	defer s.countQuestion(-1)
	return s.options.Guard.Seek(s.ctx, e, what+"\n\nIt is part of this command, which waits:\n"+s.options.Command)
}

func (s *Supervisor) countQuestion(step int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clock.open > 0 {
		s.clock.waited += time.Since(s.clock.since)
	}
	s.clock.open, s.clock.since = s.clock.open+step, time.Now()
}
