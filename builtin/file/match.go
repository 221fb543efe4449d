package file

import (
	"bytes"
	"strings"
)

// maxPlaces bounds the list of matches, which could take many times the memory of the file.
const maxPlaces = 1_000_000

// span is a range of bytes in a text.
type span struct{ start, end int }

// locate finds old in text, where an LF in it matches CRLF too. If that finds nothing, it tries
// again with straight and curly quotes taken as equal, and reports the match as loose.
func locate(text []byte, old string, all bool) (spans []span, loose bool) {
	oldHasCR := strings.Contains(old, "\r")
	textHasCR := func() bool { return bytes.IndexByte(text, '\r') >= 0 } // only on demand: the text may be large
	if oldHasCR || !strings.Contains(old, "\n") || !textHasCR() {
		spans = occurrences(text, []byte(old), all)
	}
	if len(spans) == 0 && (oldHasCR || textHasCR()) {
		spans = foldedOccurrences(text, old, all, false)
	}
	if len(spans) == 0 && strings.ContainsAny(old, `'"‘’“”`) {
		return foldedOccurrences(text, old, all, true), true
	}
	return spans, false
}

// occurrences lists matches that do not overlap, up to one more than maxPlaces. Unless all are wanted, a lone
// match that overlaps another ("aa" in "aaa") counts as two, being ambiguous.
func occurrences(text, old []byte, all bool) []span {
	var spans []span
	for from := 0; len(spans) <= maxPlaces; {
		i := bytes.Index(text[from:], old)
		if i < 0 {
			break
		}
		spans = append(spans, span{from + i, from + i + len(old)})
		from += i + len(old)
	}
	if len(spans) == 1 && !all {
		from := spans[0].start + 1
		if i := bytes.Index(text[from:min(len(text), from+2*len(old))], old); i >= 0 {
			spans = append(spans, span{from + i, from + i + len(old)})
		}
	}
	return spans
}

// foldedOccurrences matches the folded forms, and maps the offsets back to text.
func foldedOccurrences(text []byte, old string, all, quotes bool) []span {
	folded := fold(text, quotes)
	spans := occurrences(folded, fold([]byte(old), quotes), all)
	raw, at := 0, 0
	advance := func(to int) int {
		for ; at < to; at++ {
			switch {
			case text[raw] != folded[at] && text[raw] == '\r':
				raw += len("\r\n")
			case text[raw] != folded[at]:
				raw += len("’")
			default:
				raw++
			}
		}
		return raw
	}
	for i, found := range spans {
		spans[i] = span{advance(found.start), advance(found.end)}
	}
	return spans
}

// fold turns each CRLF into LF and, if asked, each curly quote into a straight one. Either way the first byte changes, which shows where.
func fold(text []byte, quotes bool) []byte {
	pairs := []string{"\r\n", "\n"}
	if quotes {
		pairs = append(pairs, "‘", "'", "’", "'", "“", `"`, "”", `"`)
	}
	for i := 0; i < len(pairs); i += 2 {
		if bytes.Contains(text, []byte(pairs[i])) {
			text = bytes.ReplaceAll(text, []byte(pairs[i]), []byte(pairs[i+1]))
		}
	}
	return text
}

// keepQuotes returns next, with the file's own quotes in the start and end that it shares with old.
// So a loose match restyles no quote that the edit does not touch.
func keepQuotes(matched, old, next string) string {
	runes := func(text string) []rune { return []rune(strings.ReplaceAll(text, "\r\n", "\n")) }
	found, before, after := runes(matched), runes(old), runes(next)
	head := 0
	for ; head < min(len(before), len(after)) && before[head] == after[head]; head++ {
		after[head] = found[head]
	}
	for i, j := len(before)-1, len(after)-1; min(i, j) >= head && before[i] == after[j]; i, j = i-1, j-1 {
		after[j] = found[i]
	}
	return string(after)
}
