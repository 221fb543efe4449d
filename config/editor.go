package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

// EditText is EditFile in memory.
func EditText(text []byte, edit func(*Editor) error) ([]byte, error) {
	newline := "\n"
	if bytes.Contains(text, []byte("\r\n")) {
		newline = "\r\n"
	}
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}\n")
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
	if err := edit(editor); err != nil {
		return nil, err
	}
	return editor.root.Pack(), nil
}

// Editor changes parts of a JSON document and leaves the rest as it was written.
type Editor struct {
	root            hujson.Value
	newline, indent string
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
	if parent := e.Get(parentPath...); parent == nil || string(parent) == "null" {
		if err := e.Set(parentPath, json.RawMessage("{}")); err != nil {
			return err
		}
	}
	parent, ok := e.find(parentPath).Value.(*hujson.Object)
	if !ok {
		return fmt.Errorf("%s is not an object", strings.Join(parentPath, "."))
	}
	name := hujson.Value{BeforeExtra: e.openLine(&parent.AfterExtra, len(path)), Value: hujson.String(path[len(path)-1])}
	parent.Members = append(parent.Members, hujson.ObjectMember{Name: name, Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: parsed.Value}})
	return nil
}

// Append adds to the list at path the values that it lacks.
func (e *Editor) Append(path []string, values ...string) error {
	if list := e.Get(path...); list == nil || string(list) == "null" {
		if err := e.Set(path, json.RawMessage("[]")); err != nil {
			return err
		}
	}
	list, ok := e.find(path).Value.(*hujson.Array)
	if !ok {
		return fmt.Errorf("%s is not a list", strings.Join(path, "."))
	}
	for _, value := range values {
		if !slices.ContainsFunc(list.Elements, func(v hujson.Value) bool { return isString(v, value) }) {
			list.Elements = append(list.Elements, hujson.Value{BeforeExtra: e.openLine(&list.AfterExtra, len(path)+1), Value: hujson.String(value)})
		}
	}
	return nil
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
	for _, value := range values {
		if at := slices.IndexFunc(list.Elements, func(v hujson.Value) bool { return isString(v, value) }); at >= 0 {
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
		at := slices.IndexFunc(parent.Members, func(m hujson.ObjectMember) bool { return isString(m.Name, path[len(path)-1]) })
		gone, next = []hujson.Value{parent.Members[at].Name, *removed}, &parent.AfterExtra
		if parent.Members = slices.Delete(parent.Members, at, at+1); at < len(parent.Members) {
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
		if parent.Elements = slices.Delete(parent.Elements, at, at+1); at < len(parent.Elements) {
			next = &parent.Elements[at].BeforeExtra
		} else if at > 0 {
			newLast = &parent.Elements[at-1]
		}
	}
	var gaps []hujson.Extra
	if newLast != nil {
		// hujson writes a comma after a last item whose AfterExtra is not nil.
		if gaps, newLast.AfterExtra = append(gaps, newLast.AfterExtra), nil; hadComma {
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

func pointer(path []string) string {
	var joined strings.Builder
	for _, key := range path {
		joined.WriteString("/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1"))
	}
	return joined.String()
}

func isString(value hujson.Value, text string) bool {
	literal, ok := value.Value.(hujson.Literal)
	return ok && literal.Kind() == '"' && literal.String() == text
}
