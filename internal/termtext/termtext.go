// Package termtext makes other people's text safe to show to a person.
package termtext

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Safe spells out the characters that could move the cursor, recolour or reorder text. Newlines and tabs stay.
func Safe(text string) string {
	if !strings.ContainsFunc(text, unsafe) && utf8.ValidString(text) {
		return text
	}
	var out strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if unsafe(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Line is Safe on one line of at most width characters.
func Line(text string, width int) string {
	text, _ = Clip(text, width*utf8.UTFMax+1)
	runes := []rune(strings.NewReplacer("\n", `\n`, "\t", " ").Replace(Safe(text)))
	if len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return string(runes)
}

// Summary is Line for prose: each run of white space becomes one space.
func Summary(text string, width int) string {
	return Line(strings.Join(strings.Fields(text), " "), width)
}

// Clip returns at most limit bytes of text, ending on a whole character, and whether it cut.
func Clip(text string, limit int) (string, bool) {
	if len(text) <= limit {
		return text, false
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit], true
}

func unsafe(r rune) bool {
	if r == '\n' || r == '\t' {
		return false
	}
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
}
