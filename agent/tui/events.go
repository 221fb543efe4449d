package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
)

const (
	// A result is shown in so many lines, of so many bytes. The model gets all of it.
	resultLines, changeLines = 12, 60
	resultLineBytes          = 300
	// Of a running call, the last lines of output are shown.
	tailLines, tailBytes = 8, 4 << 10

	gutter                         = "  │ "
	doneMark, activeMark, openMark = "✔ ", "▶ ", "○ "
)

// view shows what agents do.
type view struct {
	screen
	reply markdown
	// running are the main agent's calls that have not returned.
	running []*runningCall
	// afterCall is set while the last thing printed is a call of one line, which the next may follow directly.
	afterCall bool
}

type runningCall struct {
	model.Block
	tail string
}

func (v *view) show(event agent.Event) {
	switch {
	case event.Agent != "":
		v.showSubAgent(event)
	case event.Kind == agent.Wrote:
		v.reply.write(event.Text)
		v.afterCall = false
	case event.Kind == agent.Replied:
		v.reply.finish(&v.screen)
	case event.Kind == agent.Noticed:
		v.reply.finish(&v.screen)
		v.say(plain, event.Text)
	case event.Kind == agent.Called:
		v.running = append(v.running, &runningCall{Block: event.Call})
		if !event.ReadOnly { // one that only reads is shown once it has returned
			v.gap()
			v.print(v.headline(cyan, "● ", event.Call, "")...)
			v.afterCall = false
		}
	case event.Kind == agent.Printed:
		for _, call := range v.running {
			if call.ID == event.Call.ID {
				call.tail += event.Text
				call.tail = call.tail[max(0, len(call.tail)-tailBytes):]
			}
		}
	case event.Kind == agent.Returned:
		v.running = slices.DeleteFunc(v.running, func(call *runningCall) bool { return call.ID == event.Call.ID })
		if event.ReadOnly {
			v.brief("● ", event)
		} else {
			v.result(event)
		}
	}
}

func (v *view) showSubAgent(event agent.Event) {
	switch event.Kind {
	case agent.Noticed:
		v.say(plain, event.Text)
	case agent.Returned:
		v.brief("  ○ "+event.Agent+": ", event)
	}
}

func (v *view) say(st style, text string) {
	v.screen.say(st, text)
	v.afterCall = false
}

func (v *view) headline(st style, mark string, call model.Block, remark string) []line {
	name, subject, _ := strings.Cut(agent.Headline(call), " ")
	text := slices.Concat(styled(st.and(bold), name), styled(st, strings.TrimRight(" "+subject, " ")), styled(dim, remark))
	first := styled(st, mark)
	return indent(text.wrap(v.width-first.width()), first, spaces(first.width()))
}

// brief shows a call that has returned in one line, unless it failed.
func (v *view) brief(mark string, event agent.Event) {
	if !v.afterCall && event.Agent == "" {
		v.gap()
	}
	v.afterCall = !event.Result.IsError
	if event.Result.IsError {
		v.print(v.headline(cyan, mark, event.Call, "")...)
		v.result(event)
		return
	}
	remark := " (1 line)"
	if count := len(splitLines(event.Result.String())); count > 1 {
		remark = fmt.Sprintf(" (%d lines)", count)
	}
	v.print(v.headline(plain, mark, event.Call, remark)...)
}

func (v *view) result(event agent.Event) {
	text, room := event.Result.String(), v.width-len([]rune(gutter))
	var lines []line
	switch {
	case strings.TrimSpace(text) == "":
	case event.Typed:
		lines = styledLines(plain, asRedrawn(text))
	case event.Result.IsError:
		lines = wrapAll(styledLines(red, shorten(asRedrawn(text), resultLines)), room)
	case rawjson.Get(event.Call.Input, "todos") != nil:
		lines = todoLines(event.Call.Input, room)
	case event.Edits:
		lines = diffLines(shorten(text+writtenLines(event.Call.Input, text), changeLines))
	default:
		lines = wrapAll(styledLines(dim, shorten(asRedrawn(text), resultLines)), room)
	}
	v.print(guttered(lines)...)
}

// question is never shortened or wrapped: the person must see all that they approve, as it is.
func (v *view) question(message string) {
	v.say(yellow.and(bold), "? Your answer is needed")
	lines, coloured := styledLines(plain, message), diffLines(message)
	diffStart := slices.IndexFunc(splitLines(message), func(text string) bool { return strings.HasPrefix(text, "--- ") })
	if diffStart >= 0 {
		copy(lines[diffStart:], coloured[diffStart:])
	}
	v.print(guttered(lines)...)
}

