package tui

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/tool"
)

// typingPause is how long a question waits after a key, while a message is being typed. The rest of a word must not answer it.
const typingPause = time.Second

var errCancelled = errors.New("cancelled")

// FormFiller gets the answers to fields by prompting for lines.
type FormFiller func(fields []tool.Field, prompt func(string) (string, error)) (tool.Answer, error)

type question struct {
	tool.Question
	ctx     context.Context
	answers chan tool.Answer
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

func (t *Terminal) isTyping() bool {
	return !t.draft.isEmpty() && time.Since(t.lastKey) < typingPause
}

// answer puts a question to the person. Events wait meanwhile, so that it stays in view.
func (t *Terminal) answer(q question) {
	defer close(q.answers)
	t.drain()
	t.view.question(q.Message)
	answer, err := t.fill(q.Fields, func(prompt string) (string, error) { return t.readAnswer(q.ctx, prompt) })
	switch {
	case err == nil:
		q.answers <- answer
	case q.ctx.Err() == nil: // the person chose to interrupt
		t.interrupt()
		q.answers <- tool.Answer{Declined: true}
	}
}

func (t *Terminal) readAnswer(ctx context.Context, prompt string) (string, error) {
	t.view.say(bold, strings.TrimSpace(prompt))
	var typed editor
	mark := styled(yellow.and(bold), answerMark)
	for {
		t.measure()
		t.view.draw(typed.layout(mark, t.view.width))
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case k, open := <-t.keys:
			switch {
			case !open, k.cancels(), k.is(ctrlD) && typed.isEmpty():
				return "", errCancelled
			case k.isEnter():
				t.view.print(slices.Concat(mark, styled(plain, typed.text())))
				return strings.TrimSpace(typed.expand(typed.text())), nil
			}
			typed.press(k)
		}
	}
}
