package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// maxValues bounds the memory of an editor, which takes some hundreds of bytes for each key and value.
const maxValues = 1_800_000

// Decode returns a file's text as UTF-8, and a function that saves text as the file was saved, with its byte order mark.
func Decode(data []byte) (text []byte, encode func([]byte) ([]byte, error), err error) {
	var saved encoding.Encoding
	switch {
	case bytes.HasPrefix(data, []byte("\ufeff")):
		saved = unicode.UTF8BOM
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		saved = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		saved = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	default:
		return data, func(text []byte) ([]byte, error) { return text, nil }, nil
	}
	encode = saved.NewEncoder().Bytes
	text, _ = saved.NewDecoder().Bytes(data) // it substitutes, and never fails
	roundTrip, _ := encode(text)
	if len(text) > 0 && !bytes.Equal(roundTrip, data) {
		return nil, nil, errors.New("it is not in the encoding that its byte order mark names; save it as UTF-8")
	}
	return text, encode, nil
}

// Newline returns the line ending that a text uses.
func Newline(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// Editor changes parts of a JSON document, and leaves its comments, layout and line endings as they were written.
type Editor struct {
	root            hujson.Value
	newline, indent string
}

// NewEditor parses a document. An empty one starts as an empty object.
func NewEditor(text []byte) (*Editor, error) {
	values := 0
	for _, mark := range []byte("{[,:") {
		values += bytes.Count(text, []byte{mark})
	}
	if values > maxValues {
		return nil, errors.New("it has more than the limit of 1.8 million keys and values; remove some")
	}
	newline := Newline(text)
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}" + newline)
	} else if onlyComments(text) {
		text = slices.Concat(bytes.TrimSpace(text), []byte(newline+"{}"+newline))
	}
	root, err := parseHuJSON(text)
	if err != nil {
		return nil, err
	}
	root.AfterExtra = root.AfterExtra[:len(root.AfterExtra)-1] // the newline that parsing added
	editor := &Editor{root: root, newline: newline, indent: "  "}
	if members := root.Value.(*hujson.Object).Members; len(members) > 0 {
		if before := members[0].Name.BeforeExtra; bytes.ContainsRune(before, '\n') {
			editor.indent = string(before[bytes.LastIndexByte(before, '\n')+1:])
		}
	}
	return editor, nil
}

// Bytes returns the document as it now is.
func (e *Editor) Bytes() []byte { return e.root.Pack() }

// Has reports whether there is a value at path.
func (e *Editor) Has(path ...string) bool { return e.find(path) != nil }

// IsEmpty reports whether path holds an object or a list with no items.
func (e *Editor) IsEmpty(path ...string) bool {
	if found := e.find(path); found != nil {
		switch value := found.Value.(type) {
		case *hujson.Object:
			return len(value.Members) == 0
		case *hujson.Array:
			return len(value.Elements) == 0
		}
	}
	return false
}

// Get returns the value at path as plain JSON, or nil.
func (e *Editor) Get(path ...string) json.RawMessage {
	value := e.find(path)
	if value == nil {
		return nil
	}
	plain := value.Clone()
	plain.Minimize()
	return plain.Pack()
}

// Set puts a value at path, making the objects that lead to it.
func (e *Editor) Set(path []string, value json.RawMessage) error {
	var pretty bytes.Buffer
	if err := json.Indent(&pretty, value, strings.Repeat(e.indent, len(path)), e.indent); err != nil {
		return err
	}
	parsed, err := hujson.Parse(bytes.ReplaceAll(pretty.Bytes(), []byte("\n"), []byte(e.newline)))
	if err != nil {
		return err
	}
	if existing := e.find(path); existing != nil {
		existing.Value = parsed.Value
		return nil
	}
	parentPath := path[:len(path)-1]
	found, err := e.findOrMake(parentPath, "{}")
	if err != nil {
		return err
	}
	parent, ok := found.Value.(*hujson.Object)
	if !ok {
		return fmt.Errorf("%s is not an object", strings.Join(parentPath, "."))
	}
	name := hujson.Value{BeforeExtra: e.openLine(&parent.AfterExtra, len(path)), Value: hujson.String(path[len(path)-1])}
	parent.Members = append(parent.Members, hujson.ObjectMember{Name: name, Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: parsed.Value}})
	return nil
}

// Append adds to the list at path the values that it lacks.
func (e *Editor) Append(path []string, values ...string) error {
	found, err := e.findOrMake(path, "[]")
	if err != nil {
		return err
	}
	list, ok := found.Value.(*hujson.Array)
	if !ok {
		return fmt.Errorf("%s is not a list", strings.Join(path, "."))
	}
	present := map[string]bool{}
	for _, element := range list.Elements {
		if text, ok := stringOf(element); ok {
			present[text] = true
		}
	}
	for _, value := range values {
		if !present[value] {
			present[value] = true
			list.Elements = append(list.Elements, hujson.Value{BeforeExtra: e.openLine(&list.AfterExtra, len(path)+1), Value: hujson.String(value)})
		}
	}
	return nil
}

// AppendValue adds a value of any kind to the list at path.
func (e *Editor) AppendValue(path []string, value json.RawMessage) error {
	found, err := e.findOrMake(path, "[]")
	if err != nil {
		return err
	}
	list, ok := found.Value.(*hujson.Array)
	if !ok {
		return fmt.Errorf("%s is not a list", strings.Join(path, "."))
	}
	list.Elements = append(list.Elements, hujson.Value{BeforeExtra: e.openLine(&list.AfterExtra, len(path)+1), Value: hujson.Literal("null")})
	return e.Set(append(slices.Clip(path), strconv.Itoa(len(list.Elements)-1)), value)
}

