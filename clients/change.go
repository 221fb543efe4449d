package clients

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/secret"
)

// change is one step that can be taken back: items added to a list, or else a value set or removed.
type change struct {
	Key   []string `json:"key"`
	Items []string `json:"items,omitempty"`
	// Objects is set if each item is an object, in the form of [sortedJSON].
	Objects bool `json:"objects,omitempty"`
	// New is nil for a removal, and Old for a key that was not there.
	New json.RawMessage `json:"new,omitempty"`
	Old json.RawMessage `json:"old,omitempty"`
	// Depth is how many parts of the key were there before.
	Depth int `json:"depth"`
}

// view returns the document as the change sees it.
func (c *change) view(e editor) editor {
	if c.Objects {
		return objectList{e.(*config.Editor)}
	}
	return e
}

// apply makes the change, and keeps only the items that the list lacked.
func (c *change) apply(e editor) error {
	e = c.view(e)
	for c.Depth < len(c.Key) && e.Has(c.Key[:c.Depth+1]...) {
		c.Depth++
	}
	if c.Items == nil {
		c.Old = e.Get(c.Key...)
		return put(e, c.Key, c.New)
	}
	c.Items = without(c.Items, decodeList(e.Get(c.Key...)))
	if len(c.Items) == 0 {
		return nil
	}
	return e.(listEditor).Append(c.Key, c.Items...)
}

// isNoop reports whether the change, once applied, turned out to change nothing.
func (c *change) isNoop() bool { return len(c.Items) == 0 && sameJSON(c.New, c.Old) }

// isInPlace reports whether the document is as the change left it.
func (c *change) isInPlace(e editor) bool {
	if c.Items == nil {
		return sameJSON(e.Get(c.Key...), c.New)
	}
	return len(without(c.Items, decodeList(c.view(e).Get(c.Key...)))) == 0
}

// owns reports whether init may take the value back. It leaves one that someone has changed since, except toolgate's own entry.
func (c *change) owns(e editor) bool { return c.isEntry() || c.isInPlace(e) }

func (c *change) isEntry() bool { return c.Key[len(c.Key)-1] == serverName || c.name() == scriptKey }

func (c *change) name() string { return strings.Join(c.Key, ".") }

// encloses reports whether the other change is made inside the value that this one sets.
func (c *change) encloses(other change) bool { return hasPrefix(other.Key, c.Key) }

func hasPrefix(key, prefix []string) bool {
	return len(key) >= len(prefix) && slices.Equal(key[:len(prefix)], prefix)
}

// revert takes back what the change still owns, with the objects and lists that were made for it.
func (c *change) revert(e editor) (err error) {
	switch {
	case c.Items != nil:
		err = c.view(e).(listEditor).Drop(c.Key, c.Items...)
	case c.owns(e):
		err = put(e, c.Key, c.Old)
	}
	for depth := len(c.Key); depth > c.Depth && err == nil; depth-- {
		if e.IsEmpty(c.Key[:depth]...) {
			err = e.Remove(c.Key[:depth]...)
		}
	}
	return err
}

// String describes the change, with secrets masked.
func (c *change) String() string {
	key := c.name()
	switch {
	case key == ignoreKey:
		return "+ keep out of git: " + strings.Join(without(c.Items, []string{ignoreHeading}), ", ")
	case key == scriptKey:
		return "+ a plugin that runs `toolgate hook` for each call"
	case c.Items != nil:
		return "+ " + key + ": " + strings.Join(c.Items, ", ")
	case c.New == nil:
		return "- " + key
	case c.Old == nil:
		return "+ " + key + " = " + c.shown()
	default:
		return "~ " + key + " = " + c.shown()
	}
}

func (c *change) shown() string {
	var moved config.Server
	isMovedServer := len(c.Key) == 2 && c.Key[0] == "mcpServers" && c.Key[1] != serverName
	if isMovedServer && json.Unmarshal(c.New, &moved) == nil {
		return string(masked(rawjson.Encode(withoutSecrets(moved))))
	}
	return string(masked(c.New))
}

func put(e editor, key []string, value json.RawMessage) error {
	switch {
	case sameJSON(e.Get(key...), value):
		return nil
	case value == nil:
		return e.Remove(key...)
	default:
		return e.Set(key, value)
	}
}

func decodeList(value json.RawMessage) (items []string) {
	_ = json.Unmarshal(value, &items) // what is not a list holds no items
	return items
}

func masked(value json.RawMessage) json.RawMessage {
	return secret.NewMasker(nil, secret.AllPatterns).JSON(value)
}

// without returns the items that are not among others. It is never nil.
func without(items, others []string) []string {
	return slices.DeleteFunc(append([]string{}, items...), func(item string) bool { return slices.Contains(others, item) })
}

func sameJSON(a, b json.RawMessage) bool {
	if bytes.Equal(a, b) {
		return true
	}
	var x, y any
	bothValid := json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil
	return bothValid && reflect.DeepEqual(x, y)
}
