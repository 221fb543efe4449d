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

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// tomlEditor adds and removes whole lines, since no TOML encoder keeps comments.
type tomlEditor struct {
	statements []statement
	newline    string
}

// statement is a table's header or an assignment. One with no key is the space and comments between two others.
type statement struct {
	// key is the whole key, of which the first inTable parts come from the header.
	key     []string
	inTable int
	// atomic is set for an assignment or a list of tables, inside which no line can be added or removed.
	atomic bool
	// text ends with an assignment's value or a header's key, and tail is the rest of the line.
	text, tail string
}

func (s statement) isHeader() bool { return s.key != nil && s.inTable == len(s.key) }

// maxTOMLKeys bounds the time of decoding, which compares each key with all the others.
const maxTOMLKeys = 20_000

func decodeTOML(text []byte) (tree map[string]any, err error) {
	if bytes.Count(text, []byte("="))+bytes.Count(text, []byte("[")) > maxTOMLKeys {
		return nil, fmt.Errorf("it has more than the limit of %d keys, tables and lists; remove some", maxTOMLKeys)
	}
	err = toml.Unmarshal(text, &tree)
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	return tree, err
}

func newTOMLEditor(text []byte) (*tomlEditor, error) {
	if _, err := decodeTOML(text); err != nil {
		return nil, err
	}
	return &tomlEditor{statements: splitTOML(text), newline: config.Newline(text)}, nil
}

func splitTOML(text []byte) (all []statement) {
	var parser unstable.Parser
	var table []string
	end := 0
	gapUpTo := func(start int) {
		if start > end {
			all = append(all, statement{tail: string(text[end:start])})
		}
	}
	parser.Reset(text)
	for parser.NextExpression() {
		node := parser.Expression()
		var key []string
		span := node.Raw
		for parts := node.Key(); parts.Next(); {
			key = append(key, string(parts.Node().Data))
			if node.Kind != unstable.KeyValue {
				span = parts.Node().Raw
			}
		}
		if node.Kind != unstable.KeyValue {
			table, key = key, nil
		}
		start := bytes.LastIndexByte(text[:span.Offset], '\n') + 1
		tail := int(span.Offset + span.Length)
		gapUpTo(start)
		end = len(text)
		if newline := bytes.IndexByte(text[tail:], '\n'); newline >= 0 {
			end = tail + newline + 1
		}
		all = append(all, statement{
			key: slices.Concat(table, key), inTable: len(table), atomic: node.Kind != unstable.Table,
			text: string(text[start:tail]), tail: string(text[tail:end]),
		})
	}
	gapUpTo(len(text))
	return all
}

func (e *tomlEditor) Bytes() (text []byte) {
	text = []byte{}
	for _, s := range e.statements {
		text = append(append(text, s.text...), s.tail...)
	}
	return text
}

// Get decodes only the lines that lead to the key, and those under it.
func (e *tomlEditor) Get(key ...string) json.RawMessage {
	var text []byte
	for _, s := range e.statements {
		isAboveOrBelow := hasPrefix(s.key, key) || hasPrefix(key, s.key)
		if s.key != nil && isAboveOrBelow {
			text = append(append(text, s.text...), s.tail...)
		}
	}
	var value any
	value, _ = decodeTOML(text) // the whole is checked when it is read and when it is saved
	for _, part := range key {
		table, _ := value.(map[string]any)
		value = table[part]
		if value == nil {
			return nil
		}
	}
	return rawjson.Encode(value)
}

func (e *tomlEditor) Has(key ...string) bool {
	return slices.ContainsFunc(e.statements, func(s statement) bool { return hasPrefix(s.key, key) }) || e.Get(key...) != nil
}

func (e *tomlEditor) IsEmpty(key ...string) bool {
	if slices.ContainsFunc(e.statements, func(s statement) bool { return len(s.key) > len(key) && hasPrefix(s.key, key) }) {
		return false
	}
	value := string(e.Get(key...))
	return value == "{}" || value == "[]"
}

func (e *tomlEditor) checkReachable(key []string) error {
	if slices.ContainsFunc(e.statements, func(s statement) bool { return s.atomic && len(s.key) < len(key) && hasPrefix(key, s.key) }) {
		return fmt.Errorf("%s is inside an inline table; write that as a [table], and try again", tomlKey(key...))
	}
	return nil
}

// Remove keeps a comment at the end of a removed line. With a header, it removes the empty line above it.
func (e *tomlEditor) Remove(key ...string) error {
	if err := e.checkReachable(key); err != nil {
		return err
	}
	for i := range e.statements {
		s := &e.statements[i]
		if !hasPrefix(s.key, key) {
			continue
		}
		var left statement
		followsEmptyLine := i > 0 && e.statements[i-1].key == nil && e.statements[i-1].tail == e.newline
		if comment := strings.IndexByte(s.tail, '#'); comment >= 0 {
			left.tail = s.tail[comment:]
		} else if s.isHeader() && followsEmptyLine {
			e.statements[i-1].tail = ""
		}
		*s = left
	}
	e.statements = slices.DeleteFunc(e.statements, func(s statement) bool { return s.text == "" && s.tail == "" })
	return nil
}

// Set writes an object as a table at the end, and any other value on a line of its parent's table.
func (e *tomlEditor) Set(key []string, value json.RawMessage) error {
	parent, isTable := key[:len(key)-1], value[0] == '{'
	existing := slices.IndexFunc(e.statements, func(s statement) bool { return slices.Equal(s.key, key) && !s.isHeader() })
	if existing >= 0 && !isTable {
		if err := e.checkReachable(key); err != nil {
			return err
		}
		s := &e.statements[existing]
		indent := strings.TrimSuffix(s.text, strings.TrimLeft(s.text, " \t"))
		s.text = indent + assignment(key[s.inTable:], value)
		return nil
	}
	if err := e.Remove(key...); err != nil {
		return err
	}
	if isTable {
		e.appendTable(key, assignments(value)...)
		return nil
	}
	for at, s := range slices.Backward(e.statements) {
		if s.key != nil && hasPrefix(s.key, parent) && s.inTable <= len(parent) {
			e.insert(at+1, statement{key: key, inTable: s.inTable, atomic: true, text: assignment(key[s.inTable:], value), tail: e.newline})
			return nil
		}
	}
	e.appendTable(parent, assignment(key[len(parent):], value))
	return nil
}

func (e *tomlEditor) appendTable(key []string, lines ...string) {
	text := strings.Join(slices.Concat([]string{"[" + tomlKey(key...) + "]"}, lines), e.newline) + e.newline
	if len(e.statements) > 0 {
		text = e.newline + text
	}
	e.insert(len(e.statements), splitTOML([]byte(text))...)
}

func (e *tomlEditor) insert(at int, lines ...statement) {
	if at > 0 && !strings.HasSuffix(e.statements[at-1].tail, "\n") {
		e.statements[at-1].tail += e.newline
	}
	e.statements = slices.Insert(e.statements, at, lines...)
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
