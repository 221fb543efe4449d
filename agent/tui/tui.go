// Package tui is the agent in a terminal. It only ever appends lines, so scrollback, search and copying work as usual.
// One goroutine owns the screen and the keys; agents reach it through channels.
package tui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/tool"
)

// ErrQuit is how a handler ends the session.
var ErrQuit = errors.New("quit")

// Handler is what the terminal drives.
type Handler interface {
	// Submit works on a line that the person entered, or with "" on what other agents have sent.
	Submit(ctx context.Context, line string) error
	// AwaitMail waits for a message from another agent, and returns false if none can come.
	AwaitMail(ctx context.Context) bool
}

// FormFiller gets the answers to fields by prompting for lines.
type FormFiller func(fields []tool.Field, prompt func(string) (string, error)) (tool.Answer, error)

// Terminal is a person's screen and keyboard.
type Terminal struct {
	in     *os.File
	screen screen
	fill   FormFiller

	keys      chan key
	events    chan agent.Event
	questions chan question
	closed    chan struct{}

	// typeahead holds keys typed while the agent worked. They belong to the next prompt, and never answer a question.
	typeahead []key
	history   term.History
	pastes    []string
}

type question struct {
	tool.Question
	ctx     context.Context
	answers chan tool.Answer
}

// New returns a terminal that takes over nothing until Run.
func New(in, out *os.File, fill FormFiller) *Terminal {
	return &Terminal{
		in: in, screen: screen{out: out, colour: os.Getenv("NO_COLOR") == "", streamed: map[string]string{}}, fill: fill,
		keys: make(chan key), events: make(chan agent.Event, 64), questions: make(chan question), closed: make(chan struct{}),
	}
}

// Observe shows an event.
func (t *Terminal) Observe(event agent.Event) {
	select {
	case t.events <- event:
	case <-t.closed:
	}
}

// Ask implements [tool.Asker]. Questions take turns.
func (t *Terminal) Ask(ctx context.Context, q tool.Question) (tool.Answer, error) {
	answers := make(chan tool.Answer, 1)
	select {
	case t.questions <- question{q, ctx, answers}:
		if answer, ok := <-answers; ok {
			return answer, nil
		}
	case <-ctx.Done():
	case <-t.closed:
	}
	return tool.Answer{}, tool.ErrNoAnswer
}

// Run shows a greeting, submits first unless it is "", and then prompts until the person leaves or ctx ends.
func (t *Terminal) Run(ctx context.Context, handler Handler, greeting, first string) error {
	defer close(t.closed)
	cooked, err := term.MakeRaw(int(t.in.Fd()))
	if err != nil {
		return fmt.Errorf("setting up the terminal: %w", err)
	}
	defer term.Restore(int(t.in.Fd()), cooked) //nolint:errcheck // the terminal has gone
	t.screen.raw(pasteOn)
	defer t.screen.raw(pasteOff)
	go readKeys(t.in, t.keys)

	t.screen.line(dim, greeting)
	t.drain()
	if first != "" {
		t.screen.line(bold, "> "+first)
		err = t.work(ctx, handler, first)
	}
	for err == nil {
		var line string
		line, err = t.prompt(ctx, handler)
		switch {
		case errors.Is(err, errMailArrived):
			err = t.work(ctx, handler, "")
		case errors.Is(err, errCancelled):
			err = nil
		case err == nil && strings.TrimSpace(line) != "":
			err = t.work(ctx, handler, line)
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, ErrQuit) {
		return nil
	}
	return err
}

// work shows a turn as it goes, until it ends or the person interrupts it. Its error ends the session.
func (t *Terminal) work(ctx context.Context, handler Handler, line string) error {
	turn, interrupt := context.WithCancel(ctx)
	defer interrupt()
	done := make(chan error, 1)
	go func() { done <- handler.Submit(turn, line) }()
	keys := t.keys
	for {
		select {
		case event := <-t.events:
			t.screen.show(event)
		case q := <-t.questions:
			if t.answer(q) {
				interrupt()
			}
		case k, open := <-keys:
			if !open {
				keys = nil
			}
			if !open || k.cancels() {
				t.typeahead = nil
				interrupt()
			} else {
				t.typeahead = append(t.typeahead, k)
			}
		case err := <-done:
			t.drain()
			switch {
			case errors.Is(err, ErrQuit):
				return err
			case turn.Err() != nil:
				t.screen.line(yellow, "Interrupted.")
			case err != nil:
				t.screen.line(red, err.Error())
			}
			return ctx.Err()
		}
	}
}

func (t *Terminal) drain() {
	for len(t.events) > 0 {
		t.screen.show(<-t.events)
	}
}

// answer puts a question to the person, and reports whether they chose to interrupt instead.
func (t *Terminal) answer(q question) (interrupted bool) {
	defer close(q.answers)
	t.drain()
	t.screen.question(q.Message)
	answer, err := t.fill(q.Fields, func(prompt string) (string, error) {
		line, err := t.readLine(&lineInput{ctx: q.ctx}, t.screen.lead(prompt))
		return strings.TrimSpace(line), err
	})
	if err == nil {
		q.answers <- answer
		return false
	}
	if q.ctx.Err() != nil {
		return false
	}
	q.answers <- tool.Answer{Declined: true}
	return true
}
