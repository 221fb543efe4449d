package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Config is everything that the layers say, at one moment. It is not changed once loaded.
type Config struct {
	Settings
	Places Places
	// Servers are sorted by name.
	Servers []Server
	// Plugins are the enabled plugins that have hooks. MissingPlugins are enabled, but not on this machine.
	Plugins        []*Plugin
	MissingPlugins []string
	// PluginFolders hold what the plugins' hooks run, so they are guarded like the sources.
	PluginFolders []string
	// OwnEnv is the process's environment under the settings' variables.
	// ChildEnv is the same less toolgate's secrets, as NAME=value pairs.
	OwnEnv   map[string]string
	ChildEnv []string

	// NamesMode is set if some settings or a flag name the permission mode.
	NamesMode bool

	// Waiting are the project's entries that are not trusted, and so not applied.
	Waiting []Entry
	// WaitingSettings is what the waiting entries of settings files would add.
	WaitingSettings Settings
	// Vanished are project rules that are gone from their files but still apply.
	Vanished []Entry
	// Warnings name likely mistakes, and limits that do not hold. Ignored names grants that their file may not make.
	Warnings []string
	Ignored  []string
	// Sources are all the files that can affect the result, whether they exist or not.
	Sources []string

	trust *Trust
	// restrictions are the project's deny and ask rules.
	restrictions []Entry
	// texts is what each source held, to tell a real change from a touch.
	texts map[string][]byte
}

// Admits reports whether a project entry found outside the settings, such as a skill's grants, is trusted.
func (c *Config) Admits(entry Entry) bool {
	return c.trust == nil || c.trust.Trusts(entry)
}

// Load reads every layer. A broken one is an error that names its file and line.
func Load(places Places, flags Flags) (*Config, error) {
	return load(places, flags, nil)
}

type loader struct {
	places Places
	flags  Flags
	trust  *Trust
	config *Config
	// previous is the last good load, if this is a reload.
	previous *Config
}

func load(places Places, flags Flags, previous *Config) (*Config, error) {
	trust, err := ReadTrust(places)
	if err != nil {
		return nil, err
	}
	config := &Config{Settings: Defaults(), Places: places, texts: map[string][]byte{}}
	if !flags.TrustProject {
		config.trust = trust
	}
	l := &loader{places: places, flags: flags, trust: trust, config: config, previous: previous}
	layers, err := l.readLayers()
	if err != nil {
		return nil, err
	}
	config.Permissions.DefaultMode = ""
	if err := l.merge(layers); err != nil {
		return nil, err
	}
	config.NamesMode = config.Permissions.DefaultMode != ""
	config.Permissions.DefaultMode = cmp.Or(config.Permissions.DefaultMode, trust.Mode, Defaults().Permissions.DefaultMode)
	if err := l.checkMode(); err != nil {
		return nil, err
	}
	config.buildEnv(os.Environ())
	return config, l.loadServers()
}

// readLayers returns the layers that exist, lowest first.
func (l *loader) readLayers() ([]layer, error) {
	layers, above := fileLayers(l.places)
	for _, value := range l.flags.Settings {
		doc, err := l.readFlag("--settings", value)
		if err != nil {
			return nil, err
		}
		flagged := layer{level: levelUser, doc: doc}
		if filepath.IsAbs(doc.name) {
			flagged.base = filepath.Dir(doc.name)
		}
		layers = append(layers, flagged)
	}
	variables, err := variableLayer(os.Environ())
	if err != nil {
		return nil, err
	}
	layers = slices.Concat(layers, []layer{variables}, l.flags.flagLayers(), above)
	for i := range layers {
		if layers[i].doc != nil {
			continue
		}
		layers[i].doc, err = l.readFile(layers[i].path)
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(layers, func(l layer) bool { return l.doc == nil || len(l.doc.tree) == 0 }), nil
}

// readFile returns nil for a file that is missing or was already read as a lower layer.
func (l *loader) readFile(path string) (*document, error) {
	if path == "" || slices.Contains(l.config.Sources, path) {
		return nil, nil
	}
	text, err := l.readSource(path, MaxFileBytes)
	if err != nil || text == nil {
		return nil, err
	}
	return l.parseFile(path, text)
}

// readSource returns a file's text, or nil if it is missing, and adds the file to the sources.
func (l *loader) readSource(path string, limit int64) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	if !slices.Contains(l.config.Sources, path) {
		l.config.Sources = append(l.config.Sources, path)
	}
	return asText(ReadFile(path, limit))
}

func (l *loader) parseFile(path string, text []byte) (*document, error) {
	hadText := l.previous != nil && len(bytes.TrimSpace(l.previous.texts[path])) > 0
	if hadText && len(bytes.TrimSpace(text)) == 0 {
		return nil, fmt.Errorf("%s is empty, as if half saved; write {} in it or delete it to drop its settings", path)
	}
	l.config.texts[path] = text
	return parse(path, text)
}

// readFlag reads a flag's value: a JSON object, or a file that must exist.
func (l *loader) readFlag(flag, value string) (*document, error) {
	if strings.HasPrefix(strings.TrimSpace(value), "{") {
		return parse(flag, []byte(value))
	}
	path, err := filepath.Abs(value)
	if err != nil {
		return nil, err
	}
	l.config.Sources = append(l.config.Sources, path)
	info, err := os.Stat(path)
	isPipe := err == nil && !info.Mode().IsRegular()
	if isPipe && l.previous != nil {
		return l.parseFile(path, l.previous.texts[path]) // a pipe can be read only once
	}
	text, err := asText(readStream(path, MaxFileBytes))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return l.parseFile(path, text)
}

func (l *loader) checkMode() error {
	p := l.config.Permissions
	switch {
	case p.DefaultMode == "bypassPermissions" && p.DisableBypassPermissionsMode == "disable":
		return fmt.Errorf("the mode bypassPermissions is forbidden by permissions.disableBypassPermissionsMode")
	case p.DefaultMode == "auto" && p.DisableAutoMode == "disable":
		return fmt.Errorf("the mode auto is forbidden by permissions.disableAutoMode")
	}
	return nil
}

func (l *loader) warn(warnings ...string) {
	l.config.Warnings = append(l.config.Warnings, warnings...)
}

// keepVanished puts the rules that left the project's files back among the permissions.
func (c *Config) keepVanished() {
	for _, entry := range c.Vanished {
		rule := Rule{Source: filepath.Join(c.Places.Workspace, entry.File) + " (removed there; kept until toolgate trust confirms it)"}
		_ = json.Unmarshal(entry.Value, &rule.Text) // it was a string when it was loaded
		if entry.Key == "permissions.deny" {
			c.Permissions.Deny = append(c.Permissions.Deny, rule)
		} else {
			c.Permissions.Ask = append(c.Permissions.Ask, rule)
		}
	}
}