// Drop takes values out of the list at path.
func (e *Editor) Drop(path []string, values ...string) error {
	found := e.find(path)
	if found == nil {
		return nil
	}
	list, ok := found.Value.(*hujson.Array)
	if !ok {
		return fmt.Errorf("%s is not a list", strings.Join(path, "."))
	}
	// Each value is removed once. If it is there twice, someone else added the other.
	values = slices.Clone(values)
	for at := len(list.Elements) - 1; at >= 0; at-- {
		text, ok := stringOf(list.Elements[at])
		wanted := slices.Index(values, text)
		if ok && wanted >= 0 {
			values = slices.Delete(values, wanted, wanted+1)
			if err := e.Remove(append(slices.Clip(path), strconv.Itoa(at))...); err != nil {
				return err
			}
		}
	}
	return nil
}

// Remove deletes the item at path, if there is one. The comments in and around it stay.
func (e *Editor) Remove(path ...string) error {
	removed := e.find(path)
	if removed == nil {
		return nil
	}
	hadComma := removed.AfterExtra != nil
	var gone []hujson.Value
	var next *hujson.Extra    // what follows the item
	var newLast *hujson.Value // its neighbour, if the item was the last
	switch parent := e.find(path[:len(path)-1]).Value.(type) {
	case *hujson.Object:
		at := 0
		for &parent.Members[at].Value != removed {
			at++
		}
		gone, next = []hujson.Value{parent.Members[at].Name, *removed}, &parent.AfterExtra
		parent.Members = slices.Delete(parent.Members, at, at+1)
		if at < len(parent.Members) {
			next = &parent.Members[at].Name.BeforeExtra
		} else if at > 0 {
			newLast = &parent.Members[at-1].Value
		}
	case *hujson.Array:
		at, err := strconv.Atoi(path[len(path)-1])
		if err != nil {
			return err
		}
		gone, next = []hujson.Value{*removed}, &parent.AfterExtra
		parent.Elements = slices.Delete(parent.Elements, at, at+1)
		if at < len(parent.Elements) {
			next = &parent.Elements[at].BeforeExtra
		} else if at > 0 {
			newLast = &parent.Elements[at-1]
		}
	}
	var gaps []hujson.Extra
	if newLast != nil {
		gaps = append(gaps, newLast.AfterExtra)
		// hujson writes a comma after a last item whose AfterExtra is not nil.
		newLast.AfterExtra = nil
		if hadComma {
			newLast.AfterExtra = hujson.Extra{}
		}
	}
	for _, value := range gone {
		gaps = appendGaps(gaps, value)
	}
	for _, gap := range slices.Backward(gaps) {
		*next = e.commentsBefore(gap, *next, len(path))
	}
	return nil
}

// appendGaps lists the space and comments in and around a value, in order.
func appendGaps(gaps []hujson.Extra, value hujson.Value) []hujson.Extra {
	gaps = append(gaps, value.BeforeExtra)
	switch inner := value.Value.(type) {
	case *hujson.Object:
		for _, member := range inner.Members {
			gaps = appendGaps(appendGaps(gaps, member.Name), member.Value)
		}
		gaps = append(gaps, inner.AfterExtra)
	case *hujson.Array:
		for _, element := range inner.Elements {
			gaps = appendGaps(gaps, element)
		}
		gaps = append(gaps, inner.AfterExtra)
	}
	return append(gaps, value.AfterExtra)
}

// commentsBefore puts the comments of a gap, if it has any, on a line before next.
func (e *Editor) commentsBefore(gap, next hujson.Extra, depth int) hujson.Extra {
	comments := bytes.TrimRight(gap, " \t\r\n")
	if len(comments) == 0 {
		return next
	}
	if !bytes.HasPrefix(next, []byte(e.newline)) {
		next = append([]byte(e.newline+strings.Repeat(e.indent, depth)), bytes.TrimLeft(next, " \t")...)
	}
	return slices.Concat(comments, next)
}

// openLine returns what goes before a new last item. A comment that ended the old last line stays on it.
func (e *Editor) openLine(closing *hujson.Extra, depth int) hujson.Extra {
	comment := bytes.TrimRight(*closing, " \t\r\n")
	*closing = hujson.Extra(e.newline + strings.Repeat(e.indent, depth-1))
	return append(bytes.Clone(comment), e.newline+strings.Repeat(e.indent, depth)...)
}

func (e *Editor) find(path []string) *hujson.Value {
	return e.root.Find(pointer(path))
}

// findOrMake puts an empty object or list at path if it holds nothing, or null.
func (e *Editor) findOrMake(path []string, empty string) (*hujson.Value, error) {
	if found := e.find(path); found != nil && found.Value.Kind() != 'n' {
		return found, nil
	}
	err := e.Set(path, json.RawMessage(empty))
	return e.find(path), err
}

func pointer(path []string) string {
	var joined strings.Builder
	for _, key := range path {
		joined.WriteString("/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1"))
	}
	return joined.String()
}

func stringOf(value hujson.Value) (text string, ok bool) {
	literal, ok := value.Value.(hujson.Literal)
	return literal.String(), ok && literal.Kind() == '"'
}
