// Package native puts a client's own tools under the rules, through the client's hooks.
//
// An adapter for each client turns its message into a call on one of our tools, and a [Reply] into what it reads back.
// A [Session] takes the call through the one pipeline, as a tool whose work is to let the client go ahead.
package native

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// ownServer is what every client calls toolgate's MCP server.
const ownServer = "toolgate"

// Message is what a client's hook has said, in the same words for every client.
type Message struct {
	// Client is the one that sent it, which need not be the one whose hook file named the command.
	Client string
	// After is set for the message that follows a call.
	After bool
	// Failed is set if that says that the call failed, or was stopped.
	Failed bool
	// AboutToAsk is set for the message that comes before a question of the client's own, about a call that has been judged.
	AboutToAsk bool
	// ComesAgain is set if another message will bring the same call, and say more.
	ComesAgain bool
	// Session names the client's conversation, and ID the call. Either may be "".
	Session, ID string
	// Workspace is "" unless the client names one. Dir is its current directory.
	Workspace, Dir string
	Tool           string
	Input          json.RawMessage
	// Server and ServerTool are set for a tool of an MCP server.
	Server, ServerTool string
	// Address is the server's URL or command, if the client gives that in place of its name.
	Address string
	// Plans is set while the client is in its plan mode.
	Plans bool
	// CanAsk is set if the client would put a question to its person.
	CanAsk bool
	// AsksAtTerminal is set if, with no terminal, it would wait for an answer for ever.
	AsksAtTerminal bool
}

// IsJudgedElsewhere reports whether the call comes again, or is one to toolgate's MCP server.
func (m *Message) IsJudgedElsewhere() bool { return m.ComesAgain || m.Server == ownServer }

// Verdict is what the client is told to do.
type Verdict string

// The verdicts. Pass leaves the call to the client's own handling.
const (
	Pass  Verdict = ""
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// Reply is the answer to a message.
type Reply struct {
	Verdict Verdict
	// Reason is for the model after a deny, and for the person in an ask.
	Reason string
	// Input, unless nil, takes the place of the call's whole input.
	Input json.RawMessage
}

// Refusal is the reply to a call that toolgate has failed to judge.
func Refusal(err error) Reply {
	return Reply{Verdict: Deny, Reason: "toolgate could not judge the call, so it did not run: " + err.Error()}
}

// Clients lists those that have hooks.
func Clients() (names []string) {
	for _, c := range adapters() {
		names = append(names, c.name)
	}
	return names
}

func adapterNamed(name string) (*adapter, error) {
	if at := slices.Index(Clients(), name); at >= 0 {
		return adapters()[at], nil
	}
	return nil, fmt.Errorf("there is no client %q with hooks; choose one of %s", name, strings.Join(Clients(), ", "))
}

// Parse reads the message on a hook's input. It returns nil for an event that is not about a tool.
func Parse(client string, data []byte) (*Message, error) {
	named, err := adapterNamed(client)
	if err != nil {
		return nil, err
	}
	if err := rawjson.Check(data); err != nil || !rawjson.IsObject(data) {
		return nil, errors.New("the hook's input is not a JSON object")
	}
	sender, _ := adapterNamed(senderOf(named.name, data))
	m := sender.parse(data)
	if m == nil {
		return nil, nil
	}
	m.Client = sender.name
	// Some send the input as JSON in a string.
	if rawjson.IsString(m.Input) && rawjson.IsObject([]byte(rawjson.Text(m.Input))) {
		m.Input = []byte(rawjson.Text(m.Input))
	}
	if m.Tool == "" || m.Input != nil && rawjson.Check(m.Input) != nil {
		return nil, fmt.Errorf("the hook's input is no message of %s's about a tool", sender.name)
	}
	if key, isRepeated := rawjson.Repeated(m.Input); isRepeated {
		return nil, fmt.Errorf("%.80q appears twice in the call's input", key)
	}
	return m, nil
}

// senderOf tells by its fields which client wrote a message, since several load each other's hook files.
func senderOf(named string, data []byte) string {
	has := func(key string) bool { return rawjson.Get(data, key) != nil }
	sharesFiles := slices.Contains([]string{"claude-code", "cursor", "copilot", "vscode"}, named)
	name := rawjson.Text(data, "tool_name")
	isCopilotsMCPTool := strings.Contains(name, "-") && !strings.HasPrefix(name, "mcp_") && !has("tool_use_id")
	switch {
	case !sharesFiles:
		return named
	case has("cursor_version"):
		return "cursor"
	case has("toolName"):
		return "copilot"
	case has("timestamp") && (claudeTools()[name] != nil || isCopilotsMCPTool):
		return "copilot" // in the form that it gives Claude Code's hooks
	case has("timestamp"):
		return "vscode"
	}
	return named
}

// Encode returns what the hook prints.
func Encode(m *Message, reply Reply) []byte {
	sender, _ := adapterNamed(m.Client)
	switch {
	case m.After:
		return nil
	case m.AboutToAsk:
		return encodeAnswer(reply)
	}
	return sender.encode(reply)
}
