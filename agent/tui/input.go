package tui

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/internal/termtext"
)

const (
	pasteOn, pasteOff    = "\x1b[?2004h", "\x1b[?2004l"
	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
	escape, ctrlC        = "\x1b", "\x03"
	// inlinePaste is the longest paste that is edited as if typed.
	inlinePaste = 400
)

var (
	errCancelled   = errors.New("cancelled")
	errMailArrived = errors.New("another agent has sent a message")
)

// key is a character, an escape sequence, or a whole paste.
type key struct {
	text   string
	pasted bool
}

func (k key) cancels() bool { return !k.pasted && (k.text == escape || k.text == ctrlC) }

func readKeys(in io.Reader, keys chan<- key) {
	defer close(keys)
	reader := bufio.NewReader(in)
	for {
		r, _, err := reader.ReadRune()
		if err != nil {
			return
		}
		k := key{text: string(r)}
		// A sequence arrives all at once. The Escape key arrives alone.
		next, _ := reader.Peek(min(1, reader.Buffered()))
		continues := len(next) == 1 && string(next) != escape
		if k.text == escape && continues {
			k.text += readSequence(reader)
		}
		if k.text == pasteStart {
			k = key{text: readPaste(reader), pasted: true}
		}
		keys <- k
	}
}

func readSequence(reader *bufio.Reader) string {
	var sequence []byte
	for {
		b, err := reader.ReadByte()
		sequence = append(sequence, b)
		// After "[" a sequence runs up to a final byte. Any other is one byte long.
		isFinalByte := len(sequence) > 1 && b >= '@'
		if err != nil || sequence[0] != '[' || isFinalByte {
			return string(sequence)
		}
	}
}

func readPaste(reader *bufio.Reader) string {
	var text strings.Builder
	for !strings.HasSuffix(text.String(), pasteEnd) {
		part, err := reader.ReadString('~')
		text.WriteString(part)
		if err != nil {
			break
		}
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimSuffix(text.String(), pasteEnd))
}

// prompt reads the person's next message. A line that ends in a backslash goes on.
func (t *Terminal) prompt(ctx context.Context, handler Handler) (string, error) {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	mail := make(chan struct{})
	go func() {
		if handler.AwaitMail(waiting) {
			close(mail)
		}
	}()
	t.screen.line("", "")
	text, err := t.readLine(&lineInput{ctx: ctx, idle: true, mail: mail}, "> ")
	if asked, ok := errors.AsType[*askedError](err); ok {
		t.answer(asked.question)
		return "", errCancelled
	}
	for err == nil && strings.HasSuffix(text, `\`) {
		var more string
		more, err = t.readLine(&lineInput{ctx: ctx, idle: true, typed: true}, "  ")
		text = strings.TrimSuffix(text, `\`) + "\n" + more
	}
	return text, err
}

// askedError interrupts an empty prompt, so that a background agent's question can be answered.
type askedError struct{ question question }

func (*askedError) Error() string { return "an agent has a question" }

func (t *Terminal) readLine(input *lineInput, prompt string) (string, error) {
	input.Terminal = t
	editor := term.NewTerminal(input, t.screen.paint(bold, prompt))
	if width, height, err := term.GetSize(int(t.in.Fd())); err == nil && width > 0 {
		_ = editor.SetSize(width, height) // it can fail only in redrawing, and nothing is drawn yet
	}
	if input.idle && t.history == nil {
		t.history = editor.History
	} else if input.idle {
		editor.History = t.history
	}
	line, err := editor.ReadLine()
	if err != nil {
		t.screen.raw("\r\n")
	}
	var labels []string
	for i, paste := range t.pastes {
		labels = append(labels, pasteLabel(i, paste), paste)
	}
	return strings.NewReplacer(labels...).Replace(line), err
}

// fitsInline reports whether a paste can be edited as if it were typed. Any other is shown as a label.
func fitsInline(paste string) bool {
	isShort := utf8.RuneCountInString(paste) <= inlinePaste
	isPrintable := !strings.ContainsAny(paste, "\n\t") && termtext.Safe(paste) == paste
	return isShort && isPrintable
}

func pasteLabel(index int, text string) string {
	return fmt.Sprintf("[paste %d: %d lines]", index+1, strings.Count(strings.TrimRight(text, "\n"), "\n")+1)
}

// lineInput feeds keys to the line editor.
type lineInput struct {
	*Terminal
	ctx context.Context
	// idle is set at the main prompt, which gives way to mail and questions until something is typed.
	idle, typed bool
	mail        <-chan struct{}
	rest        strings.Reader
}

func (in *lineInput) Write(p []byte) (int, error) { return in.screen.out.Write(p) }

func (in *lineInput) Read(p []byte) (int, error) {
	for in.rest.Len() == 0 {
		k, err := in.next()
		atEmptyPrompt := in.idle && !in.typed
		switch {
		case err != nil:
			return 0, err
		case k.text == ctrlC && !k.pasted && atEmptyPrompt:
			return 0, io.EOF
		case k.cancels():
			return 0, errCancelled
		case k.pasted && !fitsInline(k.text):
			in.pastes = append(in.pastes, k.text)
			k.text = pasteLabel(len(in.pastes)-1, k.text)
		}
		in.typed = true
		in.rest.Reset(k.text)
	}
	return in.rest.Read(p)
}

func (in *lineInput) next() (k key, err error) {
	if in.idle && len(in.typeahead) > 0 {
		k, in.typeahead = in.typeahead[0], in.typeahead[1:]
		return k, nil
	}
	var events <-chan agent.Event
	var questions <-chan question
	var mail <-chan struct{}
	if in.idle {
		events = in.events
	}
	if in.idle && !in.typed {
		questions, mail = in.questions, in.mail
	}
	for {
		select {
		case k, open := <-in.keys:
			if !open {
				return k, io.EOF
			}
			return k, nil
		case <-events: // a background agent's steps would break into the line
		case q := <-questions:
			return k, &askedError{q}
		case <-mail:
			return k, errMailArrived
		case <-in.ctx.Done():
			return k, in.ctx.Err()
		}
	}
}
