package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// trustLevel decides what a layer may set.
type trustLevel uint8

// The levels, least trusted first.
const (
	// levelProject files came with a repository: most of their entries wait for trust.
	levelProject trustLevel = iota
	// levelInherited layers are the user's, but not written for toolgate alone: Claude Code's file, and the environment.
	levelInherited
	// levelUser layers are toolgate's user settings and its flags.
	levelUser
	// levelManaged layers are an administrator's.
	levelManaged
)

// layer is one source of settings.
type layer struct {
	path  string
	level trustLevel
	// claude marks a file that Claude Code reads too.
	claude bool
	// base is the folder that the layer's rules start from with one slash. "" means the workspace.
	base string
	// doc is set in advance for a layer that is not read from path.
	doc *document
	// plugin is set for a layer that holds a plugin's hooks.
	plugin *Plugin
}

// fileLayers lists the files below and above the flags, lowest first.
func fileLayers(p Places) (below, above []layer) {
	inEachFormat := func(dir string, l layer) (layers []layer) {
		for _, ext := range []string{".json", ".jsonc", ".yaml", ".yml"} {
			l.path = join(dir, "settings"+ext)
			layers = append(layers, l)
		}
		return layers
	}
	below = slices.Concat(
		[]layer{{path: join(p.ClaudeDir, "settings.json"), level: levelInherited, claude: true, base: p.ClaudeDir}},
		inEachFormat(p.ConfigDir, layer{level: levelUser, base: p.ConfigDir}),
		[]layer{
			{path: join(p.Workspace, ".claude", "settings.json"), claude: true},
			{path: join(p.Workspace, ".claude", "settings.local.json"), claude: true},
		},
		inEachFormat(join(p.Workspace, ".toolgate"), layer{}),
		[]layer{{path: p.LocalSettings()}},
	)
	above = []layer{{path: join(p.ClaudeManagedDir, "managed-settings.json"), level: levelManaged, claude: true}}
	dropIns, _ := filepath.Glob(join(p.ClaudeManagedDir, "managed-settings.d", "*.json"))
	for _, path := range dropIns {
		above = append(above, layer{path: path, level: levelManaged, claude: true})
	}
	return below, append(above, inEachFormat(p.ManagedDir, layer{level: levelManaged})...)
}

// Modes lists the permission modes.
func Modes() []string {
	return []string{"default", "acceptEdits", "contained", "plan", "dontAsk", "auto", "bypassPermissions"}
}

// validate checks the layer's keys, types and fixed choices. It removes and returns the keys that it does not know.
func (l layer) validate() ([]unknownKey, error) {
	if l.claude {
		delete(l.doc.tree, "model") // it names Claude Code's model, not toolgate's
		dropOwnHook(l.doc.tree)
	}
	respell(l.doc.tree)
	c := checker{doc: l.doc, shared: l.claude}
	if err := c.check(nil, l.doc.tree, reflect.TypeFor[Settings]()); err != nil {
		return nil, err
	}
	for _, choice := range l.choices() {
		value, isSet := lookup(l.doc.tree, choice.path...).(string)
		if isSet && !slices.Contains(choice.values, value) {
			return nil, fmt.Errorf("%s: %s is %q; it must be one of %s",
				l.doc.at(choice.path...), strings.Join(choice.path, "."), value, strings.Join(choice.values, ", "))
		}
	}
	return c.unknown, l.checkCredentials()
}

// choice is a setting that takes one of a few values.
type choice struct{ path, values []string }

func (l layer) choices() []choice {
	choices := []choice{
		{[]string{"permissions", "defaultMode"}, Modes()},
		{[]string{"toolSearch", "mode"}, []string{"auto", "always", "never"}},
		{[]string{"notifications", "format"}, []string{"text", "slack"}},
	}
	models, _ := l.doc.tree["models"].(tree)
	for _, name := range slices.Sorted(maps.Keys(models)) {
		choices = append(choices,
			choice{[]string{"models", name, "api"}, []string{"responses", "chat"}},
			choice{[]string{"models", name, "effort"}, []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}})
	}
	return choices
}

// respell turns Claude Code's other ways to say a thing into the one that [Settings] has.
func respell(t tree) {
	plugins, _ := t["enabledPlugins"].(tree)
	for id, value := range plugins {
		if _, listsVersions := value.([]any); listsVersions {
			plugins[id] = true
		}
	}
	if _, isObject := t["permissions"].(tree); !isObject && t["permissions"] != nil {
		return // the checker reports it
	}
	if lookup(t, "permissions", "defaultMode") == "manual" {
		put(t, []string{"permissions", "defaultMode"}, "default")
	}
	if t["disableAutoMode"] == "disable" {
		put(t, []string{"permissions", "disableAutoMode"}, "disable")
		delete(t, "disableAutoMode")
	}
	denied := lookup(t, "permissions", "deny")
	rules, isList := denied.([]any)
	forbidsArtifact := t["disableArtifact"] == true || t["enableArtifact"] == false
	if forbidsArtifact && (isList || denied == nil) {
		put(t, []string{"permissions", "deny"}, append(rules, "Artifact"))
	}
	delete(t, "disableArtifact")
	delete(t, "enableArtifact")
}

