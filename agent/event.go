package agent

import (
	"cmp"
	"strings"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

// EventKind is the sort of thing that happened.
type EventKind uint8

// The kinds of event, with the fields that each sets.
const (
	// Wrote has the next piece of a reply in Text.
	Wrote EventKind = iota
	// Replied has the whole Reply.
	Replied
	// Called has a Call about to be made.
	Called
	// Printed has a running Call's output in Text.
	Printed
	// Returned has a Call, its Result, and the Answer that the model is shown.
	Returned
	// Noticed has Text for the person.
	Noticed
)

// Event is something that a person or a program may want to see.
type Event struct {
	Kind   EventKind
	Text   string
	Reply  *model.Reply
	Call   model.Block
	Result *tool.Result
	Answer model.Block
	// ReadOnly is set if the call's tool only reads, and Edits if it changes a file and answers with a diff.
	ReadOnly, Edits bool
	// Typed is set if the person made the call, and so wants to see all of its result.
	Typed bool
	// Parent is the id of the call that started the sub-agent whose event this is, and Agent that agent's name.
	Parent, Agent string
}

func (a *Agent) observe(event Event) {
	if a.Observe != nil {
		a.Observe(event)
	}
}

func (a *Agent) notice(text string) {
	if text != "" {
		a.observe(Event{Kind: Noticed, Text: text})
	}
}

// Headline is a call on one line: its tool, and the part of its input that says most.
func Headline(call model.Block) string {
	const width = 200
	for _, key := range []string{"command", "pattern", "file_path", "notebook_path", "url", "query", "subject", "description"} {
		if subject := rawjson.Text(call.Input, key); subject != "" {
			return termtext.Line(call.Name+" "+subject, width)
		}
	}
	words := []string{call.Name}
	for key, value := range rawjson.Members(call.Input) {
		text := cmp.Or(rawjson.Text(value), string(value))
		isNested := value[0] == '{' || value[0] == '['
		if !isNested && !strings.Contains(text, "\n") {
			words = append(words, string(key)+"="+text)
		}
	}
	return termtext.Line(strings.Join(words, " "), width)
}
