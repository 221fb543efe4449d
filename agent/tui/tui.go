// Package tui is the agent in a terminal. What is finished is printed once, so scrollback, search and copying work as usual;
// only a footer is redrawn. One goroutine owns the screen and the keys, and agents reach it through channels.
package tui

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/model"
)

// ErrQuit is how a handler ends the session.
var ErrQuit = errors.New("quit")

// Handler is what the terminal drives. Status and Complete are also called while Submit runs.
type Handler interface {
	// Submit works on a line that the person entered, or with "" on what other agents have sent.
	Submit(ctx context.Context, line string) error
	// AwaitMail waits for a message from another agent, and returns false if none can come.
	AwaitMail(ctx context.Context) bool
	Status() Status
	// Complete lists the ways to finish a word, given the text before it.
	Complete(before, word string) []Completion
}

// Opening is how a session starts.
type Opening struct {
	Greeting string
	// Earlier is the conversation that is resumed, if any.
	Earlier []model.Message
	// Prompt is submitted at once, unless it is "".
	Prompt string
	// HistoryFile keeps prompts from run to run.
	HistoryFile string
}

// Terminal is a person's screen and keyboard.
type Terminal struct {
	in, out *os.File
	fill    FormFiller
	handler Handler

	keys      chan key
	updates   chan func(*view)
	questions chan question
	closed    chan struct{}

	view view
	// isStale is set while the screen lags behind the view.
	isStale bool
	frames  *time.Ticker

	draft   editor
	lastKey time.Time
	history history
	offer   completions
	// queue holds messages that wait for the turn to end, with pastes as labels.
	queue []string
	// turn is nil while the agent is idle.
	turn *turn
	// isLeaving ends the session once the queue is done.
	isLeaving bool
}

type turn struct {
	ctx       context.Context
	interrupt context.CancelFunc
	started   time.Time
}

// New returns a terminal that takes over nothing until Run.
func New(in, out *os.File, fill FormFiller) *Terminal {
	t := &Terminal{
		in: in, out: out, fill: fill,
		keys: make(chan key), updates: make(chan func(*view), 64), questions: make(chan question), closed: make(chan struct{}),
	}
	t.view.out, t.view.colour = out, os.Getenv("NO_COLOR") == ""
	return t
}

// Observe shows an event.
func (t *Terminal) Observe(event agent.Event) {
	t.update(func(v *view) { v.show(event) })
}

// ShowDiff shows a unified diff, whole.
func (t *Terminal) ShowDiff(diff string) {
	t.update(func(v *view) {
		v.gap()
		v.print(diffLines(diff)...)
	})
}

func (t *Terminal) update(change func(*view)) {
	select {
	case t.updates <- change:
	case <-t.closed:
	}
}

// Run takes the person's messages until they leave or ctx ends.
func (t *Terminal) Run(ctx context.Context, handler Handler, opening Opening) error {
	defer close(t.closed)
	cooked, err := term.MakeRaw(int(t.in.Fd()))
	if err != nil {
		return fmt.Errorf("setting up the terminal: %w", err)
	}
	defer term.Restore(int(t.in.Fd()), cooked) //nolint:errcheck // the terminal has gone
	t.view.raw(pasteOn)
	defer t.view.raw(pasteOff)
	defer t.view.draw(nil, position{})
	go readKeys(t.in, t.keys)

	t.handler, t.frames = handler, time.NewTicker(frameTime)
	defer t.frames.Stop()
	t.open(opening)
	for err == nil {
		err = t.next(ctx)
	}
	if errors.Is(err, ErrQuit) {
		return nil
	}
	return err
}

func (t *Terminal) open(opening Opening) {
	t.measure()
	t.view.say(dim, opening.Greeting)
	t.drain()
	var err error
	t.history, err = loadHistory(opening.HistoryFile)
	if err != nil {
		t.view.say(red, "Reading earlier prompts: "+err.Error())
	}
	t.view.lastExchange(opening.Earlier)
	if opening.Prompt != "" {
		t.queue = []string{opening.Prompt}
	}
}

// next works on the next message, or waits for one. Its error ends the session.
func (t *Terminal) next(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case len(t.queue) > 0:
		text := t.queue[0]
		t.queue = t.queue[1:]
		t.view.prompt(text)
		return t.work(ctx, t.draft.expand(text))
	case t.isLeaving:
		return ErrQuit
	}
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	mail := make(chan struct{})
	go func() {
		if t.handler.AwaitMail(waiting) {
			close(mail)
		}
	}()
	t.draw()
	for len(t.queue) == 0 && !t.isLeaving && ctx.Err() == nil {
		if t.step(mail, ctx.Done()) {
			return t.work(ctx, "")
		}
	}
	return nil
}

// work shows a turn as it goes, until it ends or the person interrupts it. Its error ends the session.
func (t *Terminal) work(ctx context.Context, message string) error {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	t.turn = &turn{ctx, interrupt, time.Now()}
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = t.handler.Submit(ctx, message)
	}()
	t.draw()
	for ended := false; !ended; {
		ended = t.step(done, nil)
	}
	t.turn = nil
	t.drain()
	t.view.endTurn()
	switch {
	case errors.Is(err, ErrQuit):
		return err
	case ctx.Err() != nil:
		t.view.say(yellow, "Interrupted.")
	case err != nil:
		t.view.say(red, err.Error())
	}
	return nil
}

// step handles one key, event, question or tick of the clock, and reports whether awaited was closed instead.
func (t *Terminal) step(awaited, cancelled <-chan struct{}) bool {
	questions := t.questions
	isTyping := t.isTyping()
	if isTyping {
		questions = nil
	}
	var tick <-chan time.Time
	if t.turn != nil || t.isStale || isTyping {
		tick = t.frames.C
	}
	select {
	case <-awaited:
		return true
	case <-cancelled:
	case change := <-t.updates:
		change(&t.view)
		t.isStale = true
	case <-tick:
		t.draw()
	case q := <-questions:
		t.answer(q)
		t.draw()
	case k, open := <-t.keys:
		if open {
			t.press(k)
			t.draw()
		} else {
			t.hangUp()
		}
	}
	return false
}

func (t *Terminal) drain() {
	for len(t.updates) > 0 {
		change := <-t.updates
		change(&t.view)
	}
}

// hangUp ends the session, as the keyboard has gone.
func (t *Terminal) hangUp() {
	t.interrupt()
	t.keys, t.queue, t.isLeaving = make(chan key), nil, true
}
