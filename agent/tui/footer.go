package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

const (
	promptMark, answerMark = "> ", "? "
	// frameTime is how long the screen may lag behind an agent. A key is shown at once.
	frameTime = 50 * time.Millisecond
	spinTime  = 150 * time.Millisecond
	spinner   = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
)

// Status is what the last line of the screen says.
type Status struct {
	Model string
	// Mode is "" where another toolgate has it.
	Mode tool.Mode
	// ContextUsed is the share of the model's context that the conversation fills.
	ContextUsed float64
	USD         float64
	// Unpriced is set if USD leaves out a model whose price is not known.
	Unpriced bool
}

func (s Status) line() line {
	parts := []string{fmt.Sprintf("context %.0f%%", 100*s.ContextUsed)}
	switch {
	case !s.Unpriced:
		parts = append(parts, fmt.Sprintf("$%.2f", s.USD))
	case s.USD > 0:
		parts = append(parts, fmt.Sprintf("over $%.2f", s.USD))
	}
	rest := styled(dim, strings.Join(append(parts, s.Model), " · "))
	switch s.Mode {
	case "":
		return rest
	case tool.ModeDefault:
		return slices.Concat(styled(dim, string(s.Mode)+" · "), rest)
	}
	return slices.Concat(styled(yellow, string(s.Mode)), styled(dim, " · "), rest)
}

func (t *Terminal) measure() {
	t.view.width, t.view.height = 80, 24
	if width, height, err := term.GetSize(int(t.out.Fd())); err == nil && width > 0 && height > 0 {
		t.view.width, t.view.height = width, height
	}
}

// draw shows, from the top: what is still coming, a sign of life, the queue, the prompt, and completions or the status.
func (t *Terminal) draw() {
	t.measure()
	t.isStale = false
	width := t.view.width
	rows := t.view.preview()
	if len(rows) > 0 || t.view.afterText {
		rows = append(rows, nil)
	}
	if t.turn != nil {
		rows = append(rows, t.activity().split(width)[0])
	}
	for _, text := range t.queue {
		rows = append(rows, styled(dim, "  queued: "+termtext.Summary(text, width)).split(width)[0])
	}
	typing, cursor := t.draft.layout(styled(bold, promptMark), width)
	cursor.row += len(rows)
	rows = append(rows, typing...)
	if t.offer.all != nil {
		rows = append(rows, t.offer.rows(width)...)
	} else {
		rows = append(rows, slices.Concat(spaces(len(promptMark)), t.handler.Status().line()).split(width)[0])
	}
	t.view.draw(rows, cursor)
	t.frames.Reset(frameTime) // however long a frame takes, events get their turn
}

func (t *Terminal) activity() line {
	doing := "Thinking"
	switch {
	case t.turn.ctx.Err() != nil:
		doing = "Stopping"
	case len(t.view.running) > 0:
		doing = "Running " + t.view.running[0].Name
	case len(t.view.reply.pending) > 0:
		doing = "Writing"
	}
	elapsed, frames := time.Since(t.turn.started), []rune(spinner)
	frame := frames[int(elapsed/spinTime)%len(frames)]
	return slices.Concat(styled(yellow, string(frame)+" "+doing), styled(dim, fmt.Sprintf(" (%v · Escape interrupts)", elapsed.Truncate(time.Second))))
}
