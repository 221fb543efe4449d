package file

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/toolgate/toolgate/internal/undo"
)

const contextLines = 3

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
	head, tail := undo.CommonEnds(before, after)
	head = lineStart(before, head)
	end := lineEnd(before, len(before)-tail)
	for range context {
		head, end = lineStart(before, max(0, head-1)), lineEnd(before, end)
	}
	old, next := string(before[head:end]), string(after[head:len(after)-(len(before)-end)])
	compared, err := udiff.ToUnifiedDiff("", "", old, udiff.Lines(old, next), context)
	if err != nil {
		panic(err) // the edits were computed from this very text
	}
	hunks := []hunk{}
	skipped, growth := lineNumber(before, head)-1, 0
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
