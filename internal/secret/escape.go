package secret

import (
	"bytes"
	"encoding/hex"
	"html"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxEscapeDepth is how many layers of escapes a value is found under, as in a URL in JSON in a quoted error.
const maxEscapeDepth = 3

// escapeMarks begin the escapes that are understood: those of string literals, of URLs and of HTML.
const escapeMarks = `\%&`

type byteSet [256]bool

func (s *byteSet) add(text string) {
	for i := range len(text) {
		s[text[i]] = true
	}
}

// hasEscapeOf reports whether text has an escape for one of these bytes. It spares most text a decoded copy.
func hasEscapeOf(text []byte, wanted *byteSet) bool {
	var scratch [utf8.UTFMax]byte
	for at := nextMark(text); at < len(text); at = nextMark(text) {
		decoded, width := appendUnescaped(scratch[:0], text[at:])
		if width > 1 && wanted[decoded[0]] {
			return true
		}
		text = text[at+width:]
	}
	return false
}

// unescape takes one layer of escapes off text.
func unescape(text []byte) []byte {
	at := nextMark(text)
	plain := make([]byte, 0, len(text))
	for at < len(text) {
		var width int
		plain = append(plain, text[:at]...)
		plain, width = appendUnescaped(plain, text[at:])
		text = text[at+width:]
		at = nextMark(text)
	}
	return append(plain, text...)
}

// nextMark returns the index of the first of escapeMarks in text, or its length.
func nextMark(text []byte) int {
	for i, c := range text {
		if c == escapeMarks[0] || c == escapeMarks[1] || c == escapeMarks[2] {
			return i
		}
	}
	return len(text)
}

// placesBeforeUnescaping turns spans of unescape(text), which are in order and apart, into spans of text.
func placesBeforeUnescaping(text []byte, spans []Span) []Span {
	var scratch []byte
	at, plainAt := 0, 0
	advanceTo := func(plainOffset int) int {
		for plainAt < plainOffset {
			var width int
			scratch, width = appendUnescaped(scratch[:0], text[at:])
			at += width
			plainAt += len(scratch)
		}
		return at
	}
	for i, span := range spans {
		spans[i].Start = advanceTo(span.Start)
		spans[i].End = advanceTo(span.End)
	}
	return spans
}

// appendUnescaped appends what the escape at the start of text stands for, and returns its width.
// Any other byte stands for itself.
func appendUnescaped(out, text []byte) (_ []byte, width int) {
	switch text[0] {
	case '\\':
		return appendBackslashed(out, text)
	case '%':
		if value, ok := hexAfter(text, "%", 2); ok {
			return append(out, byte(value)), len("%00")
		}
	case '&':
		if character, width := entityAt(text); width > 0 {
			return append(out, character...), width
		}
	}
	return append(out, text[0]), 1
}

// appendBackslashed reads the escapes of JSON, and those that Go, Python and shells add to them.
func appendBackslashed(out, text []byte) (_ []byte, width int) {
	const unitWidth = len(`\u0000`)
	if unit, ok := hexAfter(text, `\u`, 4); ok {
		second, _ := hexAfter(text[unitWidth:], `\u`, 4)
		if pair := utf16.DecodeRune(unit, second); pair != utf8.RuneError {
			return utf8.AppendRune(out, pair), 2 * unitWidth
		}
		return utf8.AppendRune(out, unit), unitWidth
	}
	if value, ok := hexAfter(text, `\x`, 2); ok {
		return append(out, byte(value)), len(`\x00`)
	}
	if len(text) < 2 {
		return append(out, '\\'), 1
	}
	if i := strings.IndexByte("bfnrt", text[1]); i >= 0 {
		return append(out, "\b\f\n\r\t"[i]), 2
	}
	if isLetter(rune(text[1])) || isDigit(rune(text[1])) {
		return append(out, '\\'), 1
	}
	return append(out, text[1]), 2
}

// hexAfter reads a number of 2 or 4 hexadecimal digits, if text starts with prefix and these.
func hexAfter(text []byte, prefix string, digits int) (value rune, ok bool) {
	rest, found := bytes.CutPrefix(text, []byte(prefix))
	if !found || len(rest) < digits {
		return 0, false
	}
	var decoded [2]byte
	count, err := hex.Decode(decoded[:], rest[:digits])
	for _, b := range decoded[:count] {
		value = value<<8 | rune(b)
	}
	return value, err == nil
}

// entityAt reads an HTML character reference such as &amp; or &#39;. The width is 0 if there is none.
func entityAt(text []byte) (character string, width int) {
	const longest = len("&#x10FFFF;")
	width = bytes.IndexByte(text[:min(len(text), longest)], ';') + 1
	character = html.UnescapeString(string(text[:width]))
	if width == 0 || utf8.RuneCountInString(character) != 1 {
		return "", 0
	}
	return character, width
}

func isLetter(c rune) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

func isDigit(c rune) bool { return '0' <= c && c <= '9' }
