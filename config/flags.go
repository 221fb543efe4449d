package config

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/knadh/koanf/providers/env/v2"
	"github.com/knadh/koanf/v2"
)

// Flags are the settings that come from the command line.
type Flags struct {
	// Settings and MCPConfigs are file names, or JSON objects.
	Settings   []string
	MCPConfigs []string
	// StrictMCPConfig leaves out every server that MCPConfigs does not list.
	StrictMCPConfig bool
	Mode            string
	Model           string
	AddDirs         []string
	// Tools is nil unless the flag was given.
	Tools        []string
	Allowed      []string
	Disallowed   []string
	PrivateHosts []string
	NoSandbox    bool
	TrustProject bool
}

// flagLayers gives each flag a layer of its own, so that a rule can name the flag it came from.
func (f Flags) flagLayers() (layers []layer) {
	add := func(name, key string, value any) {
		doc := &document{name: name, tree: tree{}}
		put(doc.tree, strings.Split(key, "."), value)
		layers = append(layers, layer{level: levelUser, doc: doc})
	}
	for _, list := range []struct {
		name, key string
		values    []string
	}{
		{"--allowedTools", "permissions.allow", f.Allowed},
		{"--disallowedTools", "permissions.deny", f.Disallowed},
		{"--tools", "tools", f.Tools},
		{"--allow-private-host", "webFetch.allowPrivateHosts", f.PrivateHosts},
	} {
		if list.values != nil {
			add(list.name, list.key, anyList(SplitRules(strings.Join(list.values, ","))))
		}
	}
	for _, dir := range f.AddDirs {
		if !strings.HasPrefix(dir, "~") {
			dir, _ = filepath.Abs(dir)
		}
		add("--add-dir", "permissions.additionalDirectories", []any{dir})
	}
	if f.Mode != "" {
		add("--permission-mode", "permissions.defaultMode", f.Mode)
	}
	if f.Model != "" {
		add("--model", "model", f.Model)
	}
	if f.NoSandbox {
		add("--no-sandbox", "sandbox.enabled", false)
	}
	return layers
}

// SplitRules splits a list at commas and white space outside parentheses.
func SplitRules(list string) []string {
	rules := []string{}
	depth, start := 0, 0
	for i, r := range list + "," {
		isSeparator := depth == 0 && (r == ',' || unicode.IsSpace(r))
		switch {
		case r == '(':
			depth++
		case r == ')':
			depth = max(0, depth-1)
		case isSeparator || i == len(list):
			if rule := strings.TrimSpace(list[start:i]); rule != "" {
				rules = append(rules, rule)
			}
			start = i + len(string(r))
		}
	}
	return rules
}

func anyList(texts []string) []any {
	list := make([]any, len(texts))
	for i, text := range texts {
		list[i] = text
	}
	return list
}

// variableLayer reads TOOLGATE_* variables. A key's name is its path in any
// mix of case and underscores, as in TOOLGATE_PERMISSIONS_DEFAULT_MODE.
func variableLayer(environ []string) (layer, error) {
	variables := koanf.New(".")
	err := variables.Load(env.Provider(".", env.Opt{
		Prefix:      "TOOLGATE_",
		EnvironFunc: func() []string { return environ },
		TransformFunc: func(name, text string) (string, any) {
			flatName := strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(name, "TOOLGATE_"), "_", ""))
			switch flatName {
			case "permissionmode":
				flatName = "permissionsdefaultmode"
			case "allowedtools":
				flatName = "permissionsallow"
			case "disallowedtools":
				flatName = "permissionsdeny"
			}
			path, t := findKey(reflect.TypeFor[Settings](), flatName)
			if t == nil || text == "" {
				return "", nil
			}
			return strings.Join(path, "."), variableValue(text, t)
		},
	}), nil)
	if err != nil {
		return layer{}, fmt.Errorf("reading TOOLGATE_ variables: %w", err)
	}
	return layer{level: levelInherited, doc: &document{name: "a TOOLGATE_ variable", tree: variables.Raw()}}, nil
}

// findKey finds the setting whose path, in lower case and with nothing between its parts, is flatName.
func findKey(t reflect.Type, flatName string) ([]string, reflect.Type) {
	for name, field := range fieldTypes(t) {
		rest, ok := strings.CutPrefix(flatName, strings.ToLower(name))
		switch {
		case ok && field.Kind() == reflect.Struct:
			if path, leaf := findKey(field, rest); leaf != nil {
				return slices.Insert(path, 0, name), leaf
			}
		case ok && rest == "" && field.Kind() != reflect.Map:
			return []string{name}, field
		}
	}
	return nil, nil
}

// variableValue leaves text that does not fit the type as it is, for the checker to name.
func variableValue(text string, t reflect.Type) any {
	switch t.Kind() {
	case reflect.Slice:
		return anyList(SplitRules(text))
	case reflect.Bool:
		switch strings.ToLower(text) {
		case "1", "true", "yes", "on":
			return true
		case "0", "false", "no", "off":
			return false
		}
	case reflect.Int, reflect.Float64:
		return json.Number(text)
	}
	return text
}