// checkCredentials refuses an entry that names nothing, since its author believes that something is protected.
func (l layer) checkCredentials() error {
	for _, list := range []struct{ name, key string }{{"files", "path"}, {"envVars", "name"}} {
		path := []string{"sandbox", "credentials", list.name}
		entries, _ := lookup(l.doc.tree, path...).([]any)
		for _, entry := range entries {
			value, _ := entry.(tree)[list.key].(string)
			if value == "" {
				return fmt.Errorf("%s: each entry of %s needs a %q", l.doc.at(path...), strings.Join(path, "."), list.key)
			}
		}
	}
	return nil
}

// reservedKey is a setting that only some layers may make.
type reservedKey struct {
	key string
	// value is nil where every value is reserved.
	value any
	needs trustLevel
}

func reservedKeys() []reservedKey {
	return []reservedKey{
		{"permissions.defaultMode", "bypassPermissions", levelUser},
		{"permissions.defaultMode", "auto", levelInherited},
		{"sandbox.enabled", false, levelUser},
		{"webFetch.allowPrivateHosts", nil, levelUser},
		{"team", nil, levelInherited},
		{"pluginConfigs", nil, levelInherited},
		{"allowManagedPermissionRulesOnly", nil, levelManaged},
		{"allowManagedHooksOnly", nil, levelManaged},
		{"allowManagedMcpServersOnly", nil, levelManaged},
		{"sandbox.filesystem.allowManagedReadPathsOnly", nil, levelManaged},
		{"sandbox.network.allowManagedDomainsOnly", nil, levelManaged},
	}
}

// sources says in words which layers have at least this level.
func (level trustLevel) sources() string {
	switch level {
	case levelManaged:
		return "managed settings"
	case levelUser:
		return "a flag, --settings, or toolgate's own user or managed settings"
	default:
		return "a flag, a variable, or the user's or managed settings"
	}
}

// dropReserved removes what the layer may not set. It describes each removal, apart for those that would have set a limit.
func (l layer) dropReserved() (grants, limits []string) {
	for _, reserved := range reservedKeys() {
		path := strings.Split(reserved.key, ".")
		value := lookup(l.doc.tree, path...)
		isReserved := value != nil && (reserved.value == nil || value == reserved.value)
		if !isReserved || l.level >= reserved.needs {
			continue
		}
		remove(l.doc.tree, path...)
		message := fmt.Sprintf("%s: %s = %v is ignored; it can only come from %s", l.doc.at(path...), reserved.key, value, reserved.needs.sources())
		if reserved.needs == levelManaged && value == true {
			limits = append(limits, message)
		} else {
			grants = append(grants, message)
		}
	}
	return grants, limits
}

// dropManagedOnly removes from a lower layer what the managed settings keep for themselves.
func (l layer) dropManagedOnly(managed *Settings) {
	t := l.doc.tree
	if managed.AllowManagedPermissionRulesOnly {
		remove(t, "permissions", "allow")
	}
	if managed.AllowManagedHooksOnly {
		remove(t, "hooks")
	}
	if managed.AllowManagedMcpServersOnly {
		remove(t, "allowedMcpServers")
	}
	if managed.Sandbox.Filesystem.AllowManagedReadPathsOnly {
		remove(t, "sandbox", "filesystem", "allowRead")
	}
	if managed.Sandbox.Network.AllowManagedDomainsOnly {
		remove(t, "sandbox", "network", "allowedDomains")
	}
}

// annotate gives rules and hooks their source, and paths their absolute form, while the layer is still known.
func (l layer) annotate(t tree, places Places) {
	for _, verdict := range []string{"allow", "ask", "deny"} {
		rules, _ := lookup(t, "permissions", verdict).([]any)
		for i, rule := range rules {
			text := rule.(string)
			line := l.doc.lines.find("permissions", verdict, text)
			rules[i] = Rule{Text: text, Source: l.doc.name, Line: line, Base: l.base, Managed: l.level == levelManaged}
		}
	}
	events, _ := t["hooks"].(tree)
	for groups := range maps.Values(events) {
		for _, item := range groups.([]any) {
			group := item.(tree)
			group["source"] = l.doc.name
			group["shared"] = l.claude
			group["managed"] = l.level == levelManaged
			group["plugin"] = l.plugin
		}
	}
	l.resolvePaths(t, places)
}
