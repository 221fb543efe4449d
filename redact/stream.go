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
	// Each pass looks at the files of secrets again, so writes that follow one closely are gathered: for batchTime, and up to maxBatch bytes.
	batchTime = 10 * time.Millisecond
	maxBatch  = 1 << 20
)

// Stream masks what is written to it. It is safe for concurrent use.
type Stream struct {
	view *View
	out  io.Writer

	mu       sync.Mutex // guards the fields below
	held     []byte
	inKey    bool
	passedAt time.Time
	// lineTimer runs while an unfinished line is held, and batchTimer while writes are gathered.
	lineTimer, batchTimer *time.Timer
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
	wait := batchTime - time.Since(s.passedAt)
	switch {
	case wait <= 0 || len(s.held) >= maxBatch:
		s.passLines()
	case s.batchTimer == nil:
		s.batchTimer = time.AfterFunc(wait, s.endBatch)
	}
	return len(data), nil
}

func (s *Stream) endBatch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batchTimer = nil
	s.passLines()
}

// passLines writes on all but an unfinished line.
func (s *Stream) passLines() {
	end := bytes.LastIndexAny(s.held, "\r\n") + 1
	if len(s.held)-end > maxHeld {
		end = max(bytes.LastIndexAny(s.held, " \t,")+1, len(s.held)-maxHeld/16)
	}
	s.pass(end)
	if len(s.held) > 0 && s.lineTimer == nil {
		s.lineTimer = time.AfterFunc(holdTime, s.Flush)
	}
}

// pass writes on the first n bytes that are held.
func (s *Stream) pass(n int) {
	if n == 0 {
		return
	}
	s.view.catchUp()
	_, _ = s.out.Write(s.view.mask(s.held[:n], &s.inKey))
	s.held = append(s.held[:0], s.held[n:]...)
	s.passedAt = time.Now()
	if s.lineTimer != nil {
		s.lineTimer.Stop()
		s.lineTimer = nil
	}
}

// Flush writes on all that is held.
func (s *Stream) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pass(len(s.held))
}
