// Package secret finds secrets in text, and masks them.
//
// Finding is apart from replacing: [Masker.Find] says where the secrets are, so a
// caller can put a placeholder of its own in the place of each.
package secret

import (
	"bytes"
	"slices"
	"strings"
)

// Placeholder stands where a secret was.
const Placeholder = "[masked]"

// MinBytes is the length of the shortest value that is masked. A shorter one would turn up in ordinary text.
const MinBytes = 8

// Span is the place of a secret in a text: text[Start:End].
type Span struct{ Start, End int }

// Masker finds known values, however they are escaped, and whatever its patterns match.
// The zero value finds nothing. It is safe for concurrent use.
type Masker struct {
	values   [][]byte
	patterns Patterns
	// telling holds the bytes whose escapes can hide a value: the values' own, and those that begin a further escape.
	telling byteSet
	// starts rules out most text at a glance. It is nil while there are no values.
	starts *gramSet
}

// NewMasker returns a masker for these values and patterns. Values shorter than MinBytes are left out.
func NewMasker(values []string, patterns Patterns) *Masker {
	var forms []string
	for _, value := range values {
		forms = append(forms, formsOf(value)...)
	}
	slices.Sort(forms)
	m := &Masker{patterns: patterns}
	for _, form := range slices.Compact(forms) {
		if len(form) >= MinBytes {
			m.values = append(m.values, []byte(form))
			m.telling.add(form)
		}
	}
	m.telling.add(escapeMarks)
	if m.values != nil {
		m.starts = gramsOf(m.values)
	}
	return m
}

// formsOf returns what to search for to find a value. A value that itself
// seems to hold an escape loses it when the text around it is unescaped.
func formsOf(value string) []string {
	forms := []string{value, strings.ReplaceAll(value, " ", "+")} // as in a URL's query
	text := []byte(value)
	for range maxEscapeDepth {
		text = unescape(text)
		forms = append(forms, string(text))
	}
	return forms
}

// FindPlain is Find for the known values as they stand, with no escapes undone.
func (m *Masker) FindPlain(text []byte) []Span { return merge(m.findValues(text, 0)) }

// Find returns the places of the secrets in text, in order. No two overlap.
func (m *Masker) Find(text []byte) []Span {
	if len(text) < MinBytes {
		return nil
	}
	spans := m.findValues(text, maxEscapeDepth)
	spans = append(spans, m.patterns.find(text)...)
	return merge(spans)
}

// findValues looks for the known values in text, and under up to depth layers of escapes.
func (m *Masker) findValues(text []byte, depth int) []Span {
	var spans []Span
	if m.starts != nil && m.starts.meets(text) {
		for _, value := range m.values {
			spans = appendOccurrences(spans, text, value)
		}
	}
	if len(m.values) == 0 || depth == 0 || !hasEscapeOf(text, &m.telling) {
		return spans
	}
	escaped := merge(m.findValues(unescape(text), depth-1))
	return append(spans, placesBeforeUnescaping(text, escaped)...)
}

func appendOccurrences(spans []Span, text, value []byte) []Span {
	for from := 0; ; {
		at := bytes.Index(text[from:], value)
		if at < 0 {
			return spans
		}
		start := from + at
		from = start + len(value)
		spans = append(spans, Span{start, from})
	}
}

// merge sorts spans and joins those that overlap.
func merge(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return a.Start - b.Start })
	merged := spans[:0]
	for _, span := range spans {
		last := len(merged) - 1
		if last >= 0 && span.Start < merged[last].End {
			merged[last].End = max(merged[last].End, span.End)
		} else {
			merged = append(merged, span)
		}
	}
	return merged
}

// Text returns text with its secrets masked.
func (m *Masker) Text(text string) string {
	return m.Prefix(text, len(text))
}

// Prefix returns text[:length] with its secrets masked, including one that the cut divides.
func (m *Masker) Prefix(text string, length int) string {
	spans := m.Find([]byte(text))
	if len(spans) == 0 {
		return text[:length]
	}
	var out strings.Builder
	done := 0
	for _, span := range spans {
		if span.Start >= length {
			break
		}
		out.WriteString(text[done:span.Start])
		out.WriteString(Placeholder)
		done = min(span.End, length)
	}
	out.WriteString(text[done:length])
	return out.String()
}

// MayHold is a quick test that every text with a secret passes, and little other text.
// It also serves for the inside of a JSON string that is still escaped.
func (m *Masker) MayHold(text []byte) bool {
	if len(text) < MinBytes {
		return false
	}
	return m.patterns.hinted(text) != 0 || len(m.findValues(text, maxEscapeDepth+1)) > 0
}
