package skill

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// argumentName is that of the one argument of a skill that names none.
const argumentName = "args"

// Prompts is one account's skills as MCP prompts, which clients show as slash commands.
type Prompts struct {
	skills  *Skills
	account *tool.Account
}

// Prompts returns an account's prompts.
func (s *Skills) Prompts(account *tool.Account) Prompts { return Prompts{s, account} }

type prompt struct {
	Name        string           `json:"name"`
	Description string           `json:"description,omitempty"`
	Arguments   []promptArgument `json:"arguments"`
}

type promptArgument struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

// load reads those of the sources that a person may pick.
func (p Prompts) load(sources []source) []*skill {
	guard := p.skills.options.Guard(p.account, toolName)
	if guard == nil {
		return nil
	}
	skills, _ := p.skills.loadAll(p.account, guard, sources) // the tool's list names the broken ones
	return slices.DeleteFunc(skills, func(s *skill) bool { return s.UserInvocable != nil && !bool(*s.UserInvocable) })
}

func (p Prompts) places() config.Places { return p.skills.options.Config(p.account).Places }

func (p Prompts) find(name string) *skill {
	if found, ok := p.skills.libraryOf(p.account).lookUp(name); ok {
		for _, s := range p.load([]source{found}) {
			return s
		}
	}
	return nil
}

// Has reports whether a prompt is one of these.
func (p Prompts) Has(name string) bool { return p.find(name) != nil }

// List returns the prompts' definitions.
func (p Prompts) List() (definitions []json.RawMessage) {
	for _, s := range p.load(p.skills.libraryOf(p.account).find()) {
		listed := prompt{Name: s.name, Description: s.summary}
		for _, name := range s.Arguments {
			listed.Arguments = append(listed.Arguments, promptArgument{Name: name})
		}
		if listed.Arguments == nil {
			listed.Arguments = []promptArgument{{argumentName, termtext.Line(string(s.ArgumentHint), 200)}}
		}
		definitions = append(definitions, tool.JSON(listed))
	}
	return definitions
}

// Get answers prompts/get with a Skill call.
func (p Prompts) Get(ctx context.Context, invoker tool.Invoker, caller *tool.Call, params []byte) ([]byte, error) {
	name := rawjson.Text(params, "name")
	s := p.find(name)
	if s == nil {
		return nil, wire.Errorf(jsonrpc.CodeInvalidParams, "there is no prompt %.100q", name)
	}
	result := p.Invoke(ctx, invoker, caller, name, s.joinArguments(rawjson.Get(params, "arguments")))
	if result.IsError {
		return nil, wire.Errorf(jsonrpc.CodeInvalidParams, "%s", result.String())
	}
	content := rawjson.Object{}.AddText("type", "text").AddText("text", result.String())
	message := rawjson.Object{}.AddText("role", "user").Add("content", content.Bytes())
	return rawjson.Object{}.Add("messages", rawjson.Array([][]byte{message.Bytes()})).Bytes(), nil
}

// Invoke calls a skill that the person chose. That choice stands for an allow rule for this call; others still apply.
func (p Prompts) Invoke(ctx context.Context, invoker tool.Invoker, caller *tool.Call, name, arguments string) *tool.Result {
	defer p.skills.options.Pick(caller, name)()
	return invoker.Call(ctx, tool.Call{ID: personalID + rand.Text(), Tool: toolName, Uncapped: true, Input: tool.JSON(input{name, arguments})})
}

// joinArguments writes a prompt's arguments as the tool takes them.
func (s *skill) joinArguments(arguments []byte) string {
	if len(s.Arguments) == 0 {
		return rawjson.Text(arguments, argumentName)
	}
	var words []string
	given := 0
	for _, name := range s.Arguments {
		value := rawjson.Text(arguments, name)
		words = append(words, quoteWord(value))
		if value != "" {
			given = len(words)
		}
	}
	return strings.Join(words[:given], " ")
}

// quoteWord makes a value one word of args.
func quoteWord(value string) string {
	if value != "" && !strings.ContainsAny(value, " \t\r\n\f\"'") {
		return value
	}
	return `"` + strings.ReplaceAll(value, `"`, `\"`) + `"`
}

// Instructions tells a model that there are skills, which it would otherwise not look for. It is part of start-up, so it reads nothing.
func (p Prompts) Instructions() string {
	if !slices.ContainsFunc(folders(p.places()), folder.exists) || p.skills.options.Guard(p.account, toolName) == nil {
		return ""
	}
	return "The user or this project has skills: instructions for particular kinds of work. Before you start a task, call Skill with no input to list them."
}
