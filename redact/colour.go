package redact

import (
	"bytes"
	"sort"

	"github.com/toolgate/toolgate/internal/secret"
)

// This file looks past a terminal's escape codes, which a program such as grep puts in the middle of a value to colour a part.

const escape = 0x1b

// codes are the escape codes that were taken out of a text, in order.
type codes []code

type code struct {
	// at is its place in what is left of the text, and removed the length of it and of all before it.
	at, removed int
}

// withoutCodes returns text as a terminal shows it. That is text itself if it has no codes.
func withoutCodes(text []byte) (shown []byte, taken codes) {
	if bytes.IndexByte(text, escape) < 0 {
		return text, nil
	}
	shown = make([]byte, 0, len(text))
	for i := 0; i < len(text); {
		length := codeLength(text[i:])
		if length == 0 {
			shown = append(shown, text[i])
			i++
			continue
		}
		i += length
		taken = append(taken, code{at: len(shown), removed: i - len(shown)})
	}
	return shown, taken
}

// codeLength is that of the control sequence or choice of characters (ECMA-48) at the start of text, or 0.
// A code that carries a text, such as a link, is left to be searched.
func codeLength(text []byte) int {
	if len(text) < 3 || text[0] != escape || text[1] != '[' && text[1] != '(' {
		return 0
	}
	end := 2
	for end < len(text) && ' ' <= text[end] && text[end] <= '?' {
		end++
	}
	if end == len(text) || text[end] < '@' || text[end] > '~' {
		return 0
	}
	return end + 1
}

// inOriginal returns where a part of the shown text is in the whole, with the codes inside it but not those around it.
func (c codes) inOriginal(shown secret.Span) secret.Span {
	return secret.Span{Start: c.placeOf(shown.Start), End: c.placeOf(shown.End-1) + 1}
}

func (c codes) placeOf(shown int) int {
	before := sort.Search(len(c), func(i int) bool { return c[i].at > shown })
	if before == 0 {
		return shown
	}
	return shown + c[before-1].removed
}
