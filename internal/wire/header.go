package wire

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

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
	// numeric means that Value is a number, which has more than one spelling.
	numeric bool
}

// Matches reports whether the values that a request has for the header are right.
func (h Header) Matches(values []string) bool {
	if h.Absent {
		return len(values) == 0
	}
	sameNumber := h.numeric && len(values) == 1 && decimal(values[0]) == h.Value
	return sameNumber || HeaderSays(values, h.Value)
}

// decimal spells a whole number such as 42.0 or 1e3 in plain digits, and leaves other text as it is.
func decimal(text string) string {
	number, err := strconv.ParseFloat(text, 64)
	isExactInteger := err == nil && number == math.Trunc(number) && math.Abs(number) < 1<<53
	if isExactInteger && json.Valid([]byte(text)) {
		return strconv.FormatInt(int64(number), 10)
	}
	return text
}

// Subject is what a request's Mcp-Name header holds, if its method has one.
func Subject(method string, params []byte) (subject string, has bool) {
	switch method {
	case "tools/call", "prompts/get":
		return rawjson.Text(params, "name"), true
	case "resources/read":
		return rawjson.Text(params, "uri"), true
	case "tasks/get", "tasks/update", "tasks/cancel":
		return rawjson.Text(params, "taskId"), true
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
			if rawjson.IsString(argument) {
				header.Value = rawjson.Text(argument)
			} else {
				header.Value, header.numeric = decimal(header.Value), true
			}
			headers = append(headers, header)
		}
		headers = append(headers, ParamHeaders(property, argument)...)
	}
	return headers
}

// CheckHeaderSchema says how an input schema's use of x-mcp-header breaks the protocol's rules.
func CheckHeaderSchema(schema []byte) error {
	return checkAnnotations(schema, true, map[string]bool{})
}

// checkAnnotations checks a part of an input schema. reachable says that only "properties" keys lead to it.
// taken holds the header names seen so far, in lower case.
func checkAnnotations(schema []byte, reachable bool, taken map[string]bool) (err error) {
	for element := range rawjson.Elements(schema) {
		err = cmp.Or(err, checkAnnotations(element, false, taken))
	}
	for key, value := range rawjson.Members(schema) {
		switch string(key) {
		case "const", "default", "enum", "examples":
		case "properties":
			for _, property := range rawjson.Members(value) {
				err = cmp.Or(err, checkAnnotations(property, reachable, taken))
			}
		case "x-mcp-header":
			name := strings.ToLower(rawjson.Text(value))
			isGoodName := httpguts.ValidHeaderFieldName(name) && !taken[name]
			isPlainProperty := reachable && isPrimitive(rawjson.Get(schema, "type"))
			if !isGoodName || !isPlainProperty {
				return fmt.Errorf("its x-mcp-header %.60s must be a unique header name, on a plain string, integer or boolean property", value)
			}
			taken[name] = true
		default:
			err = cmp.Or(err, checkAnnotations(value, false, taken))
		}
	}
	return err
}

// isPrimitive reports whether a schema's "type", which may be a list, allows only what a header can carry.
func isPrimitive(types []byte) bool {
	return types != nil && !slices.ContainsFunc([]string{"number", "object", "array"}, func(other string) bool { return bytes.Contains(types, []byte(other)) })
}

const encodedPrefix, encodedSuffix = "=?base64?", "?="

// EncodeHeader wraps a value that a header cannot carry as it is.
func EncodeHeader(value string) string {
	isPrintable := !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
	isTrimmed := strings.TrimSpace(value) == value
	if isPrintable && isTrimmed && !strings.HasPrefix(value, encodedPrefix) {
		return value
	}
	return encodedPrefix + base64.StdEncoding.EncodeToString([]byte(value)) + encodedSuffix
}

// HeaderSays reports whether a header's values are exactly one, which decodes to want.
func HeaderSays(values []string, want string) bool {
	if len(values) != 1 {
		return false
	}
	inside, hasPrefix := strings.CutPrefix(values[0], encodedPrefix)
	inside, hasSuffix := strings.CutSuffix(inside, encodedSuffix)
	if !hasPrefix || !hasSuffix {
		return values[0] == want
	}
	decoded, err := base64.StdEncoding.DecodeString(inside)
	return err == nil && string(decoded) == want
}
