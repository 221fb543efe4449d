package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"
)

// ErrTooLong comes with the two ends of a line that passed the limit. The reader can go on.
var ErrTooLong = errors.New("the message is too long")

// Reader splits a stream into lines or server-sent events, of bounded size.
type Reader struct {
	reader *bufio.Reader
	limit  int
}

// NewReader reads from r, buffering that many bytes and holding no message longer than limit.
func NewReader(r io.Reader, buffer, limit int) *Reader {
	return &Reader{reader: bufio.NewReaderSize(r, buffer), limit: limit}
}

// Line returns the next line without its ending. The caller owns it.
func (r *Reader) Line() ([]byte, error) {
	const end = 512
	var line []byte
	for tooLong := false; ; {
		chunk, err := r.reader.ReadSlice('\n')
		if line = append(line, chunk...); len(line) > r.limit+1 || tooLong {
			line, tooLong = append(line[:end:end], line[len(line)-end:]...), true
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case tooLong:
			return line, ErrTooLong
		case len(line) > 0:
			return bytes.TrimRight(line, "\r\n"), nil
		default:
			return nil, err
		}
	}
}

// Event is a server-sent event.
type Event struct {
	Name, ID string
	Retry    time.Duration
	Data     []byte
}

// Event returns the next event. Its data may be empty.
func (r *Reader) Event() (Event, error) {
	var event Event
	for started := false; ; {
		line, err := r.Line()
		if err != nil {
			return event, err
		}
		if len(line) == 0 && started {
			return event, nil
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value, started = bytes.TrimPrefix(value, []byte(" ")), started || len(field) > 0
		switch string(field) {
		case "event":
			event.Name = string(value)
		case "id":
			event.ID = string(value)
		case "retry":
			milliseconds, _ := strconv.Atoi(string(value))
			event.Retry = time.Duration(milliseconds) * time.Millisecond
		case "data":
			if event.Data != nil {
				value = append(append(event.Data, '\n'), value...)
			}
			if event.Data = value; len(value) > r.limit {
				return event, ErrTooLong
			}
		}
	}
}
