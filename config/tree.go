package config

import (
	"encoding/json"
	"errors"
)

// tree is decoded JSON or YAML, before it is checked against a struct.
type tree = map[string]any

// convert decodes a checked tree into the struct that it was checked against.
func convert[T any](from tree, into *T) error {
	if len(from) == 0 {
		return nil
	}
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// lookup returns the value at path, or nil.
func lookup(t tree, path ...string) any {
	for _, key := range path[:len(path)-1] {
		t, _ = t[key].(tree)
	}
	return t[path[len(path)-1]]
}

// branch returns the object at path, making it if need be.
func branch(t tree, path ...string) tree {
	for _, key := range path {
		next, ok := t[key].(tree)
		if !ok {
			next = tree{}
			t[key] = next
		}
		t = next
	}
	return t
}

func put(t tree, path []string, value any) {
	branch(t, path[:len(path)-1]...)[path[len(path)-1]] = value
}

// appendTo adds a value to the list at path, making the list if need be.
func appendTo(t tree, path []string, value any) {
	list, _ := lookup(t, path...).([]any)
	put(t, path, append(list, value))
}

func remove(t tree, path ...string) {
	for _, key := range path[:len(path)-1] {
		t, _ = t[key].(tree)
	}
	delete(t, path[len(path)-1])
}

// mergeLayer lays src over dest. Lists add up, so that no layer removes another's
// deny. Only "tools" and a program's "args" are replaced.
func mergeLayer(src, dest tree) error {
	if _, ok := src["tools"]; ok {
		delete(dest, "tools")
	}
	mergeTrees(src, dest)
	return nil
}

func mergeTrees(src, dest tree) {
	for key, value := range src {
		switch value := value.(type) {
		case tree:
			mergeTrees(value, branch(dest, key))
		case []any:
			earlier, _ := dest[key].([]any)
			if key == "args" {
				earlier = nil
			}
			dest[key] = append(append([]any{}, earlier...), value...)
		default:
			dest[key] = value
		}
	}
}

// treeProvider hands a tree to koanf.
type treeProvider tree

func (p treeProvider) Read() (map[string]any, error) { return p, nil }

func (treeProvider) ReadBytes() ([]byte, error) { return nil, errors.ErrUnsupported }
