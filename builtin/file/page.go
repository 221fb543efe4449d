package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// pageBytes keeps a result under the 25,000 tokens that clients accept.
	pageBytes      = 64 << 10
	largePageBytes = 8 << 20
	// maxLine is how much of a line is read in search of its end. No call could show more of it.
	maxLine = largePageBytes
)

// window is the part of a text that a call asks for.
type window struct {
	first, limit, maxBytes int
}

// page is a run of numbered lines.
type page struct {
	numbered     []byte
	first, count int
	// total is the number of lines in the file, or 0 if it is not known.
	total int
	// more is set if lines follow, and capped if the cap on bytes ended the page.
	more, capped bool
	// clipped is the length of the last line, if only its start fitted. Past maxLine it is not exact.
	clipped int
}

func (p *page) last() int { return p.first + p.count - 1 }

// readPage reads the window from a text of which skipped lines have gone by.
func readPage(ctx context.Context, text io.Reader, skipped int, w window) (*page, error) {
	reader := bufio.NewReaderSize(text, 16<<10)
	p := &page{first: w.first}
	var line []byte
	for number := skipped + 1; !p.more; number++ {
		keep, giveUpAfter := w.maxBytes, maxLine
		if number < w.first {
			keep, giveUpAfter = 0, math.MaxInt
		} else if p.count > 0 {
			giveUpAfter = keep // it is shown whole or not at all
		}
		var length int
		var err error
		line, length, err = readLine(ctx, reader, line[:0], keep, giveUpAfter)
		switch {
		case err != nil:
			return nil, err
		case length == 0:
			p.total = number - 1
			return p, nil
		case number < w.first:
		case p.count == w.limit && w.limit > 0:
			p.more = true
		case p.count > 0 && len(p.numbered)+length > w.maxBytes:
			p.more, p.capped = true, true
		default:
			p.add(line, length)
			if length > maxLine {
				return p, nil
			}
		}
	}
	return p, nil
}

// readLine appends at most keep bytes of the next line, and returns its length. It stops reading once that is over giveUpAfter.
func readLine(ctx context.Context, reader *bufio.Reader, line []byte, keep, giveUpAfter int) ([]byte, int, error) {
	for length := 0; ; {
		part, err := reader.ReadSlice('\n')
		length += len(part)
		line = append(line, part[:min(len(part), keep-len(line))]...)
		if err == nil || errors.Is(err, io.EOF) {
			return line, length, nil
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return nil, 0, err
		}
		if err := ctx.Err(); err != nil || length > giveUpAfter {
			return line, length, err
		}
	}
}

func (p *page) add(line []byte, length int) {
	if length > len(line) {
		p.clipped, p.capped = length, true
		// Drop the last character, which may be cut in two.
		end := len(line) - 1
		for end > len(line)-utf8.UTFMax && !utf8.RuneStart(line[end]) {
			end--
		}
		line = line[:end]
	}
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	p.count++
	p.numbered = append(strconv.AppendInt(p.numbered, int64(p.last()), 10), '\t')
	p.numbered = append(append(p.numbered, line...), '\n')
}

// String is the page with notes on all that it leaves out.
func (p *page) String() string {
	switch {
	case p.count == 0 && p.total == 0:
		return "[The file is empty.]"
	case p.count == 0:
		return fmt.Sprintf("[Offset %d is past the end: the file has %s.]", p.first, plural(p.total, "line"))
	}
	text := string(p.numbered[:len(p.numbered)-1])
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD") + "\n[Some bytes are not valid UTF-8 and are shown as \uFFFD. Edit leaves them as they are.]"
	}
	if p.clipped > maxLine {
		text += fmt.Sprintf("\n[Line %d has over %d MB and is cut. allow_large shows that much of it; Grep with -o finds a part. Any further lines start at offset=%d.]", p.last(), maxLine>>20, p.last()+1)
	} else if p.clipped > 0 {
		text += fmt.Sprintf("\n[Line %d has %d bytes and is cut. allow_large shows up to %d MB of it; Grep with -o finds a part.]", p.last(), p.clipped, largePageBytes>>20)
	}
	if p.more {
		var of string
		if p.total > 0 {
			of = fmt.Sprintf(" of %d", p.total)
		}
		text += fmt.Sprintf("\n[Lines %d-%d%s. Continue with offset=%d.]", p.first, p.last(), of, p.last()+1)
	}
	return text
}

// content is the page without numbers.
func (p *page) content() string {
	var out []byte
	for line := range bytes.Lines(p.numbered) {
		out = append(out, line[bytes.IndexByte(line, '\t')+1:]...)
	}
	return string(bytes.TrimSuffix(out, []byte("\n")))
}
