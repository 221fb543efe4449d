package redact

import (
	"bytes"
	"io"
	"sync"
	"time"
)

const (
	// An unfinished line is held back, in case a secret goes on in the next write: for holdTime, and up to maxHeld bytes.
	holdTime = 250 * time.Millisecond
	maxHeld  = 64 << 10
)

// Stream masks what is written to it. It is safe for concurrent use.
type Stream struct {
	view *View
	out  io.Writer

	mu    sync.Mutex // guards the fields below
	held  []byte
	inKey bool
	timer *time.Timer
}

// Stream returns one that writes to out, which must not fail. Flush must follow the last write.
func (v *View) Stream(out io.Writer) *Stream { return &Stream{view: v, out: out} }

func (s *Stream) Write(data []byte) (int, error) {
	if s.view == nil {
		return s.out.Write(data)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = append(s.held, data...)
	end := bytes.LastIndexAny(s.held, "\r\n") + 1
	if len(s.held)-end > maxHeld {
		end = max(bytes.LastIndexAny(s.held, " \t,")+1, len(s.held)-maxHeld/16)
	}
	s.pass(end)
	if len(s.held) > 0 && s.timer == nil {
		s.timer = time.AfterFunc(holdTime, s.Flush)
	}
	return len(data), nil
}

// pass writes on the first n bytes that are held.
func (s *Stream) pass(n int) {
	if n == 0 {
		return
	}
	_, _ = s.out.Write(s.view.mask(s.held[:n], &s.inKey))
	s.held = append(s.held[:0], s.held[n:]...)
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}

// Flush writes on all that is held.
func (s *Stream) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pass(len(s.held))
}
