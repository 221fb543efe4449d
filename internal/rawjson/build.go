package rawjson

import (
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"
)

// shortString is the length up to which a plain loop beats the library's escaper.
const shortString = 128

// Object builds an object. The zero value is empty.
type Object []byte

// Add appends a member, unless value is nil.
func (o Object) Add(key string, value []byte) Object {
	if value == nil {
		return o
	}
	separator := byte(',')
	if len(o) == 0 {
		separator = '{'
	}
	o = AppendString(append(o, separator), key)
	return append(append(o, ':'), value...)
}

// AddText appends a string member.
func (o Object) AddText(key, text string) Object {
	return AppendString(o.Add(key, []byte{}), text)
}

// AddAll appends the members of object, but for those with one of the listed keys.
func (o Object) AddAll(object []byte, except ...string) Object {
	for key, value := range Members(object) {
		if !slices.Contains(except, string(key)) {
			o = o.Add(string(key), value)
		}
	}
	return o
}

// Bytes closes the object.
func (o Object) Bytes() []byte {
	if len(o) == 0 {
		return []byte("{}")
	}
	return append(o, '}')
}

// Set returns a copy of object in which key has value, in its old place if it had one. A nil value removes the key.
func Set(object []byte, key string, value []byte) []byte {
	out := make(Object, 0, len(object)+len(key)+len(value)+8)
	for name, old := range Members(object) {
		if string(name) == key {
			old = value
			value = nil // so that a repeat of the key is dropped, and nothing is added at the end
		}
		out = out.Add(string(name), old)
	}
	return out.Add(key, value).Bytes()
}

// Array joins values into an array.
func Array[T ~[]byte](values []T) []byte {
	out := []byte{'['}
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, value...)
	}
	return append(out, ']')
}

// AppendString appends text as a JSON string.
func AppendString(out []byte, text string) []byte {
	for i := range len(text) {
		c := text[i]
		mayNeedEscape := c < ' ' || c > '~' || c == '"' || c == '\\'
		if mayNeedEscape || i > shortString {
			// The copy keeps text, often a constant or a key, from having to live on the heap.
			return json.AppendEscape(out, strings.Clone(text), 0)
		}
	}
	return append(append(append(out, '"'), text...), '"')
}

// String returns text as a JSON string.
func String(text string) []byte {
	return AppendString(make([]byte, 0, len(text)+2), text)
}
