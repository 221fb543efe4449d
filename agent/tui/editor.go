package tui

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/toolgate/toolgate/internal/termtext"
)

// inlinePaste is the longest paste that is edited as if typed.
const inlinePaste = 400

// editor is text that is being typed. The cursor stands between before and after.
type editor struct {
	before, after string
	// pastes holds the text behind each label.
	pastes []string
}

func (e *editor) text() string { return e.before + e.after }

func (e *editor) isEmpty() bool { return e.before == "" && e.after == "" }

func (e *editor) set(text string) { e.before, e.after = text, "" }

// moveTo puts the cursor at a byte of the text.
func (e *editor) moveTo(at int) {
	text := e.text()
	e.before, e.after = text[:at], text[at:]
}

// deleteTo removes what lies between the cursor and a byte of the text.
func (e *editor) deleteTo(at int) {
	if at < len(e.before) {
		e.before = e.before[:at]
	} else {
		e.after = e.after[at-len(e.before):]
	}
}

// press acts on a key that edits, as in readline. It ignores any other.
func (e *editor) press(k key) {
	if k.pasted {
		e.before += e.label(k.text)
		return
	}
	switch k.text {
	case "\x1b[D", "\x1bOD", "\x02": // Left, Ctrl-B
		e.moveTo(e.previousCharacter())
	case "\x1b[C", "\x1bOC", "\x06": // Right, Ctrl-F
		e.moveTo(e.nextCharacter())
	case "\x1b[1;5D", "\x1b[1;3D", "\x1bb": // Ctrl-Left, Alt-Left, Alt-B
		e.moveTo(e.wordStart())
	case "\x1b[1;5C", "\x1b[1;3C", "\x1bf": // Ctrl-Right, Alt-Right, Alt-F
		e.moveTo(e.wordEnd())
	case "\x1b[H", "\x1bOH", "\x1b[1~", "\x01": // Home, Ctrl-A
		e.moveTo(e.lineStart())
	case "\x1b[F", "\x1bOF", "\x1b[4~", "\x05": // End, Ctrl-E
		e.moveTo(e.lineEnd())
	case "\x7f", "\b": // Backspace
		e.deleteTo(e.previousCharacter())
	case "\x1b[3~", ctrlD: // Delete
		e.deleteTo(e.nextCharacter())
	case "\x17", "\x1b\x7f": // Ctrl-W, Alt-Backspace
		e.deleteTo(e.wordStart())
	case "\x1bd": // Alt-D
		e.deleteTo(e.wordEnd())
	case "\x15": // Ctrl-U
		e.deleteTo(e.lineStart())
	case "\x0b": // Ctrl-K
		e.deleteTo(e.lineEnd())
	case "\x1b\r": // Alt-Enter
		e.before += "\n"
	default:
		if isPrintable(k.text) {
			e.before += k.text
		}
	}
}

func (e *editor) previousCharacter() (at int) {
	for characters := uniseg.NewGraphemes(e.before); characters.Next(); {
		at, _ = characters.Positions()
	}
	return at
}

func (e *editor) nextCharacter() int {
	character, _, _, _ := uniseg.FirstGraphemeClusterInString(e.after, -1)
	return len(e.before) + len(character)
}

const blanks = " \t\n"

func (e *editor) wordStart() int {
	return strings.LastIndexAny(strings.TrimRight(e.before, blanks), blanks) + 1
}

func (e *editor) wordEnd() int {
	rest := strings.TrimLeft(e.after, blanks)
	return len(e.text()) - len(rest) + strings.IndexAny(rest+" ", blanks)
}

func (e *editor) lineStart() int { return strings.LastIndexByte(e.before, '\n') + 1 }

func (e *editor) lineEnd() int { return len(e.before) + strings.IndexByte(e.after+"\n", '\n') }

// lineUp moves to the end of the line above, if there is one.
func (e *editor) lineUp() bool {
	start := e.lineStart()
	if start > 0 {
		e.moveTo(start - 1)
	}
	return start > 0
}

// lineDown moves to the end of the line below, if there is one.
func (e *editor) lineDown() bool {
	if !strings.Contains(e.after, "\n") {
		return false
	}
	e.moveTo(e.lineEnd() + 1)
	e.moveTo(e.lineEnd())
	return true
}

func isPrintable(text string) bool {
	return !strings.ContainsAny(text, "\n\t") && termtext.Safe(text) == text
}

// label returns what stands for a paste: the paste itself, if it is short and plain.
func (e *editor) label(paste string) string {
	if utf8.RuneCountInString(paste) <= inlinePaste && isPrintable(paste) {
		return paste
	}
	e.pastes = append(e.pastes, paste)
	return pasteLabel(len(e.pastes)-1, paste)
}

func pasteLabel(index int, text string) string {
	return fmt.Sprintf("[paste %d: %d lines]", index+1, len(splitLines(text)))
}

// expand puts each paste in the place of its label.
func (e *editor) expand(text string) string {
	var labels []string
	for i, paste := range e.pastes {
		labels = append(labels, pasteLabel(i, paste), paste)
	}
	return strings.NewReplacer(labels...).Replace(text)
}

// layout returns the rows that show the text behind a mark, and where in them the cursor is.
func (e *editor) layout(mark line, width int) (rows []line, cursor position) {
	room := width - mark.width() - 1 // the cursor needs a column at the end
	rowsOf := func(text string) (rows []line) {
		for part := range strings.SplitSeq(text, "\n") {
			rows = append(rows, styled(plain, part).split(room)...)
		}
		return rows
	}
	upToCursor := rowsOf(e.before)
	cursor = position{len(upToCursor) - 1, mark.width() + upToCursor[len(upToCursor)-1].width()}
	rows = rowsOf(e.text())
	cursor.row = min(cursor.row, len(rows)-1)
	return indent(rows, mark, spaces(mark.width())), cursor
}
