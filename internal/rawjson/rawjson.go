// Package rawjson reads and edits JSON objects without decoding them, so that
// unknown fields, key order and large numbers pass through unchanged.
// Everything but Check assumes valid JSON.
package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/segmentio/encoding/json"
)

// MaxDepth is how deep a message may nest.
const MaxDepth = 128

// Check reports why data is not one valid JSON value within MaxDepth.
func Check(data []byte) error {
	// Depth comes first because the validator recurses.
	for i, depth := 0, 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			i = stringEnd(data, i) - 1
		case '{', '[':
			depth++
			if depth > MaxDepth {
				return fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)
			}
		case '}', ']':
			depth--
		}
	}
	if !json.Valid(data) {
		return errors.New("not valid JSON")
	}
	return nil
}

// IsObject reports whether value is an object.
func IsObject(value []byte) bool {
	return len(value) > 0 && value[0] == '{'
}

// IsString reports whether value is a string.
func IsString(value []byte) bool {
	return len(value) > 0 && value[0] == '"'
}

// StringLength returns the length, with its quotes, of the string that data starts with.
func StringLength(data []byte) int { return stringEnd(data, 0) }

// Members yields an object's keys, unquoted, and its values. Anything else has none.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		if !IsObject(object) {
			return
		}
		for i := skipSpace(object, 1); object[i] == '"'; {
			keyEnd := stringEnd(object, i)
			start := skipSpace(object, skipSpace(object, keyEnd)+1)
			end := valueEnd(object, start)
			if !yield(unquote(object[i:keyEnd]), object[start:end:end]) {
				return
			}
			i = nextItem(object, end)
		}
	}
}

// Elements yields an array's values. Anything else has none.
func Elements(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if len(array) == 0 || array[0] != '[' {
			return
		}
		for i := skipSpace(array, 1); array[i] != ']'; {
			end := valueEnd(array, i)
			if !yield(array[i:end:end]) {
				return
			}
			i = nextItem(array, end)
		}
	}
}

// Texts yields every key and string in a value, decoded, and every number as it is written.
func Texts(value []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for start := 0; start < len(value); {
			first := value[start]
			isString := first == '"'
			isNumber := first == '-' || '0' <= first && first <= '9'
			if !isString && !isNumber {
				start++
				continue
			}
			end := valueEnd(value, start)
			text := value[start:end]
			if isString {
				text = unquote(text)
			}
			if !yield(text) {
				return
			}
			start = end
		}
	}
}

// Get returns the value at a path of keys, or nil.
func Get(value []byte, path ...string) []byte {
	for _, want := range path {
		object := value
		value = nil
		for key, member := range Members(object) {
			if string(key) == want {
				value = member
				break
			}
		}
	}
	return value
}

// Text returns the string at a path of keys, or "" if there is none.
func Text(value []byte, path ...string) string {
	value = Get(value, path...)
	if !IsString(value) {
		return ""
	}
	return string(unquote(value))
}

// IsTrue reports whether the value at a path of keys is true.
func IsTrue(value []byte, path ...string) bool {
	return string(Get(value, path...)) == "true"
}

// Repeated returns a key that the object has twice. Readers disagree on which of the two counts.
func Repeated(object []byte) (key string, found bool) {
	keys := make([][]byte, 0, 8)
	for key := range Members(object) {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, bytes.Compare)
	for i := 1; i < len(keys); i++ {
		if bytes.Equal(keys[i-1], keys[i]) {
			return string(keys[i]), true
		}
	}
	return "", false
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	return json.Unescape(quoted)
}

func skipSpace(data []byte, i int) int {
	for i < len(data) && data[i] <= ' ' {
		i++
	}
	return i
}

// nextItem returns the index of the next member or element after end, or of the closing bracket.
func nextItem(data []byte, end int) int {
	end = skipSpace(data, end)
	if data[end] == ',' {
		return skipSpace(data, end+1)
	}
	return end
}

// stringEnd returns the index after the string that opens at start.
func stringEnd(data []byte, start int) int {
	for i := start + 1; ; i++ {
		next := bytes.IndexByte(data[i:], '"')
		if next < 0 {
			return len(data)
		}
		i += next
		escaped := false
		for j := i - 1; data[j] == '\\'; j-- {
			escaped = !escaped
		}
		if !escaped {
			return i + 1
		}
	}
}

// valueEnd returns the index after the value that starts at i.
func valueEnd(data []byte, i int) int {
	for depth := 0; i < len(data); i++ {
		c := data[i]
		switch {
		case c == '"':
			i = stringEnd(data, i) - 1
			if depth == 0 {
				return i + 1
			}
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == '}' || c == ']' || c <= ' '):
			return i // the end of a number, true, false or null
		case c == '}' || c == ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return i
}
