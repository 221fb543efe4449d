package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Entry is the unit of trust: one rule, hook, server or value in a project's file.
type Entry struct {
	// File is relative to the workspace.
	File string `json:"file"`
	// Key is the dotted path of the value, or of the list that holds it.
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
}

// NewEntry describes a value in the project file at path.
func NewEntry[T any](places Places, path, key string, value T) Entry {
	file, _ := filepath.Rel(places.Workspace, path)
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // settings hold nothing that JSON cannot
	return Entry{File: filepath.ToSlash(file), Key: key, Value: json.RawMessage(strings.TrimSpace(text.String()))}
}

// Digest binds trust to the entry's place and content.
func (e Entry) Digest() string {
	sum := sha256.Sum256([]byte(e.File + "\x00" + e.Key + "\x00" + string(e.Value)))
	return hex.EncodeToString(sum[:])
}

func (e Entry) String() string {
	return e.File + ": " + e.Key + " " + string(e.Value)
}

// restricts reports whether the entry can only tighten, and so needs no trust.
func (e Entry) restricts() bool {
	return e.Key == "permissions.deny" || e.Key == "permissions.ask"
}

// Without returns the entries that are not among others.
func Without(entries, others []Entry) []Entry {
	digests := make(map[string]bool, len(others))
	for _, other := range others {
		digests[other.Digest()] = true
	}
	return slices.DeleteFunc(slices.Clone(entries), func(entry Entry) bool { return digests[entry.Digest()] })
}

// filterEntries returns a copy of t with only the entries that keep accepts.
func filterEntries(t tree, path []string, keep func(key string, value any) bool) tree {
	kept := tree{}
	for _, name := range slices.Sorted(maps.Keys(t)) {
		at := append(slices.Clip(path), name)
		key := strings.Join(at, ".")
		object, isObject := t[name].(tree)
		list, isList := t[name].([]any)
		isLanguageServer := len(at) == 2 && at[0] == "languageServers"
		switch {
		case isObject && !isLanguageServer:
			kept[name] = filterEntries(object, at, keep)
		case isList && !isAllowlist(key):
			if at[0] == "hooks" {
				list = oneHookEach(list)
			}
			kept[name] = slices.DeleteFunc(slices.Clone(list), func(item any) bool { return !keep(key, item) })
		case keep(key, t[name]):
			kept[name] = t[name]
		}
	}
	return kept
}

// isAllowlist reports whether a list rules out all that it lacks. Such a list is trusted whole, since part of it would mean something else.
func isAllowlist(key string) bool {
	return slices.Contains([]string{"tools", "allowedMcpServers", "allowedHttpHookUrls", "httpHookAllowedEnvVars"}, key)
}

// oneHookEach gives each handler a group of its own, so that a change to one leaves the others trusted.
func oneHookEach(groups []any) (split []any) {
	for _, group := range groups {
		handlers, _ := group.(tree)["hooks"].([]any)
		for _, handler := range handlers {
			single := maps.Clone(group.(tree))
			single["hooks"] = []any{handler}
			split = append(split, single)
		}
	}
	return split
}
