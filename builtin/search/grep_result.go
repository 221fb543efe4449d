package search

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/toolgate/toolgate/tool"
)

type grepResponse struct {
	Mode          string   `json:"mode"`
	NumFiles      int      `json:"numFiles"`
	Filenames     []string `json:"filenames"`
	Content       string   `json:"content,omitempty"`
	NumLines      int      `json:"numLines,omitempty"`
	NumMatches    int      `json:"numMatches,omitempty"`
	AppliedLimit  int      `json:"appliedLimit,omitempty"`
	AppliedOffset int      `json:"appliedOffset,omitempty"`
}

// page is the part of the output that the call asked for.
type page struct {
	text string
	// lines are shown, of seen that came before the page ended.
	lines, seen int
	// more is set if the limit ended the page, and overflow if the cap on bytes did.
	more, overflow bool
}

func (g *grepSearch) page(outputs []*output) (p page) {
	var text strings.Builder
	size := 0
	if g.limit == 0 {
		for _, out := range outputs {
			size += len(out.text)
		}
		text.Grow(min(size, maxOutput))
		size = 0
	}
	for _, out := range outputs {
		for line := range bytes.Lines(out.text) {
			first := size == 0
			size += len(line)
			if first && g.hasContext() && string(line) == separator {
				continue
			}
			p.more = g.limit > 0 && p.lines == g.limit
			if p.more {
				break
			}
			p.overflow = size > maxOutput
			if p.overflow {
				break
			}
			p.seen++
			if p.seen > g.offset {
				text.Write(line)
				p.lines++
			}
		}
		if p.more || p.overflow {
			break
		}
	}
	p.text = strings.TrimSuffix(text.String(), "\n")
	return p
}

func (g *grepSearch) result(outputs []*output) *tool.Result {
	shown := g.page(outputs)
	var files, matches int
	for _, out := range outputs {
		files, matches = files+out.files, matches+out.matches
	}
	result := tool.Text(strings.TrimPrefix(shown.text+g.notes(shown, files, matches), "\n"))
	result.Response = tool.Respond(func() grepResponse {
		response := grepResponse{Mode: g.mode, Filenames: []string{}, AppliedOffset: g.offset}
		if shown.more {
			response.AppliedLimit = g.limit
		}
		switch {
		case g.mode == modeContent:
			response.Content, response.NumLines = shown.text, shown.lines
		case g.mode == modeCount:
			response.Content, response.NumFiles, response.NumMatches = shown.text, files, matches
		case shown.lines > 0:
			response.Filenames, response.NumFiles = strings.Split(shown.text, "\n"), shown.lines
		}
		return response
	})
	return result
}

// notes is the lines that follow the page, each led by a newline.
func (g *grepSearch) notes(shown page, files, matches int) string {
	var notes strings.Builder
	note := func(format string, args ...any) { fmt.Fprintf(&notes, "\n"+format, args...) }
	switch {
	case shown.overflow:
		note("[Cut at %d MB. Narrow the pattern, path or glob for the rest.]", maxOutput>>20)
	case shown.more:
		note("[More follow. Continue with offset=%d, or set head_limit=0 for all.]", shown.seen)
	case shown.seen == 0:
		note("No matches found.")
		if g.skipped.ignored.Load() {
			note("[Ignored files (.gitignore, .ignore) were skipped. Name a file or folder in path to search it.]")
		}
		if g.skipped.binary.Load() {
			note("[Binary files were skipped. Name one in path to search it.]")
		}
	case shown.lines == 0:
		note("[Offset %d is past the end: the output has %d lines.]", g.offset, shown.seen)
	}
	if g.mode == modeCount && files > 0 {
		note("[Total: matches %d, files %d.]", matches, files)
	}
	if g.skipped.unreadable.Load() && !shown.more {
		note("[Some files or folders could not be read, for want of permission or for their size or depth.]")
	}
	return notes.String()
}
