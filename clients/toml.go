package clients

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// tomlEditor adds and removes whole lines, since no TOML encoder keeps comments.
type tomlEditor struct {
	text []byte
	tree map[string]any
}

func editTOML(text []byte, edit func(editor) error) ([]byte, error) {
	e := &tomlEditor{}
	if err := e.load(text); err != nil {
		if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := bad.Position()
			err = fmt.Errorf("line %d: %w", line, err)
		}
		return nil, err
	}
	err := edit(e)
	return e.text, err
}

func (e *tomlEditor) load(text []byte) error {
	e.text, e.tree = text, nil
	return toml.Unmarshal(text, &e.tree)
}

func (e *tomlEditor) Get(key ...string) json.RawMessage {
	var value any = e.tree
	for _, part := range key {
		table, _ := value.(map[string]any)
		if value = table[part]; value == nil {
			return nil
		}
	}
	return rawjson.Encode(value)
}

// statement is a table's header or an assignment, with the lines that it takes.
type statement struct {
	// key is the whole key, of which the first inTable parts come from the header.
	key        []string
	inTable    int
	start, end int
	// tail is where an assignment's value, or a header's key, ends.
	tail int
}

func (e *tomlEditor) statements() (all []statement) {
	var parser unstable.Parser
	var table []string
	for parser.Reset(e.text); parser.NextExpression(); {
		node := parser.Expression()
		var key []string
		span := node.Raw
		for parts := node.Key(); parts.Next(); {
			if key = append(key, string(parts.Node().Data)); node.Kind != unstable.KeyValue {
				span = parts.Node().Raw
			}
		}
		if node.Kind != unstable.KeyValue {
			table, key = key, nil
		}
		s := statement{key: slices.Concat(table, key), inTable: len(table), end: len(e.text)}
		s.start = bytes.LastIndexByte(e.text[:span.Offset], '\n') + 1
		s.tail = int(span.Offset + span.Length)
		if rest := bytes.IndexByte(e.text[s.tail:], '\n'); rest >= 0 {
			s.end = s.tail + rest + 1
		}
		all = append(all, s)
	}
	return all
}

// Remove leaves the comment that ended a line.
func (e *tomlEditor) Remove(key ...string) error {
	text := slices.Clone(e.text)
	for _, s := range slices.Backward(e.statements()) {
		if hasPrefix(s.key, key) {
			if comment := bytes.IndexByte(text[s.tail:s.end], '#'); comment >= 0 {
				s.end = s.tail + comment
			}
			text = slices.Delete(text, s.start, s.end)
		}
	}
	if e.load(text) != nil || e.Get(key...) != nil {
		return inlineError(key)
	}
	return nil
}

func (e *tomlEditor) Set(key []string, value json.RawMessage) error {
	for _, s := range e.statements() {
		if slices.Equal(s.key, key) && s.inTable < len(key) && value[0] != '{' {
			return e.load(slices.Concat(e.text[:s.start], []byte(assignment(key[s.inTable:], value)), e.text[s.tail:]))
		}
	}
	if err := e.Remove(key...); err != nil {
		return err
	}
	parent := key[:len(key)-1]
	at, lines := len(e.text), "\n["+tomlKey(parent...)+"]\n"+assignment(key[len(parent):], value)
	if value[0] == '{' {
		lines = "\n[" + tomlKey(key...) + "]\n" + strings.Join(assignments(value), "\n")
	} else {
		for _, s := range e.statements() {
			if hasPrefix(s.key, parent) && s.inTable <= len(parent) {
				at, lines = s.end, assignment(key[s.inTable:], value)
			}
		}
	}
	switch {
	case at == 0:
		lines = strings.TrimPrefix(lines, "\n")
	case e.text[at-1] != '\n':
		lines = "\n" + lines
	}
	if lines += "\n"; bytes.Contains(e.text, []byte("\r\n")) {
		lines = strings.ReplaceAll(lines, "\n", "\r\n")
	}
	if e.load(slices.Concat(e.text[:at], []byte(lines), e.text[at:])) != nil {
		return inlineError(key)
	}
	return nil
}

func inlineError(key []string) error {
	return fmt.Errorf("%s is inside an inline table; write that as a [table], and try again", tomlKey(key...))
}

// assignment relies on JSON's strings, numbers and flat lists being TOML too.
func assignment(key []string, value json.RawMessage) string {
	if value[0] == '{' {
		return tomlKey(key...) + " = { " + strings.Join(assignments(value), ", ") + " }"
	}
	return tomlKey(key...) + " = " + string(value)
}

func assignments(object json.RawMessage) (all []string) {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // it was encoded here
	for _, name := range slices.Sorted(maps.Keys(members)) {
		all = append(all, assignment([]string{name}, members[name]))
	}
	return all
}

func tomlKey(parts ...string) string {
	parts = slices.Clone(parts)
	for i, part := range parts {
		if !isPlainName(part) {
			parts[i] = string(rawjson.Encode(part))
		}
	}
	return strings.Join(parts, ".")
}

// isPlainName reports whether a name has only letters, digits, hyphens and underscores.
func isPlainName(name string) bool {
	return name != "" && slug(name) == strings.ReplaceAll(name, "_", "-")
}
