package search

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/toolgate/toolgate/builtin/search/pattern"
)

const (
	// A longer line is cut to this many bytes, starting a little before its first match.
	maxLineWidth = 500
	leadIn       = 100

	separator = "--\n"
)

// output is the lines that one batch of files gave.
type output struct {
	text           []byte
	lines          int
	files, matches int
}

// printer writes matches and their context in ripgrep's format.
type printer struct {
	*query
	matcher *pattern.Matcher
	name    func(path string) string

	out  *output
	path string
	// shown is the file's name in the result, once it is needed.
	shown string
	// number is the line number at the window's offset counted.
	number, counted int
	// printed is the offset up to which the window has been dealt with, and last the number of the last line written.
	printed, last int
	// afterLeft is how many lines of context are still to follow the last match.
	afterLeft int
}

func (p *printer) startFile(path string, out *output) {
	p.out, p.path, p.shown = out, path, ""
	p.last, p.afterLeft = -1, 0
}

func (p *printer) startText(skipped int) { p.number, p.counted, p.printed = skipped+1, 0, 0 }

func (p *printer) full() bool { return p.enough(p.out.lines, len(p.out.text)) }

func (p *printer) endFile(matches int) {
	if matches == 0 {
		return
	}
	p.out.files++
	p.out.matches += matches
	switch p.mode {
	case modeFiles:
		p.endLine(p.startLine())
	case modeCount:
		p.endLine(strconv.AppendInt(append(p.startLine(), ':'), int64(matches), 10))
	}
}

func (p *printer) binaryMatch() { p.endLine(append(p.startLine(), ": binary file matches"...)) }

func (p *printer) startLine() []byte {
	if p.shown == "" {
		p.shown = p.name(p.path)
	}
	return append(p.out.text, p.shown...)
}

func (p *printer) endLine(text []byte) {
	text = append(text, '\n')
	p.out.text = text
	p.out.lines++
}

func (p *printer) matchingLine(window []byte, start, end int) {
	p.contextBefore(window, start)
	line := bytes.TrimSuffix(window[start:end], []byte("\n"))
	if !p.onlyMatches && len(line) <= maxLineWidth {
		p.write(window, start, ':', line, 0)
	} else {
		for from, to := range p.matcher.Matches(line) {
			if !p.onlyMatches {
				p.write(window, start, ':', line, from)
				break
			}
			p.write(window, start, ':', line[from:to], 0)
			if p.full() {
				break
			}
		}
	}
	p.printed, p.afterLeft = end, p.after
}

// matchingSpan prints the lines that a match touches, unless an earlier match has.
func (p *printer) matchingSpan(text []byte, start, end int) {
	at := start
	if !p.onlyMatches {
		at = p.printed
		if start >= p.printed {
			at += bytes.LastIndexByte(text[p.printed:start], '\n') + 1
		}
	}
	if start >= p.printed {
		p.contextBefore(text, p.printed+bytes.LastIndexByte(text[p.printed:start], '\n')+1)
	}
	for at < max(end, start+1) && at < len(text) && !p.full() {
		next := p.printed
		if at >= next {
			next = lineEnd(text, at)
		}
		if !p.onlyMatches {
			p.write(text, at, ':', text[at:next], max(0, start-at))
		} else if part := text[at:min(next, end)]; len(bytes.TrimRight(part, "\r\n")) > 0 {
			p.write(text, at, ':', part, 0)
		}
		at, p.printed = next, next
	}
	p.afterLeft = p.after
}

// contextBefore prints the rest of the last match's context, and then that before the line at start.
func (p *printer) contextBefore(window []byte, start int) {
	p.contextAfter(window, start)
	for at := p.linesBack(window, start); at < start && !p.full(); {
		at = p.contextLine(window, at)
	}
}

func (p *printer) contextAfter(window []byte, limit int) {
	for ; p.afterLeft > 0 && p.printed < limit && !p.full(); p.afterLeft-- {
		p.printed = p.contextLine(window, p.printed)
	}
}

func (p *printer) contextLine(window []byte, start int) (end int) {
	end = lineEnd(window, start)
	p.write(window, start, '-', window[start:end], 0)
	return end
}

// linesBack returns where the context before the line at offset starts.
func (p *printer) linesBack(window []byte, offset int) int {
	for i := 0; i < p.before && offset > p.printed; i++ {
		offset = bytes.LastIndexByte(window[:offset-1], '\n') + 1
	}
	return offset
}

// endWindow returns how many bytes the next window must keep as context.
func (p *printer) endWindow(window []byte) (keep int) {
	p.contextAfter(window, len(window))
	from := p.linesBack(window, len(window))
	p.startText(p.numberAt(window, from) - 1)
	return len(window) - from
}

func (p *printer) numberAt(window []byte, offset int) int {
	p.number += bytes.Count(window[p.counted:offset], []byte("\n"))
	p.counted = offset
	return p.number
}

// write prints text as the line at offset. If it is too long, the part around focus is kept.
func (p *printer) write(window []byte, offset int, mark byte, text []byte, focus int) {
	number := p.numberAt(window, offset)
	if p.hasContext() && number > p.last+1 {
		p.out.text = append(p.out.text, separator...)
		p.out.lines++
	}
	p.last = number
	line := append(p.startLine(), mark)
	if p.numbered {
		line = append(strconv.AppendInt(line, int64(number), 10), mark)
	}
	text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
	if len(text) > maxLineWidth {
		text = clip(text, focus)
	}
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	}
	p.endLine(append(line, text...))
}

func clip(line []byte, focus int) []byte {
	start := min(max(0, focus-leadIn), len(line)-maxLineWidth)
	var lead string
	if start > 0 {
		lead = "…"
	}
	part := bytes.ToValidUTF8(line[start:start+maxLineWidth], nil)
	return fmt.Appendf(nil, "%s%s [cut from a line of %d bytes; Read shows more]", lead, part, len(line))
}

// lineEnd is the offset just past the next newline, or the end of the text.
func lineEnd(text []byte, offset int) int {
	line, _, found := bytes.Cut(text[offset:], []byte("\n"))
	if found {
		offset++
	}
	return offset + len(line)
}
