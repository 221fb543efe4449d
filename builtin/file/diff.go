package file

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

const (
	contextLines = 3
	// maxCompared bounds the text of a diff, as comparing takes some thirty times its size.
	maxCompared = 2 << 20
	// cutNote ends a hunk after which the diff is incomplete. Diffs mark their remarks with a backslash.
	cutNote = `\ The change is too large to show in full.`
)

// hunk is part of a diff, in the form that hooks receive.
type hunk struct {
	OldStart int      `json:"oldStart"`
	OldLines int      `json:"oldLines"`
	NewStart int      `json:"newStart"`
	NewLines int      `json:"newLines"`
	Lines    []string `json:"lines"`
}

// diff compares only the stretch that differs, so a small change to a large file is cheap.
func diff(before, after []byte, context int) []hunk {
	head, tail := commonEnds(before, after)
	around := widen(before, span{head, len(before) - tail}, context)
	first := lineNumber(before, around.start)
	before, after = before[around.start:around.end], after[around.start:len(after)-(len(before)-around.end)]
	if len(before)+len(after) > maxCompared {
		return []hunk{{first, countLines(before), first, countLines(after), slices.Concat(markedStart("-", before), markedStart("+", after), []string{cutNote})}}
	}
	old := string(before)
	compared, err := udiff.ToUnifiedDiff("", "", old, udiff.Lines(old, string(after)), context)
	if err != nil {
		panic(err) // the edits were computed from this very text
	}
	hunks := []hunk{}
	skipped, growth := first-1, 0
	for _, found := range compared.Hunks {
		h := hunk{OldStart: skipped + found.FromLine, NewStart: skipped + found.FromLine + growth}
		for _, line := range found.Lines {
			mark := " "
			switch line.Kind {
			case udiff.Delete:
				mark = "-"
				h.OldLines++
			case udiff.Insert:
				mark = "+"
				h.NewLines++
			default:
				h.OldLines++
				h.NewLines++
			}
			h.Lines = append(h.Lines, mark+trimEnding(line.Content))
		}
		growth += h.NewLines - h.OldLines
		hunks = append(hunks, h)
	}
	return hunks
}

// widen extends a span to whole lines, and by so many more on each side.
func widen(text []byte, at span, lines int) span {
	at = span{lineStart(text, at.start), lineEnd(text, at.end)}
	for range lines {
		at = span{lineStart(text, max(0, at.start-1)), lineEnd(text, at.end)}
	}
	return at
}

// markedStart returns, each after mark, the first lines of a text that is too large to compare.
func markedStart(mark string, text []byte) (lines []string) {
	for line := range bytes.Lines(text[:min(len(text), pageBytes)]) {
		lines = append(lines, mark+trimEnding(string(line)))
	}
	return lines
}

// replacedSpan is a part of the old text that an edit replaced.
type replacedSpan struct {
	span
	// growth is how many bytes longer the new text is, from its start to the end of this part.
	growth int
}

// diffSpans is diff where the places are known. It stays exact however many they are and however far apart.
func diffSpans(before, after []byte, places []replacedSpan) []hunk {
	hunks := []hunk{}
	// skipped counts the lines of before up to the offset counted, and compared the bytes compared so far.
	var counted, skipped, addedLines, addedBytes, compared int
	for len(places) > 0 {
		if compared > maxCompared && len(hunks) > 0 {
			last := &hunks[len(hunks)-1]
			last.Lines = append(last.Lines, cutNote)
			break
		}
		n := 1 // places whose context could touch are compared together
		for n < len(places) && bytes.Count(before[places[n-1].end:places[n].start], []byte("\n")) <= 2*contextLines+1 {
			n++
		}
		around := widen(before, span{places[0].start, places[n-1].end}, contextLines)
		growth := places[n-1].growth
		old, next := before[around.start:around.end], after[around.start+addedBytes:around.end+growth]
		skipped += bytes.Count(before[counted:around.start], []byte("\n"))
		counted = around.start
		for _, h := range diff(old, next, contextLines) {
			h.OldStart += skipped
			h.NewStart += skipped + addedLines
			hunks = append(hunks, h)
		}
		addedLines += countLines(next) - countLines(old)
		addedBytes = growth
		compared += len(old) + len(next)
		places = places[n:]
	}
	return hunks
}

func unified(hunks []hunk) string {
	var out strings.Builder
	for _, h := range hunks {
		fmt.Fprintf(&out, "@@ -%d,%d +%d,%d @@\n%s\n", h.OldStart, h.OldLines, h.NewStart, h.NewLines, strings.Join(h.Lines, "\n"))
	}
	return out.String()
}

// excerpt keeps the start of a text, for a result that must stay short.
func excerpt(text string, maxLines int) string {
	const maxWidth = 200
	lines := strings.SplitN(strings.TrimSuffix(text, "\n"), "\n", maxLines+1)
	if len(lines) > maxLines {
		lines[maxLines] = "[Read shows the rest.]"
	}
	for i, line := range lines {
		if len(line) > maxWidth {
			lines[i] = strings.ToValidUTF8(line[:maxWidth], "") + "…"
		}
	}
	return strings.ToValidUTF8(strings.Join(lines, "\n"), "\uFFFD")
}

func trimEnding(line string) string {
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
}

func lineStart(text []byte, offset int) int {
	return bytes.LastIndexByte(text[:offset], '\n') + 1
}

// lineEnd is the offset just past the next newline, or the end of the text.
func lineEnd(text []byte, offset int) int {
	if i := bytes.IndexByte(text[offset:], '\n'); i >= 0 {
		return offset + i + 1
	}
	return len(text)
}

func lineNumber(text []byte, offset int) int {
	return bytes.Count(text[:offset], []byte("\n")) + 1
}

func countLines(text []byte) int {
	if len(text) == 0 {
		return 0
	}
	return lineNumber(text, len(text)-1)
}

// commonEnds counts the bytes that a and b share at their start and, of the rest, at their end.
func commonEnds(a, b []byte) (head, tail int) {
	most := min(len(a), len(b))
	for _, step := range []int{4096, 1} {
		for head+step <= most && bytes.Equal(a[head:head+step], b[head:head+step]) {
			head += step
		}
	}
	for _, step := range []int{4096, 1} {
		for head+tail+step <= most && bytes.Equal(a[len(a)-tail-step:len(a)-tail], b[len(b)-tail-step:len(b)-tail]) {
			tail += step
		}
	}
	return head, tail
}
