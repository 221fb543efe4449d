package tree

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"

	"golang.org/x/text/encoding/unicode"

	"github.com/toolgate/toolgate/builtin/search/offheap"
)

const (
	// windowSize is small enough that text is still in the processor's cache when it is searched.
	windowSize = 64 << 10
	// MaxWindow bounds a line, and a file that has to be seen whole.
	MaxWindow = 256 << 20
)

// Why a file's text is not all there.
var (
	ErrBinary   = errors.New("binary file")
	ErrTooLarge = errors.New("too large to hold in memory")
)

// Text reads files as windows of whole lines, in one buffer that it reuses.
// It drops a byte order mark and decodes UTF-16. A NUL makes a file binary:
// all of it if within the first window, and otherwise from that line on.
type Text struct {
	// KeepBinary reads binary files as text, and sets SawBinary.
	KeepBinary, SawBinary bool
	// Start is the offset in the file of the first window, or -1 if the text is decoded, and so has other offsets than the file.
	Start int64

	source  io.Reader
	section section
	buffer  []byte
	// The buffer holds the last window up to given, and then part of a line up to filled.
	given, filled int
	atTop         bool
	err           error // what follows the buffered text
}

// section reads a range of a file.
type section struct {
	file        File
	offset, end int64
}

func (s *section) Read(buffer []byte) (int, error) {
	n, err := s.file.readAt(buffer[:min(int64(len(buffer)), s.end-s.offset)], s.offset)
	if err != nil {
		return 0, err
	}
	// Trusting the size saves a call for each file. Those in /proc give a wrong one.
	s.offset += int64(n)
	if n == 0 || s.offset == s.end || s.offset == s.file.Size {
		return n, io.EOF
	}
	return n, nil
}

// Reset starts on a whole file.
func (t *Text) Reset(file File) { t.ResetRange(file, 0, math.MaxInt64) }

// ResetRange starts on some of a file's lines.
func (t *Text) ResetRange(file File, start, end int64) {
	if t.buffer == nil {
		t.buffer = make([]byte, windowSize)
	}
	t.section = section{file, start, end}
	t.source, t.Start, t.atTop = &t.section, start, start == 0
	t.given, t.filled, t.err, t.SawBinary = 0, 0, nil, false
}

// Next returns the last keep bytes of the previous window, and then one or more
// further lines. With an error, which is io.EOF at the end, there are only the kept bytes.
func (t *Text) Next(keep int) ([]byte, error) {
	if keep < t.given {
		t.filled = copy(t.buffer, t.buffer[t.given-keep:t.filled])
	}
	for t.given = keep; t.given == keep; {
		if t.err != nil {
			return t.buffer[:keep], t.err
		}
		from := t.fill()
		if errors.Is(t.err, io.EOF) {
			t.given = t.filled
		} else if i := bytes.LastIndexByte(t.buffer[from:t.filled], '\n'); i >= 0 {
			t.given = from + i + 1
		}
	}
	return t.buffer[:t.given], nil
}

// All passes the whole text to use as one window. It must come straight after a reset.
func (t *Text) All(use func(text []byte) error) error {
	const large = 1 << 20
	size := int(min(t.section.file.Size, t.section.end-t.section.offset, MaxWindow)) + windowSize
	if size > large {
		usual := t.buffer
		block, err := offheap.Make[byte](size)
		if err != nil {
			return err
		}
		t.buffer = block
		defer func() {
			t.buffer = usual
			offheap.Free(block)
		}()
	}
	for kept := 0; ; {
		window, err := t.Next(kept)
		kept = len(window)
		switch {
		case err == nil:
		case kept > 0 && (errors.Is(err, io.EOF) || errors.Is(err, ErrBinary)):
			return cmp.Or(use(window), err)
		default:
			return err
		}
	}
}

// fill reads once more, and returns where the new bytes start.
func (t *Text) fill() (from int) {
	from = t.filled
	if from >= MaxWindow {
		t.err = ErrTooLarge
		return from
	}
	if len(t.buffer)-from < windowSize/2 {
		size := 2 * len(t.buffer)
		if size >= MaxWindow {
			size = MaxWindow + windowSize
		}
		t.buffer = append(make([]byte, 0, size), t.buffer[:from]...)[:size]
	}
	var n int
	n, t.err = t.source.Read(t.buffer[from:min(len(t.buffer), from+windowSize)])
	t.filled += n
	first := t.atTop
	t.atTop = false
	if first && t.dropBOM() {
		return 0
	}
	if i := bytes.IndexByte(t.buffer[from:t.filled], 0); i >= 0 {
		t.SawBinary = true
		if !t.KeepBinary {
			t.filled, t.err = from+i, ErrBinary
			if first {
				t.filled = 0
			}
		}
	}
	return from
}

// dropBOM handles a byte order mark, and reports whether reading has to start over.
func (t *Text) dropBOM() bool {
	const utf8Mark = "\uFEFF"
	switch head := t.buffer[:t.filled]; {
	case bytes.HasPrefix(head, []byte(utf8Mark)):
		t.filled, t.Start = copy(head, head[len(utf8Mark):]), int64(len(utf8Mark))
	case bytes.HasPrefix(head, []byte("\xFF\xFE")), bytes.HasPrefix(head, []byte("\xFE\xFF")):
		t.section.offset, t.filled, t.err, t.Start = 0, 0, nil, -1
		t.source = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(&t.section)
		return true
	}
	return false
}
