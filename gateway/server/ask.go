package server

import (
	"context"
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

const (
	// shortPatience is a little under the minute after which several clients give up on a call.
	shortPatience = 50 * time.Second
	rootsTimeout  = 5 * time.Second
)

// Ask implements [tool.Asker] by elicitation.
func (e *exchange) Ask(ctx context.Context, question tool.Question) (tool.Answer, error) {
	if r := e.current(); !r.modern && !isPatient(r.name) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, shortPatience)
		defer cancel()
	}
	params := rawjson.Object{}.AddText("message", question.Message).Add("requestedSchema", formSchema(question.Fields)).Bytes()
	answers, err := e.Request(ctx, map[string]tool.ClientRequest{"toolgate": {Method: "elicitation/create", Params: params}})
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

// isPatient knows the clients that keep a call open for as long as a person takes.
func isPatient(client string) bool {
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
			switch text := rawjson.Text(value); {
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

// adoptRoot takes the client's first root as the workspace, where toolgate was started with none.
func (s *Server) adoptRoot(ctx context.Context, e *exchange) error {
	r := e.current()
	if s.AdoptRoot == nil || r.account.Workspace != "" || r.header != nil || !wire.Supports(r.capabilities, "roots/list", nil) {
		return nil
	}
	if r.session.account.Load().Workspace == "" {
		asking, cancel := context.WithTimeout(ctx, rootsTimeout)
		defer cancel()
		answers, _ := e.Request(asking, map[string]tool.ClientRequest{"toolgate": {Method: "roots/list"}}) // with no answer there is no root
		if dir := firstRoot(answers["toolgate"]); dir != "" {
			account, err := s.AdoptRoot(dir)
			if err != nil {
				return err
			}
			r.session.account.Store(account)
		}
	}
	e.current().account = r.session.account.Load()
	return nil
}

func firstRoot(result []byte) string {
	for root := range rawjson.Elements(rawjson.Get(result, "roots")) {
		if uri, err := url.Parse(rawjson.Text(root, "uri")); err == nil && uri.Scheme == "file" {
			if path := filepath.FromSlash(strings.TrimPrefix(uri.Path, "/")); filepath.VolumeName(path) != "" {
				return path
			}
			return uri.Path
		}
	}
	return ""
}
