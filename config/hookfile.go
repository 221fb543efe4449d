package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// HookFile is a skill's or an agent's file, with the hooks in its header.
type HookFile struct {
	Path string
	// Project is set for a file that came with the workspace, and so needs trust.
	Project bool
	Hooks   []DeclaredHook
}

// DeclaredHook is one handler in a file's header.
type DeclaredHook struct {
	Event, Matcher string
	Hook           Hook
	// These are the event, and the matcher with the handler, as the file has them. Trust is bound to them.
	writtenEvent string
	written      declaredGroup
}

type declaredGroup struct {
	Matcher string            `json:"matcher,omitempty"`
	Hooks   []json.RawMessage `json:"hooks"`
}

// ParseHooks reads the JSON of a header's "hooks", which is laid out as in the settings.
func ParseHooks(data []byte) (hooks []DeclaredHook, err error) {
	const layout = `hooks must list, under each event, entries with a "matcher" and a "hooks" list`
	var events map[string][]declaredGroup
	if json.Unmarshal(data, &events) != nil {
		return nil, errors.New(layout)
	}
	for _, event := range slices.Sorted(maps.Keys(events)) {
		for _, group := range events[event] {
			if group.Hooks == nil {
				return nil, fmt.Errorf("%s, and one under %.40s has none", layout, event)
			}
			for _, handler := range group.Hooks {
				declared := DeclaredHook{Event: event, Matcher: group.Matcher, writtenEvent: event}
				if err := json.Unmarshal(handler, &declared.Hook); err != nil {
					return nil, fmt.Errorf("a %.40s hook: %w", event, err)
				}
				declared.written = declaredGroup{group.Matcher, []json.RawMessage{handler}}
				hooks = append(hooks, declared)
			}
		}
	}
	return hooks, nil
}

// ForAgent returns the file as it binds a sub-agent, for which Stop is the SubagentStop of its type.
func (f HookFile) ForAgent(kind string) HookFile {
	f.Hooks = slices.Clone(f.Hooks)
	for i := range f.Hooks {
		if f.Hooks[i].Event == "Stop" {
			f.Hooks[i].Event, f.Hooks[i].Matcher = "SubagentStop", "^"+regexp.QuoteMeta(kind)+"$"
		}
	}
	return f
}

func (f HookFile) entry(places Places, hook DeclaredHook) Entry {
	return NewEntry(places, f.Path, "hooks."+hook.writtenEvent, hook.written)
}

// Entries lists what the file's hooks need trust for.
func (f HookFile) Entries(places Places) (entries []Entry) {
	if !f.Project {
		return nil
	}
	for _, hook := range f.Hooks {
		entries = append(entries, f.entry(places, hook))
	}
	return entries
}

// HooksOf divides a file's hooks into those that apply and those that wait for trust. The settings' limits on hooks bind both.
func (c *Config) HooksOf(file HookFile) (applied, waiting map[string][]HookGroup) {
	applied, waiting = map[string][]HookGroup{}, map[string][]HookGroup{}
	if c.DisableAllHooks || c.AllowManagedHooksOnly {
		return applied, waiting
	}
	for _, declared := range file.Hooks {
		hook := declared.Hook
		if hook.Type == "http" && !c.allowsHookURL(hook.URL) {
			continue
		}
		hook.AllowedEnvVars = slices.DeleteFunc(slices.Clone(hook.AllowedEnvVars), c.withholdsFromHooks)
		into := applied
		if file.Project && !c.Admits(file.entry(c.Places, declared)) {
			into = waiting
		}
		into[declared.Event] = append(into[declared.Event], HookGroup{Matcher: declared.Matcher, Hooks: []Hook{hook}, Source: file.Path})
	}
	return applied, waiting
}
