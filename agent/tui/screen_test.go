package tui

import (
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/tool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newView(width int) *view { return &view{screen: screen{width: width, height: 24}} }

func (v *view) printedText() string {
	return strings.NewReplacer(gutter, "|", "\r\n", "\n").Replace(v.printed.String())
}

func plainText(lines []line) string {
	var texts []string
	for _, l := range lines {
		texts = append(texts, l.paint(false))
	}
	return strings.ReplaceAll(strings.Join(texts, "\n"), gutter, "|")
}

func returned(name, input, text string) agent.Event {
	edits := name == "Edit" || name == "Write"
	return agent.Event{Kind: agent.Returned, Call: model.Block{Name: name, Input: []byte(input)}, Result: tool.Text(text), Edits: edits}
}

func TestResults(t *testing.T) {
	const todos = `{"todos":[{"content":"a","status":"completed"},{"content":"b","status":"in_progress"},{"content":"c","status":"pending"}]}`
	for _, c := range []struct {
		event agent.Event
		want  string
	}{
		{returned("Bash", "{}", strings.Repeat("1%\r", 200)+"2%\r\nend"), "|2%\n|end\n"},
		{returned("Bash", "{}", strings.Repeat("x\n", 20)), strings.Repeat("|x\n", 6) + "|… 8 more lines\n" + strings.Repeat("|x\n", 6)},
		{returned("Edit", "{}", "+a\rb"), `|+a\rb` + "\n"},
		{returned("Write", `{"content":"a\nb\n"}`, "Created."), "|Created.\n|+a\n|+b\n"},
		{returned("TodoWrite", todos, "Saved."), "|✔ a\n|▶ b\n|○ c\n"},
	} {
		v := newView(80)
		v.show(c.event)
		if got := v.printedText(); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestARunningCallShowsItsLastLines(t *testing.T) {
	v := newView(20)
	v.show(agent.Event{Kind: agent.Called, ReadOnly: true})
	for _, text := range []string{strings.Repeat("old\n", 5000), strings.Repeat("new\n", tailLines-2), "a line that is too wide\r", "\n1%\r", "2%\r"} {
		v.show(agent.Event{Kind: agent.Printed, Text: text})
	}
	if got, want := plainText(v.preview()), strings.Repeat("|new\n", tailLines-2)+"|a line that is t\n|2%"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDiffColours(t *testing.T) {
	var got []style
	for _, l := range diffLines("--- a/x\n+++ b/x\n@@ -1 +1 @@\n--- a comment\n+new\n same") {
		got = append(got, l[0].style)
	}
	if want := []style{bold, bold, cyan, red, green, plain}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFooterTallerThanTheScreenKeepsItsCursor(t *testing.T) {
	var out strings.Builder
	s := screen{out: &out, width: 20, height: 2}
	s.draw(styledLines(plain, "one\ntwo\nthree\nfour"), position{row: 1})
	if got := out.String(); !strings.Contains(got, wrapOff+"two\r\nthree"+wrapOn+"\r"+move('A', 1)) {
		t.Errorf("drawn: %q", got)
	}
}

func FuzzOthersTextMovesNoCursor(f *testing.F) {
	f.Add("a\r\x1b[2J &#27; &#x9b; [a](<\x1b>) `\b`", "\n\r\u009b\n\n|a|\n|-|\n|\x1b|\n```\n\x1b")
	f.Fuzz(func(t *testing.T, first, second string) {
		v := newView(30)
		var previews []line
		for _, event := range []agent.Event{
			{Kind: agent.Wrote, Text: first}, {Kind: agent.Wrote, Text: second}, {Kind: agent.Noticed, Text: first},
			{Kind: agent.Called, Call: model.Call("", first, second)}, {Kind: agent.Printed, Text: first + second},
			returned("Bash", "{}", second+first), returned("Edit", "{}", second+first),
		} {
			v.show(event)
			previews = append(previews, v.preview()...)
		}
		v.question(first + second)
		for _, row := range previews {
			if strings.Contains(row.paint(false), "\n") {
				t.Errorf("a row of the footer has two lines: %q", row)
			}
		}
		if drawn := v.printedText() + plainText(previews); strings.ContainsAny(drawn, "\r\x1b\b\u009b") {
			t.Errorf("drawn: %q", drawn)
		}
	})
}

func TestTheLastExchange(t *testing.T) {
	reply := func(blocks ...model.Block) model.Message {
		return model.Message{Role: model.Assistant, Content: blocks}
	}
	user := func(blocks ...model.Block) model.Message { return model.Message{Role: model.User, Content: blocks} }
	prompt := model.Block{Type: model.TypeText, Text: "go", IsPrompt: true}
	work := []model.Message{reply(model.Call("a", "Read", "")), user(model.Block{Type: model.TypeResult}), reply(model.Text("**Done.**"))}
	for name, messages := range map[string][]model.Message{
		"marked":   slices.Concat([]model.Message{user(model.Text("a note"), prompt, model.Text("a file"))}, work, []model.Message{model.UserText("a note")}),
		"unmarked": slices.Concat([]model.Message{model.UserText("first"), reply(model.Text("One.")), model.UserText("go")}, work),
	} {
		v := newView(80)
		v.lastExchange(messages)
		if got := v.printedText(); got != "> go\n\n● Calls made: 1\n\nDone.\n" {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestAQuestionIsShownWhole(t *testing.T) {
	message := "Edit wants:\n\n--- a\n+++ a\n\n" + strings.Repeat("+"+strings.Repeat("word ", 100)+"\n", 100) + "why"
	v := newView(80)
	v.question(message)
	if !strings.HasSuffix(v.printedText(), "|"+strings.ReplaceAll(message, "\n", "\n|")+"\n") {
		t.Errorf("shown: %.300q", v.printedText())
	}
}