// preview returns what is still coming: the end of a reply, or of the running calls' output.
func (v *view) preview() (rows []line) {
	if lines := v.reply.advance(&v.screen); len(lines) > 0 {
		if v.afterText {
			rows = []line{nil}
		}
		rows = append(rows, splitAll(lastOf(lines, v.height), v.width)...)
	}
	for _, call := range v.running {
		if call.tail == "" {
			continue
		}
		tail := styledLines(dim, asRedrawn(strings.ToValidUTF8(call.tail, "")))
		for _, l := range guttered(lastOf(tail, tailLines)) {
			rows = append(rows, l.split(v.width)[0])
		}
	}
	return rows
}

// endTurn prints what an interrupted reply had come to.
func (v *view) endTurn() {
	v.reply.finish(&v.screen)
	v.running = nil
}

// prompt shows a message of the person's.
func (v *view) prompt(text string) {
	v.gap()
	v.print(indent(wrapAll(styledLines(bold, text), v.width-len(promptMark)), styled(bold, promptMark), spaces(len(promptMark)))...)
	v.afterCall = false
}

// lastExchange shows the last prompt of an earlier conversation, and what came of it.
func (v *view) lastExchange(messages []model.Message) {
	at, prompt := lastPrompt(messages)
	if prompt == "" {
		return
	}
	v.prompt(shorten(prompt, resultLines))
	calls, answer := 0, ""
	for _, message := range messages[at:] {
		if message.Role == model.Assistant {
			calls += len(message.Calls())
			answer = cmp.Or(model.JoinText(message.Content), answer)
		}
	}
	if calls > 0 {
		v.say(dim, fmt.Sprintf("● Calls made: %d", calls))
	}
	v.reply.write(answer)
	v.reply.finish(&v.screen)
}

// lastPrompt returns a prompt and the index of its message. Where none is marked, any text on the user's side serves.
func lastPrompt(messages []model.Message) (at int, text string) {
	for i, message := range slices.Backward(messages) {
		for _, block := range slices.Backward(message.Content) {
			if block.IsPrompt {
				return i, block.Text
			}
		}
		if text == "" && message.Role == model.User {
			at, text = i, model.JoinText(message.Content)
		}
	}
	return at, text
}

func guttered(lines []line) []line { return indent(lines, styled(dim, gutter), styled(dim, gutter)) }

// shorten leaves out the middle of a text of many lines, and the ends of long ones.
func shorten(text string, limit int) string {
	lines := splitLines(text)
	if hidden := len(lines) - limit; hidden > 1 {
		lines = slices.Replace(lines, limit/2, limit/2+hidden, fmt.Sprintf("… %d more lines", hidden))
	}
	for i, text := range lines {
		if shown, cut := termtext.Clip(text, resultLineBytes); cut {
			lines[i] = shown + "…"
		}
	}
	return strings.Join(lines, "\n")
}

// asRedrawn is a program's output as it ends up, once progress bars have redrawn their lines.
func asRedrawn(output string) string {
	lines := splitLines(output)
	for i, text := range lines {
		text = strings.TrimRight(text, "\r")
		lines[i] = text[strings.LastIndexByte(text, '\r')+1:]
	}
	return strings.Join(lines, "\n")
}

// writtenLines shows what was written as added lines, where the result has no diff.
func writtenLines(input []byte, result string) string {
	written := cmp.Or(rawjson.Text(input, "content"), rawjson.Text(input, "new_source"), rawjson.Text(input, "new_string"))
	replacesText := rawjson.Text(input, "old_string") != ""
	hasDiff := strings.Contains(result, "\n@@")
	if written == "" || replacesText || hasDiff {
		return ""
	}
	return "\n+" + strings.ReplaceAll(strings.TrimSuffix(written, "\n"), "\n", "\n+")
}

func diffLines(diff string) (lines []line) {
	texts := splitLines(diff)
	for i, text := range texts {
		// A removed line can start with "-- " too, but then no "+++ " follows.
		namesOld := strings.HasPrefix(text, "--- ") && i+1 < len(texts) && strings.HasPrefix(texts[i+1], "+++ ")
		namesNew := strings.HasPrefix(text, "+++ ") && i > 0 && strings.HasPrefix(texts[i-1], "--- ")
		st := plain
		switch {
		case namesOld, namesNew:
			st = bold
		case strings.HasPrefix(text, "@@"):
			st = cyan
		case strings.HasPrefix(text, "+"):
			st = green
		case strings.HasPrefix(text, "-"):
			st = red
		}
		lines = append(lines, styled(st, text))
	}
	return lines
}

func todoLines(input []byte, width int) (lines []line) {
	for todo := range rawjson.Elements(rawjson.Get(input, "todos")) {
		mark, st := styled(plain, openMark), plain
		switch rawjson.Text(todo, "status") {
		case "completed":
			mark, st = styled(green, doneMark), dim
		case "in_progress":
			mark, st = styled(yellow, activeMark), bold
		}
		text := styled(st, rawjson.Text(todo, "content"))
		lines = append(lines, indent(text.wrap(width-mark.width()), mark, spaces(mark.width()))...)
	}
	return lines
}
