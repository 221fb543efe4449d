package tui

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
)

// style is an SGR parameter.
type style string

const (
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

const (
	resultLines   = 12
	diffLines     = 60
	lineWidth     = 300
	streamedBytes = 1 << 20
	gutter        = "  │ "
)

// screen draws events. All text passes through paint, which spells out control characters.
type screen struct {
	out    io.Writer
	colour bool
	// midLine is set while the cursor is not at the start of a line.
	midLine bool
	// returned is set when a tool's output last sent a carriage return, so that what follows replaces the line.
	returned bool
	// streamed is the start of the output shown so far for each running call.
	streamed map[string]string
}

func (s *screen) raw(text string) { _, _ = io.WriteString(s.out, text) }

func (s *screen) paint(st style, text string) string {
	text = termtext.Safe(text)
	if st == "" || !s.colour {
		return text
	}
	return "\x1b[" + string(st) + "m" + text + "\x1b[0m"
}

// write goes on from the cursor, starting each new line with margin.
func (s *screen) write(st style, margin, text string) {
	var out strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(text, "\r\n", "\n")) {
		if !s.midLine && margin != "" {
			out.WriteString(s.paint(dim, margin))
		}
		line, ends := strings.CutSuffix(line, "\n")
		out.WriteString(s.paint(st, line))
		if ends {
			out.WriteString("\r\n")
		}
		s.midLine = !ends
	}
	s.raw(out.String())
}

// output writes what a running tool prints. A progress bar can redraw its own line, and no other.
func (s *screen) output(text string) {
	for i, part := range strings.Split(text, "\r") {
		s.returned = s.returned || i > 0
		if part == "" {
			continue
		}
		if s.returned && s.midLine && part[0] != '\n' {
			s.raw("\r\x1b[K")
			s.midLine = false
		}
		s.returned = false
		s.write(dim, gutter, part)
	}
}

// lastDrawn is what a line ends up as, once a progress bar has redrawn it.
func lastDrawn(line string) string {
	line = strings.TrimRight(line, "\r")
	return line[strings.LastIndexByte(line, '\r')+1:]
}

func (s *screen) endLine() {
	s.returned = false
	if s.midLine {
		s.write("", "", "\n")
	}
}

func (s *screen) line(st style, text string) {
	s.endLine()
	s.write(st, "", strings.TrimRight(text, "\n")+"\n")
}

// lead writes all but the last line of a prompt, and returns that.
func (s *screen) lead(prompt string) string {
	at := strings.LastIndexByte(prompt, '\n') + 1
	s.write("", "", prompt[:at])
	return prompt[at:]
}

// question is never shortened: the person must see all that they approve.
func (s *screen) question(message string) {
	s.line(yellow, "\n? Your answer is needed")
	inDiff := false
	for line := range strings.Lines(message + "\n") {
		inDiff = inDiff || strings.HasPrefix(line, "--- ")
		s.write(diffStyle(line, inDiff, ""), gutter, line)
	}
}

func (s *screen) show(event agent.Event) {
	call, fromSubAgent := event.Call, event.Agent != ""
	head := "● "
	if fromSubAgent {
		head = "  ○ " + event.Agent + ": "
	}
	// Such a call is shown only once it has returned.
	isBrief := event.ReadOnly || fromSubAgent
	switch {
	case event.Kind == agent.Noticed:
		s.line("", event.Text)
	case event.Kind == agent.Returned && isBrief && !event.Result.IsError:
		s.line(dim, fmt.Sprintf("%s%s (%s)", head, agent.Headline(call), count(event.Result.String())))
	case event.Kind == agent.Returned && isBrief:
		s.line(cyan, head+agent.Headline(call))
		s.result(event)
	case fromSubAgent:
	case event.Kind == agent.Wrote:
		s.write("", "", event.Text)
	case event.Kind == agent.Replied:
		s.endLine()
	case event.Kind == agent.Called && !event.ReadOnly:
		s.line(cyan, head+agent.Headline(call))
	case event.Kind == agent.Printed:
		if shown := s.streamed[call.ID]; len(shown) < streamedBytes {
			s.streamed[call.ID] = shown + event.Text
		}
		s.output(event.Text)
	case event.Kind == agent.Returned:
		s.result(event)
	}
}

func (s *screen) result(event agent.Event) {
	text, limit, plain := event.Result.String(), resultLines, dim
	if shown := s.streamed[event.Call.ID]; shown != "" {
		delete(s.streamed, event.Call.ID)
		text = strings.TrimPrefix(strings.Replace(text+"\n", shown, "", 1), "\n")
	}
	changesFile := slices.Contains([]string{"Edit", "Write", "NotebookEdit"}, event.Call.Name)
	isDiff := changesFile && !event.Result.IsError
	if isDiff {
		limit = diffLines
		text += editedLines(event.Call.Input, text)
	} else if event.Result.IsError {
		plain = red
	}
	s.endLine()
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		if !isDiff {
			line = lastDrawn(line)
		}
		hidden := len(lines) - limit
		isInMiddle := i >= limit/2 && i < limit/2+hidden
		switch {
		case len(lines) == 1 && line == "":
		case hidden > 1 && i == limit/2:
			s.write(dim, gutter, fmt.Sprintf("… %d more lines\n", hidden))
		case hidden <= 1 || !isInMiddle:
			shown, cut := termtext.Clip(line, lineWidth)
			if cut {
				shown += "…"
			}
			s.write(diffStyle(line, isDiff, plain), gutter, shown+"\n")
		}
	}
}

// editedLines shows what was written as added lines, where the result has no diff.
func editedLines(input []byte, result string) string {
	written := cmp.Or(rawjson.Text(input, "content"), rawjson.Text(input, "new_source"), rawjson.Text(input, "new_string"))
	replacesText := rawjson.Text(input, "old_string") != ""
	hasDiff := strings.Contains(result, "\n@@")
	if written == "" || replacesText || hasDiff {
		return ""
	}
	return "\n+" + strings.ReplaceAll(strings.TrimSuffix(written, "\n"), "\n", "\n+")
}

func diffStyle(line string, isDiff bool, plain style) style {
	switch {
	case isDiff && strings.HasPrefix(line, "+"):
		return green
	case isDiff && strings.HasPrefix(line, "-"):
		return red
	}
	return plain
}

func count(text string) string {
	if lines := strings.Count(strings.TrimRight(text, "\n"), "\n") + 1; lines > 1 {
		return fmt.Sprintf("%d lines", lines)
	}
	return "1 line"
}
