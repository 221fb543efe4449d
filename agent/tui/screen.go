package tui

import (
	"fmt"
	"io"
	"strings"
)

const (
	// A terminal shows what comes between these all at once.
	beginFrame, endFrame = "\x1b[?2026h", "\x1b[?2026l"
	// Without wrapping, a row stays one row even where the terminal takes a character to be wider than we do.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
	// tmux takes an erase from its top corner as clearing the screen, and keeps a copy. So the first row is erased alone.
	eraseBelow = "\r\x1b[K\x1b[C\x1b[J\r"
)

// position is a place in the footer.
type position struct{ row, column int }

// screen has two parts. Printed lines are written once and scroll away. Below them is the footer, which is drawn anew.
type screen struct {
	out           io.Writer
	colour        bool
	width, height int

	// printed holds the lines that the next draw will write. afterText is set unless the last of all was empty.
	printed   strings.Builder
	afterText bool

	// footer is as last drawn. above holds the widths of its rows above the cursor.
	footer string
	above  []int
	column int
}

func (s *screen) raw(text string) { _, _ = io.WriteString(s.out, text) }

func (s *screen) print(lines ...line) {
	for _, l := range lines {
		s.printed.WriteString(l.paint(s.colour) + "\r\n")
		s.afterText = len(l) > 0
	}
}

// gap prints an empty line, unless there is one already.
func (s *screen) gap() {
	if s.afterText {
		s.print(nil)
	}
}

// say prints a paragraph of toolgate's own.
func (s *screen) say(st style, text string) {
	s.gap()
	s.print(wrapAll(styledLines(st, text), s.width)...)
}

// draw writes what was printed, and then the footer. No row may be wider than the screen.
func (s *screen) draw(rows []line, cursor position) {
	// What scrolled off the top could not be erased.
	first := min(max(0, len(rows)-s.height), cursor.row)
	rows, cursor.row = rows[first:min(len(rows), first+s.height)], cursor.row-first

	painted := make([]string, len(rows))
	for i, row := range rows {
		painted[i] = row.paint(s.colour)
	}
	footer := wrapOff + strings.Join(painted, "\r\n") + wrapOn + "\r" + move('A', len(rows)-1-cursor.row) + move('C', cursor.column)
	if footer == s.footer && s.printed.Len() == 0 {
		return
	}
	s.raw(beginFrame + s.erase() + s.printed.String() + footer + endFrame)
	s.printed.Reset()
	s.footer, s.above, s.column = footer, nil, cursor.column
	for _, row := range rows[:cursor.row] {
		s.above = append(s.above, row.width())
	}
}

// clear empties the screen, and leaves the footer to the next draw.
func (s *screen) clear() {
	s.raw(s.erase() + "\x1b[H\x1b[2J")
	s.footer, s.above, s.column = "", nil, 0
}

// erase removes the footer. If the window has narrowed since, the terminal has folded its rows.
func (s *screen) erase() string {
	up := s.column / s.width
	for _, width := range s.above {
		up += max(1, (width+s.width-1)/s.width)
	}
	return move('A', up) + eraseBelow
}

// move moves the cursor up, with 'A', or right, with 'C'.
func move(direction byte, count int) string {
	if count <= 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%d%c", count, direction)
}
