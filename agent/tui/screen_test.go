package tui

import (
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/tool"
)

const redraw = "\r\x1b[K"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func draw(events ...agent.Event) string {
	var out strings.Builder
	s := screen{out: &out, streamed: map[string]string{}}
	for _, event := range events {
		s.show(event)
	}
	return strings.ReplaceAll(out.String(), gutter, "|")
}

func printed(text string) agent.Event { return agent.Event{Kind: agent.Printed, Text: text} }

func returned(name, text string) agent.Event {
	return agent.Event{Kind: agent.Returned, Call: model.Block{Name: name}, Result: tool.Text(text)}
}

func TestCarriageReturns(t *testing.T) {
	for _, c := range []struct{ name, got, want string }{
		{"a bar redraws its line", draw(printed("\r1%\r"), printed("2%\rdone\n")), "|1%" + redraw + "|2%" + redraw + "|done\r\n"},
		{"a line's end comes in two parts", draw(printed("a\r"), printed("\nb\r\n")), "|a\r\n|b\r\n"},
		{"a result shows the last state", draw(returned("Bash", "1%\r2%\r\nend")), "|2%\r\n|end\r\n"},
		{"a diff hides nothing", draw(returned("Edit", "+a\rb")), `|+a\rb` + "\r\n"},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, c.got, c.want)
		}
	}
}

func FuzzOutputMovesNoCursor(f *testing.F) {
	f.Add("a\r\x1b[2J", "\n\r\u009b")
	f.Fuzz(func(t *testing.T, first, second string) {
		drawn := draw(printed(first), printed(second), returned("Bash", second+first))
		if rest := strings.NewReplacer(redraw, "", "\r\n", "").Replace(drawn); strings.ContainsAny(rest, "\r\n\x1b\b\u009b") {
			t.Errorf("drawn: %q", drawn)
		}
	})
}

func FuzzKeys(f *testing.F) {
	f.Add("a\x1b[A\x1b" + pasteStart + "b\r" + pasteEnd + "\x1b[")
	f.Fuzz(func(t *testing.T, typed string) {
		keys := make(chan key, len(typed))
		readKeys(strings.NewReader(typed), keys)
		for k := range keys {
			actsAsKey := k.cancels() || strings.Contains(k.text, "\r")
			isBadPaste := k.pasted && actsAsKey
			isEmptyKey := !k.pasted && k.text == ""
			if isBadPaste || isEmptyKey {
				t.Errorf("key %+v", k)
			}
		}
	})
}
