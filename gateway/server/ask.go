package server

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

// formTimeout is a little under the minute after which several clients give up on a call.
const formTimeout = 50 * time.Second

// Ask implements [tool.Asker] by elicitation.
func (e *exchange) Ask(ctx context.Context, question tool.Question) (tool.Answer, error) {
	r := e.current()
	if !r.modern && !waitsForPerson(r.name) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, formTimeout)
		defer cancel()
	}
	params := rawjson.Object{}.AddText("message", question.Message).Add("requestedSchema", formSchema(question.Fields)).Bytes()
	answers, err := e.put(ctx, map[string]tool.ClientRequest{"toolgate": {Method: "elicitation/create", Params: params}})
	if err != nil {
		return tool.Answer{}, errors.Join(tool.ErrNoAnswer, err)
	}
	switch rawjson.Text(answers["toolgate"], "action") {
	case "accept":
		return readForm(question.Fields, rawjson.Get(answers["toolgate"], "content"))
	case "decline":
		return tool.Answer{Declined: true}, nil
	default:
		return tool.Answer{}, tool.ErrNoAnswer
	}
}

// Patience implements [tool.Client].
func (e *exchange) Patience() time.Duration {
	name := e.current().name
	switch {
	case waitsForPerson(name):
		return time.Hour // as init sets them up
	case strings.HasPrefix(name, "gemini-cli"):
		return 9 * time.Minute // its own limit is ten
	}
	return formTimeout
}

// waitsForPerson recognises the clients that keep a call open for as long as a person takes.
func waitsForPerson(client string) bool {
	return client == "claude-code" || strings.HasPrefix(client, "codex") || strings.HasPrefix(client, "Visual Studio Code")
}

func formSchema(fields []tool.Field) []byte {
	var properties rawjson.Object
	required := []string{}
	for _, field := range fields {
		value := rawjson.Object{}.AddText("type", "string")
		if field.Choices != nil {
			value = value.Add("enum", tool.JSON(field.Choices))
		}
		if field.Multiple {
			value = rawjson.Object{}.AddText("type", "array").Add("items", value.Bytes())
		}
		properties = properties.Add(field.Name, value.AddText("title", field.Title).Bytes())
		if field.Required {
			required = append(required, field.Name)
		}
	}
	return rawjson.Object{}.AddText("type", "object").Add("properties", properties.Bytes()).Add("required", tool.JSON(required)).Bytes()
}

// readForm takes a form that does not fit the question as no answer: some clients accept without showing it.
func readForm(fields []tool.Field, content []byte) (tool.Answer, error) {
	answer := tool.Answer{Values: map[string][]string{}}
	for _, field := range fields {
		given := [][]byte{rawjson.Get(content, field.Name)}
		if field.Multiple {
			given = slices.Collect(rawjson.Elements(given[0]))
		}
		for _, value := range given {
			text := rawjson.Text(value)
			switch {
			case text == "":
			case field.Choices != nil && !slices.Contains(field.Choices, text):
				return tool.Answer{}, tool.ErrNoAnswer
			default:
				answer.Values[field.Name] = append(answer.Values[field.Name], text)
			}
		}
		if field.Required && answer.Values[field.Name] == nil {
			return tool.Answer{}, tool.ErrNoAnswer
		}
	}
	return answer, nil
}
