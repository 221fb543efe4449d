package tui

import (
	"bufio"
	"io"
	"slices"
	"strings"
)

const (
	pasteOn, pasteOff    = "\x1b[?2004h", "\x1b[?2004l"
	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
	escape, tab          = "\x1b", "\t"
	ctrlC, ctrlD, ctrlL  = "\x03", "\x04", "\x0c"
)

// key is a character, an escape sequence, or a whole paste.
type key struct {
	text   string
	pasted bool
}

func (k key) cancels() bool { return k.is(escape, ctrlC) }

func (k key) is(texts ...string) bool { return !k.pasted && slices.Contains(texts, k.text) }

func (k key) isEnter() bool { return k.is("\r", "\n") }

func (k key) isUp() bool { return k.is("\x1b[A", "\x1bOA", "\x10") }

func (k key) isDown() bool { return k.is("\x1b[B", "\x1bOB", "\x0e") }

func readKeys(in io.Reader, keys chan<- key) {
	defer close(keys)
	reader := bufio.NewReader(in)
	for {
		r, _, err := reader.ReadRune()
		if err != nil {
			return
		}
		k := key{text: string(r)}
		// A sequence arrives all at once. The Escape key arrives alone.
		next, _ := reader.Peek(min(1, reader.Buffered()))
		continues := len(next) == 1 && string(next) != escape
		if k.text == escape && continues {
			k.text += readSequence(reader)
		}
		if k.text == pasteStart {
			k = key{text: readPaste(reader), pasted: true}
		}
		keys <- k
	}
}

func readSequence(reader *bufio.Reader) string {
	var sequence []byte
	for {
		b, err := reader.ReadByte()
		sequence = append(sequence, b)
		// After "[" or "O" a sequence runs up to a final byte. Any other is one byte long.
		isLong := sequence[0] == '[' || sequence[0] == 'O'
		isFinalByte := len(sequence) > 1 && b >= '@'
		if err != nil || !isLong || isFinalByte {
			return string(sequence)
		}
	}
}

func readPaste(reader *bufio.Reader) string {
	var text strings.Builder
	for !strings.HasSuffix(text.String(), pasteEnd) {
		part, err := reader.ReadString('~')
		text.WriteString(part)
		if err != nil {
			break
		}
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimSuffix(text.String(), pasteEnd))
}
