package lsp

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// maxMessage is modest because package jsonrpc2 takes many times a message's size to decode it.
	maxMessage = 16 << 20
	// What may wait for a server to read it.
	maxBacklogBytes    = 128 << 20
	maxBacklogMessages = 10_000
)

// stream is the protocol's framing, as a [jsonrpc2.ObjectStream]. That package's own stream has no limits, and its
// writes wait for the server. Here they are queued, so a server that stops reading cannot hold up a call past its deadline.
type stream struct {
	input   *bufio.Reader
	outbox  chan []byte
	backlog atomic.Int64
	close   func()
	closed  chan struct{}
	// fault says how the server broke the protocol or a limit, if it has.
	fault atomic.Pointer[error]
}

func newStream(from io.ReadCloser, to io.WriteCloser) *stream {
	s := &stream{input: bufio.NewReader(from), outbox: make(chan []byte, maxBacklogMessages), closed: make(chan struct{})}
	s.close = sync.OnceFunc(func() {
		close(s.closed)
		from.Close()
		to.Close()
	})
	go func() {
		for {
			select {
			case frame := <-s.outbox:
				if _, err := to.Write(frame); err != nil {
					s.close()
				}
				s.backlog.Add(-int64(len(frame)))
			case <-s.closed:
				return
			}
		}
	}()
	return s
}

func (s *stream) Close() error {
	s.close()
	return nil
}

// fail ends the stream for a fault of the server's.
func (s *stream) fail(fault error) error {
	s.fault.CompareAndSwap(nil, &fault)
	s.close()
	return io.ErrClosedPipe
}

func (s *stream) WriteObject(message any) error {
	content, err := json.Marshal(message)
	if err != nil {
		return err
	}
	frame := append(fmt.Appendf(nil, "Content-Length: %d\r\n\r\n", len(content)), content...)
	if s.backlog.Add(int64(len(frame))) <= maxBacklogBytes {
		select {
		case s.outbox <- frame:
			return nil
		default:
		}
	}
	return s.fail(errors.New("it does not read what it is sent"))
}

func (s *stream) ReadObject(message any) error {
	length, err := s.readHeader()
	if err != nil {
		return err
	}
	content := make([]byte, length)
	if _, err := io.ReadFull(s.input, content); err != nil {
		return err
	}
	if err := json.Unmarshal(content, message); err != nil {
		return s.fail(fmt.Errorf("it sent a message that is not JSON-RPC (%.200s)", err.Error()))
	}
	return nil
}

// readHeader passes over lines that it does not know, such as a wrapper script's greeting.
func (s *stream) readHeader() (length uint64, err error) {
	for {
		line, err := s.input.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			return 0, s.fail(fmt.Errorf("it wrote %.40q where a header belongs", line))
		}
		if err != nil {
			return 0, err
		}
		name, value, _ := strings.Cut(strings.TrimSpace(string(line)), ":")
		switch {
		case name == "" && length > 0:
			return length, nil
		case strings.EqualFold(name, "Content-Length"):
			length, err = strconv.ParseUint(strings.TrimSpace(value), 10, 64)
			if err != nil || length > maxMessage {
				return 0, s.fail(fmt.Errorf("it sent a message of %.30q bytes, where the limit is %d MB", strings.TrimSpace(value), maxMessage>>20))
			}
		}
	}
}
