package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"
)

// maxSkipped is how much of an overlong line is read in search of its end.
const maxSkipped = 1 << 30

var (
	// ErrTooLong means that a message passed the limit.
	ErrTooLong = errors.New("the message is larger than the limit")
	// ErrEndless is wrapped beside ErrTooLong when the end of the line was not found.
	ErrEndless = errors.New("it seems to have no end")
)

// TooLong returns ErrTooLong with its limit, which is in bytes.
func TooLong(limit int) error {
	return fmt.Errorf("%w of %d MiB", ErrTooLong, limit>>20)
}

// Reader splits a stream into lines or server-sent events, of bounded size.
type Reader struct {
	reader *bufio.Reader
	limit  int
	// begun is set after the first line, which may have a byte order mark.
	begun bool
	// midLine is set while the rest of an endless line is still to be dropped.
	midLine bool
	// afterCR is set when an event's line has ended in CR, which an LF may follow.
	afterCR bool
}

// NewReader reads from r, buffering that many bytes and holding no message longer than limit.
func NewReader(r io.Reader, buffer, limit int) *Reader {
	return &Reader{reader: bufio.NewReaderSize(r, buffer), limit: limit}
}

// Line returns the next line without its ending. The caller owns it.
// With ErrTooLong it returns the line's two ends, and the reader can go on.
func (r *Reader) Line() ([]byte, error) {
	for r.midLine {
		_, err := r.reader.ReadSlice('\n')
		r.midLine = errors.Is(err, bufio.ErrBufferFull)
	}
	var earlier [][]byte
	size := 0
	for {
		chunk, err := r.reader.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		size += len(chunk)
		switch {
		case size > r.limit+len("\r\n"):
			return r.skip(append(earlier, chunk), more)
		case more:
			earlier = append(earlier, bytes.Clone(chunk))
		case size == 0:
			return nil, err
		default:
			return bytes.TrimRight(r.join(earlier, chunk), "\r\n"), nil
		}
	}
}

// join copies a line's pieces once: growing a slice would copy a long one several times over.
func (r *Reader) join(earlier [][]byte, last []byte) (line []byte) {
	if earlier == nil {
		line = bytes.Clone(last)
	} else {
		line = bytes.Join(append(earlier, last), nil)
	}
	if !r.begun {
		r.begun = true
		line = bytes.TrimPrefix(line, []byte("\uFEFF"))
	}
	return line
}

// skip reads the rest of an overlong line, and returns its two ends.
func (r *Reader) skip(pieces [][]byte, more bool) ([]byte, error) {
	const kept = 512
	head := bytes.Clone(pieces[0][:min(kept, len(pieces[0]))])
	tail := make([]byte, 0, 2*kept)
	keep := func(chunk []byte) {
		tail = append(tail, chunk[max(0, len(chunk)-kept):]...)
		tail = slices.Delete(tail, 0, max(0, len(tail)-kept))
	}
	for _, piece := range pieces {
		keep(piece)
	}
	for skipped := 0; more; {
		if skipped > maxSkipped {
			r.midLine = true
			return head, fmt.Errorf("%w, and %w", TooLong(r.limit), ErrEndless)
		}
		chunk, err := r.reader.ReadSlice('\n')
		keep(chunk)
		skipped += len(chunk)
		more = errors.Is(err, bufio.ErrBufferFull)
	}
	return append(head, tail...), TooLong(r.limit)
}

// Event is a server-sent event.
type Event struct {
	Name, ID string
	Retry    time.Duration
	Data     []byte
}

// Event returns the next event. Its data may be empty. After ErrTooLong the reader cannot go on.
func (r *Reader) Event() (Event, error) {
	var event Event
	var started, hasData bool
	for {
		line, err := r.eventLine(r.limit + len("data: ") - len(event.Data))
		if err != nil {
			return event, err
		}
		if len(line) == 0 && started {
			return event, nil
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		started = started || len(field) > 0 // a line with no field is a comment
		switch string(field) {
		case "event":
			event.Name = string(value)
		case "id":
			if bytes.IndexByte(value, 0) < 0 {
				event.ID = string(value)
			}
		case "retry":
			if milliseconds, err := strconv.ParseUint(string(value), 10, 32); err == nil {
				event.Retry = time.Duration(milliseconds) * time.Millisecond
			}
		case "data":
			if hasData {
				value = append(append(event.Data, '\n'), value...)
			}
			event.Data, hasData = value, true
		}
	}
}

// eventLine returns a line that ends in CR, LF or both, and gives up as soon as it is longer than limit.
func (r *Reader) eventLine(limit int) ([]byte, error) {
	var earlier [][]byte
	size := 0
	for {
		if _, err := r.reader.Peek(1); err != nil {
			return nil, err
		}
		chunk, _ := r.reader.Peek(r.reader.Buffered()) // neither this nor Discard can fail within the buffer
		if r.afterCR && chunk[0] == '\n' {
			chunk = chunk[1:]
			_, _ = r.reader.Discard(1)
		}
		line, _, _ := bytes.Cut(chunk, []byte("\n"))
		line, _, r.afterCR = bytes.Cut(line, []byte("\r"))
		size += len(line)
		if size > limit {
			return nil, TooLong(r.limit)
		}
		_, _ = r.reader.Discard(min(len(line)+1, len(chunk)))
		if len(line) < len(chunk) {
			return r.join(earlier, line), nil
		}
		last := len(earlier) - 1
		if last >= 0 && len(earlier[last]) < r.reader.Size() {
			earlier[last] = append(earlier[last], line...) // bytes that arrive one by one must not cost a piece each
		} else {
			earlier = append(earlier, bytes.Clone(line))
		}
	}
}
