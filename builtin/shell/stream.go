package shell

import (
	"errors"
	"io"
	"os"
	"time"
)

// lateOutput is how long to wait for a process substitution that ends just after its shell.
const lateOutput = 50 * time.Millisecond

// stream copies a pipe that processes left behind by a command may keep open.
type stream struct {
	pipe    *os.File
	copied  chan struct{}
	flooded chan struct{}
}

func follow(pipe *os.File, to io.Writer) *stream {
	s := &stream{pipe: pipe, copied: make(chan struct{}), flooded: make(chan struct{})}
	go func() {
		defer pipe.Close()
		err := s.copy(to)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			_ = pipe.SetReadDeadline(time.Time{})
			copyBuffered(to, pipe)
		}
		close(s.copied)
		// A server started with & would die of SIGPIPE at its next log line if nobody read on.
		if errors.Is(err, os.ErrDeadlineExceeded) {
			_, _ = io.CopyN(io.Discard, pipe, maxOutput)
		}
	}()
	return s
}

func (s *stream) copy(to io.Writer) error {
	// Most commands print little, so the buffer starts small.
	buffer := make([]byte, 1<<10)
	for total := int64(0); total < maxOutput; {
		n, err := s.pipe.Read(buffer)
		if err != nil {
			return err
		}
		_, _ = to.Write(buffer[:n]) // the writers that callers pass never fail
		total += int64(n)
		if n == len(buffer) && n <= 64<<10 {
			buffer = make([]byte, 4*n)
			if n == 64<<10 {
				widen(s.pipe)
			}
		}
	}
	close(s.flooded)
	return errFlooded
}

// finish returns once all that has been written so far is copied. It waits
// for more, and for the end of the pipe, no longer than patience.
func (s *stream) finish(patience time.Duration) {
	_ = s.pipe.SetReadDeadline(time.Now().Add(patience)) // fails once the copy has closed the pipe
	<-s.copied
}
