// Package wire frames MCP's JSON-RPC messages and leaves their payloads as bytes.
// It serves both sides of the gateway.
package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// The protocol's two generations, by their latest revision. Later revisions sort after Modern.
const (
	Legacy = "2025-11-25"
	Modern = "2026-07-28"
)

// CodeNoResource is the legacy protocol's code for a resource that does not exist.
const CodeNoResource = -32002

// Error is a JSON-RPC error.
type Error = jsonrpc.Error

// Errorf returns an error with a JSON-RPC code.
func Errorf(code int64, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// RawError is a peer's error object, kept whole.
type RawError json.RawMessage

// Error includes the pages that the peer wants a person to visit first.
func (e RawError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s (error %s)", rawjson.Text(e, "message"), rawjson.Get(e, "code"))
	for _, params := range e.URLElicitations() {
		fmt.Fprintf(&text, "\nThe user must open %s, and the call can then be repeated. %s", rawjson.Text(params, "url"), rawjson.Text(params, "message"))
	}
	return strings.TrimSpace(text.String())
}

// Code is 0 if the error has none that is a whole number.
func (e RawError) Code() int {
	code, _ := strconv.Atoi(string(rawjson.Get(e, "code")))
	return code
}

// URLElicitations returns the params of those that a legacy server requires before it takes a request.
func (e RawError) URLElicitations() [][]byte {
	if e.Code() != mcp.CodeURLElicitationRequired {
		return nil
	}
	return slices.Collect(rawjson.Elements(rawjson.Get(e, "data", "elicitations")))
}

// ErrorObject encodes any error as a JSON-RPC error object.
func ErrorObject(err error) []byte {
	if raw, ok := errors.AsType[RawError](err); ok {
		return raw
	}
	coded, ok := errors.AsType[*Error](err)
	if !ok {
		coded = &Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
	}
	object, _ := json.Marshal(coded) // its data is valid JSON
	return object
}

// Message is a request, a notification or a response. Its fields point into the bytes parsed.
type Message struct {
	// ID is nil in a notification, and Method "" in a response.
	ID                    []byte
	Method                string
	Params, Result, Error []byte
}

// IsRequest reports whether the message wants a response.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Parse checks one message. On an error, ID is set if it could be read.
func Parse(data []byte) (Message, *Error) {
	var m Message
	if err := rawjson.Check(data); err != nil {
		m.ID = SalvageID(data)
		return m, Errorf(jsonrpc.CodeParseError, "the message is %v", err)
	}
	var version, method []byte
	repeated := false
	for key, value := range rawjson.Members(bytes.TrimSpace(data)) {
		var field *[]byte
		switch string(key) {
		case "jsonrpc":
			field = &version
		case "id":
			field = &m.ID
		case "method":
			field = &method
		case "params":
			field = &m.Params
		case "result":
			field = &m.Result
		case "error":
			field = &m.Error
		default:
			continue
		}
		repeated = repeated || *field != nil
		*field = value
	}
	m.Method = rawjson.Text(method)
	for _, field := range [...]*[]byte{&m.Params, &m.Error} {
		if string(*field) == "null" {
			*field = nil
		}
	}
	return m, m.check(version, repeated)
}

func (m *Message) check(version []byte, repeated bool) *Error {
	var problem string
	isErrorWithoutID := m.Error != nil && string(m.ID) == "null"
	switch {
	case m.ID != nil && !isID(m.ID) && !isErrorWithoutID:
		m.ID, problem = nil, "its id must be a string or a whole number"
	case string(version) != `"2.0"`:
		problem = `it must be an object with "jsonrpc": "2.0"`
	case repeated:
		problem = "it has a key twice"
	case m.Method == "" && m.Result == nil && m.Error == nil:
		problem = "it has no method, result or error"
	case m.Params != nil && !rawjson.IsObject(m.Params):
		return Errorf(jsonrpc.CodeInvalidParams, "params must be an object")
	default:
		return nil
	}
	return Errorf(jsonrpc.CodeInvalidRequest, "invalid message: %s", problem)
}

func isID(value []byte) bool {
	return value[0] == '"' || len(bytes.TrimLeft(value, "-0123456789")) == 0
}

// Encode writes the message on one line, with room for the newline that may follow.
func (m *Message) Encode() []byte {
	return m.EncodeInto(nil)
}

// EncodeInto is Encode, overwriting buffer if that has room.
func (m *Message) EncodeInto(buffer []byte) []byte {
	const envelope = 64
	out := rawjson.Object(slices.Grow(buffer[:0], envelope+len(m.ID)+len(m.Method)+len(m.Params)+len(m.Result)+len(m.Error)))
	out = append(out, `{"jsonrpc":"2.0"`...).Add("id", m.ID)
	switch {
	case m.Method != "":
		out = out.AddText("method", m.Method)
	case m.ID == nil:
		out = out.Add("id", []byte("null"))
	}
	line := out.Add("params", m.Params).Add("result", m.Result).Add("error", m.Error).Bytes()
	// In valid JSON a line break is only ever white space.
	replaceWithSpace(line, '\n')
	replaceWithSpace(line, '\r')
	return line
}

func replaceWithSpace(text []byte, old byte) {
	for {
		at := bytes.IndexByte(text, old)
		if at < 0 {
			return
		}
		text[at] = ' '
		text = text[at:]
	}
}

// Response returns the response to a request: its error if there is one, and else its result.
func Response(id, result []byte, err error) *Message {
	if err != nil {
		return &Message{ID: id, Error: ErrorObject(err)}
	}
	return &Message{ID: id, Result: result}
}
