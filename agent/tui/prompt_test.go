package tui

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const up, down, left = "\x1b[A", "\x1b[B", "\x1b[D"

// words is a handler that completes from a list.
type words struct {
	Handler
	all []string
}

func (w words) Complete(_, word string) (found []Completion) {
	for _, known := range w.all {
		if strings.HasPrefix(known, word) {
			found = append(found, Completion{Word: known})
		}
	}
	return found
}

func keysOf(typed string) (all []key) {
	keys := make(chan key, len(typed))
	readKeys(strings.NewReader(typed), keys)
	for k := range keys {
		all = append(all, k)
	}
	return all
}

func (t *Terminal) typeIn(typed string) *Terminal {
	for _, k := range keysOf(typed) {
		t.press(k)
	}
	return t
}

func TestEditing(t *testing.T) {
	for typed, want := range map[string]string{
		"ac" + left + "b":                  "ab|c",
		"ae\u0301👍🏽\x7f\x7f":               "a|",
		"one two  \x17":                    "one |",
		"one two\x01\x1bf\x0b":             "one|",
		"one two\x1bb\x15":                 "|two",
		"ab\x1bOH\x1b[3~\x1b[15~\x00":      "|b",
		"a\\\rb\x1b\rc" + up + up + down:   "a\nb|\nc",
		"a\rb\rb\rdraft" + up + up + up:    "a|",
		"a\rdraft\x1b[D\x03":               "|",
		"a\r" + up + "\rdraft" + up + down: "draft|",
		pasteStart + "a\rb" + pasteEnd:     "[paste 1: 2 lines]|",
		"/h\t":                             "/help |",
		"/c\t":                             "/co|",
		"/c\t\t\t":                         "/cost|",
		"see @d\t":                         "see @dir/|",
		`@a\ ` + "\t":                      `@a\ b |`,
		"@\xc3\xa9\t/x\t":                  "@é/x|",
	} {
		term := &Terminal{handler: words{all: []string{"/help", "/compact", "/cost", "@dir/", `@a\ b`, "@éá", "@éé"}}}
		for _, k := range keysOf(typed) {
			term.press(k)
			term.queue = nil // as if each message were taken at once
		}
		if got := term.draft.before + "|" + term.draft.after; got != want {
			t.Errorf("%q gave %q, want %q", typed, got, want)
		}
	}
}

func TestTheCursorFollowsWideCharactersAndRows(t *testing.T) {
	e := editor{before: "ab\n日本語日本", after: "語"}
	rows, cursor := e.layout(styled(plain, promptMark), 10)
	if got := plainText(rows); got != "> ab\n  日本語\n  日本語" || cursor != (position{2, 6}) {
		t.Errorf("got %q, with the cursor at %v", got, cursor)
	}
}

func TestAnInterruptGivesTheQueueBack(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	term := &Terminal{turn: &turn{ctx: ctx, interrupt: interrupt}}
	term.typeIn("one\rtwo\r" + up + "!\rthr" + ctrlC)
	if got := term.draft.text(); got != "one\ntwo!\nthr" || term.queue != nil || ctx.Err() == nil {
		t.Errorf("the prompt holds %q and the queue %q, and the turn has %v", got, term.queue, ctx.Err())
	}
}

func TestHistoryOutlivesARun(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "prompts")
	load := func() history {
		h, err := loadHistory(path)
		if err != nil {
			t.Fatal(err)
		}
		return h
	}
	first, second := &Terminal{history: load()}, &Terminal{history: load()}
	first.typeIn("one\r secret\r")
	second.typeIn(pasteStart + "two\rlines" + pasteEnd + "\r")
	if got := load().prompts; !slices.Equal(got, []string{"one", "two\nlines"}) {
		t.Errorf("got %q", got)
	}
	for i := range 2 * keptPrompts {
		first.typeIn(strconv.Itoa(i) + "\r")
	}
	load()
	if got := load().prompts; len(got) != keptPrompts || got[keptPrompts-1] != strconv.Itoa(2*keptPrompts-1) {
		t.Errorf("%d prompts are kept", len(got))
	}
}

func FuzzKeys(f *testing.F) {
	f.Add("a\x1b[A\x1b" + pasteStart + "b\r" + pasteEnd + "\x1b[")
	f.Fuzz(func(t *testing.T, typed string) {
		term := &Terminal{handler: words{all: []string{"ab", "ac"}}}
		for _, k := range keysOf(typed) {
			queued := len(term.queue)
			term.press(k)
			if k.pasted && (len(term.queue) != queued || k.cancels()) {
				t.Errorf("the paste %q acted as a key", k.text)
			}
			if rows, cursor := term.draft.layout(styled(plain, promptMark), 8); cursor.row >= len(rows) {
				t.Errorf("the cursor is at %v in %q", cursor, rows)
			}
		}
	})
}
