package tui

import (
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/toolgate/toolgate/internal/termtext"
)

// style is a list of SGR parameters.
type style string

const (
	plain     style = ""
	bold      style = "1"
	dim       style = "2"
	italic    style = "3"
	underline style = "4"
	struck    style = "9"
	red       style = "31"
	green     style = "32"
	yellow    style = "33"
	cyan      style = "36"
)

func (s style) and(more style) style {
	switch {
	case s == plain:
		return more
	case slices.Contains(strings.Split(string(s), ";"), string(more)):
		return s
	}
	return s + ";" + more
}

// tabStop is what a tab is drawn as, where columns must be counted.
const tabStop = "    "

// span is text of one style. It holds no control character but tabs.
type span struct {
	style style
	text  string
}

// line is a line of the screen. All text becomes one through styled, which spells out control characters.
type line []span

func styled(st style, text string) line {
	if text == "" {
		return nil
	}
	return line{{st, strings.ReplaceAll(termtext.Safe(text), "\n", `\n`)}}
}

// styledLines is styled for text of several lines.
func styledLines(st style, text string) (lines []line) {
	for _, part := range splitLines(text) {
		lines = append(lines, styled(st, part))
	}
	return lines
}

func splitLines(text string) []string {
	return strings.Split(strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n"), "\n")
}

func spaces(n int) line { return styled(plain, strings.Repeat(" ", max(0, n))) }

// indent puts first before the first line, and rest before the others. An empty line gains no spaces.
func indent(lines []line, first, rest line) []line {
	for i := range lines {
		if len(lines[i]) > 0 || strings.TrimSpace(first.paint(false)) != "" {
			lines[i] = slices.Concat(first, lines[i])
		}
		first = rest
	}
	return lines
}

func (l line) width() (columns int) {
	for _, s := range l {
		columns += uniseg.StringWidth(s.text) + strings.Count(s.text, tab)*len(tabStop)
	}
	return columns
}

func (l line) paint(colour bool) string {
	var out strings.Builder
	for _, s := range l {
		if colour && s.style != plain {
			out.WriteString("\x1b[" + string(s.style) + "m" + s.text + "\x1b[0m")
		} else {
			out.WriteString(s.text)
		}
	}
	return out.String()
}

// cell is a character as a person sees it, which may be several runes, and several columns wide.
type cell struct {
	span
	width int
}

func (l line) cells() (cells []cell) {
	for _, s := range l {
		for characters := uniseg.NewGraphemes(strings.ReplaceAll(s.text, tab, tabStop)); characters.Next(); {
			cells = append(cells, cell{span{s.style, characters.Str()}, characters.Width()})
		}
	}
	return cells
}

func joinCells(cells []cell) (l line) {
	var text strings.Builder
	for i, c := range cells {
		text.WriteString(c.text)
		if i+1 == len(cells) || cells[i+1].style != c.style {
			l = append(l, span{c.style, text.String()})
			text.Reset()
		}
	}
	return l
}

// split cuts a line into rows of at most width columns.
func (l line) split(width int) (rows []line) {
	cells := l.cells()
	start, used := 0, 0
	for i, c := range cells {
		if used+c.width > width && i > start {
			rows = append(rows, joinCells(cells[start:i]))
			start, used = i, 0
		}
		used += c.width
	}
	return append(rows, joinCells(cells[start:]))
}

// wrap breaks a line after a space or a wide character. A word longer than width, such as a URL, stays whole.
func (l line) wrap(width int) (rows []line) {
	if l.width() <= width {
		return []line{l}
	}
	cells := l.cells()
	// The row begins at start, and its last word at word. used and wordWidth are their widths so far.
	start, word, used, wordWidth := 0, 0, 0, 0
	for i, c := range cells {
		if used+c.width > width && c.text != " " && word > start {
			end := word
			for end > start && cells[end-1].text == " " {
				end--
			}
			rows = append(rows, joinCells(cells[start:end]))
			start, used = word, wordWidth
		}
		used += c.width
		wordWidth += c.width
		if c.text == " " || c.width > 1 {
			word, wordWidth = i+1, 0
		}
	}
	return append(rows, joinCells(cells[start:]))
}

func wrapAll(lines []line, width int) (rows []line) {
	for _, l := range lines {
		rows = append(rows, l.wrap(width)...)
	}
	return rows
}

func splitAll(lines []line, width int) (rows []line) {
	for _, l := range lines {
		rows = append(rows, l.split(width)...)
	}
	return rows
}

// lastOf returns the last n items, or all if there are fewer.
func lastOf[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }
