package upstream

import (
	"strings"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/internal/secret"
	"github.com/toolgate/toolgate/internal/termtext"
)

const (
	maxTailLines = 20
	maxTailLine  = 1024
	// maxExcerptSource is how much of a text is searched for secrets before its start is shown.
	maxExcerptSource = 16 << 10
)

// stderrTail is the end of what a program wrote. It looks for lines and secrets only when asked, so a flood costs little.
type stderrTail struct {
	proc.Tail
	masker *secret.Masker
}

// lastLines returns the last n lines that are not empty.
func (t *stderrTail) lastLines(n int) []string {
	text := t.masker.Text(t.String())
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	lines = lines[max(0, len(lines)-n):]
	for i, line := range lines {
		lines[i], _ = termtext.Clip(line, maxTailLine)
	}
	return lines
}

// summary is the last few lines, to be added to an error's text. It is "" if there are none.
func (t *stderrTail) summary() string {
	lines := t.lastLines(3)
	if len(lines) == 0 {
		return ""
	}
	return "; its last output: " + termtext.Line(strings.Join(lines, " | "), 500)
}

// excerpt returns the start of something that the server sent, masked and on one line of at most width characters.
func (s *server) excerpt(text []byte, width int) string {
	text = text[:min(len(text), maxExcerptSource)]
	return termtext.Line(s.masker.Text(strings.TrimSpace(string(text))), width)
}
