package wire

import (
	"bytes"
	"encoding/base64"
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// The HTTP headers of streamable HTTP, in Go's canonical form.
const (
	HeaderVersion = "Mcp-Protocol-Version"
	HeaderSession = "Mcp-Session-Id"
	HeaderMethod  = "Mcp-Method"
	HeaderName    = "Mcp-Name"
)

// Header is one that repeats part of a modern request's body, for the sake of proxies.
type Header struct {
	Name, Value string
	// Absent means that the argument was not given, so the header must not be either.
	Absent bool
}

// Subject is what a request's Mcp-Name header holds, if its method has one.
func Subject(method string, params []byte) (subject string, has bool) {
	switch method {
	case "tools/call", "prompts/get":
		return rawjson.Text(params, "name"), true
	case "resources/read":
		return rawjson.Text(params, "uri"), true
	default:
		return "", false
	}
}

// ParamHeaders returns the headers that a tool's schema asks for with x-mcp-header.
func ParamHeaders(schema, arguments []byte) (headers []Header) {
	if !bytes.Contains(schema, []byte("x-mcp-header")) {
		return nil
	}
	for key, property := range rawjson.Members(rawjson.Get(schema, "properties")) {
		argument := rawjson.Get(arguments, string(key))
		if name := rawjson.Text(property, "x-mcp-header"); name != "" {
			header := Header{Name: "Mcp-Param-" + name, Value: string(argument), Absent: argument == nil || string(argument) == "null"}
			if bytes.HasPrefix(argument, []byte(`"`)) {
				header.Value = rawjson.Text(argument)
			}
			headers = append(headers, header)
		}
		headers = append(headers, ParamHeaders(property, argument)...)
	}
	return headers
}

const encodedPrefix, encodedSuffix = "=?base64?", "?="

// EncodeHeader wraps a value that a header cannot carry as it is.
func EncodeHeader(value string) string {
	plain := strings.TrimSpace(value) == value && !strings.HasPrefix(value, encodedPrefix) &&
		!strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
	if plain {
		return value
	}
	return encodedPrefix + base64.StdEncoding.EncodeToString([]byte(value)) + encodedSuffix
}

// HeaderSays reports whether a header's values are exactly one, which decodes to want.
func HeaderSays(values []string, want string) bool {
	if len(values) != 1 {
		return false
	}
	if inside, ok := strings.CutPrefix(values[0], encodedPrefix); ok && strings.HasSuffix(inside, encodedSuffix) {
		decoded, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(inside, encodedSuffix))
		return err == nil && string(decoded) == want
	}
	return values[0] == want
}
