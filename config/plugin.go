package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Plugin is an enabled Claude Code plugin that has hooks. toolgate uses no other part of it.
type Plugin struct {
	// ID is NAME@MARKETPLACE.
	ID string `json:"id"`
	// Root is the plugin's folder, and Data the folder for what it keeps.
	Root string `json:"root"`
	Data string `json:"data"`
	// Options are the values of its userConfig.
	Options map[string]string `json:"options"`
}

// PluginConfig holds the user's answers to a plugin's options.
type PluginConfig struct {
	Options map[string]json.RawMessage `json:"options"`
}

// pluginChoice is what the layers together say of one plugin.
type pluginChoice struct {
	// enabledBy is the most trusted level that enabled it.
	enabledBy trustLevel
	// disabledBy is a project's entry that switches off a plugin of the user's. It needs trust.
	disabledBy *Entry
}

// pluginLayers returns a layer for each hooks file of each enabled plugin. A plugin that
// a project enables or holds gets the project's level, so each of its hooks waits for trust.
func (l *loader) pluginLayers(layers []layer) ([]layer, error) {
	finder := &pluginFinder{loader: l}
	choices := l.choosePlugins(layers, finder.scanSkillFolders())
	var found []layer
	for _, id := range slices.Sorted(maps.Keys(choices)) {
		hookLayers, err := l.loadPlugin(finder, id, choices[id], layers)
		if err != nil && l.previous != nil && l.previous.hasPlugin(id) {
			return nil, err // the reload fails, and the plugin's last good hooks hold
		}
		if err != nil {
			l.warn(fmt.Sprintf("the hooks of the plugin %s do not run: %v", id, err))
		}
		found = append(found, hookLayers...)
	}
	return found, nil
}

func (c *Config) hasPlugin(id string) bool {
	return slices.ContainsFunc(c.Plugins, func(p *Plugin) bool { return p.ID == id })
}

// choosePlugins lays each layer's enabledPlugins over the plugins that are on by default, and takes the key out of the layer.
func (l *loader) choosePlugins(layers []layer, choices map[string]pluginChoice) map[string]pluginChoice {
	for _, layer := range layers {
		written, _ := layer.doc.tree["enabledPlugins"].(tree)
		delete(layer.doc.tree, "enabledPlugins")
		for id, enabled := range written {
			earlier := choices[id]
			switch {
			case enabled == true:
				choices[id] = pluginChoice{enabledBy: max(earlier.enabledBy, layer.level)}
			case layer.level == levelProject && earlier.enabledBy > levelProject:
				entry := NewEntry(l.places, layer.path, "enabledPlugins."+id, false)
				choices[id] = pluginChoice{enabledBy: earlier.enabledBy, disabledBy: &entry}
			default:
				delete(choices, id)
			}
		}
	}
	return choices
}

func (l *loader) loadPlugin(finder *pluginFinder, id string, choice pluginChoice, layers []layer) ([]layer, error) {
	if choice.disabledBy != nil && l.config.Admits(*choice.disabledBy) {
		return nil, nil
	}
	files, err := finder.find(id)
	if err != nil || files == nil || len(files.hooks) == 0 {
		return nil, err
	}
	plugin := &Plugin{ID: id, Root: files.root, Data: l.pluginDataDir(id), Options: pluginOptions(id, files.manifest, layers)}
	level := choice.enabledBy
	realRoot := resolveLinks(plugin.Root)
	inProject := within(l.places.Workspace, realRoot) && !within(resolveLinks(l.places.ClaudeDir), realRoot)
	if inProject {
		level = levelProject
	}

	var hookLayers []layer
	for _, doc := range files.hooks {
		hookLayer := layer{path: doc.name, level: level, claude: true, doc: doc, plugin: plugin}
		if _, err := hookLayer.validate(); err != nil {
			return nil, err
		}
		hookLayers = append(hookLayers, hookLayer)
	}
	if choice.disabledBy != nil {
		l.config.Waiting = append(l.config.Waiting, *choice.disabledBy)
	}
	for _, name := range slices.Sorted(maps.Keys(files.manifest.UserConfig)) {
		if _, isSet := plugin.Options[name]; !isSet && files.manifest.UserConfig[name].Required {
			l.warn(fmt.Sprintf("the hooks of the plugin %s run without its option %q; set it in pluginConfigs", id, name))
		}
	}
	l.config.Plugins = append(l.config.Plugins, plugin)
	l.config.PluginFolders = append(l.config.PluginFolders, plugin.Data)
	// In the project, only the files that the hooks name are guarded, as for any hook: the rest may be the user's work.
	if !inProject && !within(realRoot, l.places.Workspace) {
		l.config.PluginFolders = append(l.config.PluginFolders, plugin.Root)
	}
	return hookLayers, nil
}

// pluginsDir is where Claude Code keeps its plugins. No settings file can move it.
func (l *loader) pluginsDir() string {
	if dir := os.Getenv("CLAUDE_CODE_PLUGIN_CACHE_DIR"); filepath.IsAbs(dir) {
		return dir
	}
	return join(l.places.ClaudeDir, "plugins")
}

func (l *loader) pluginDataDir(id string) string {
	name := strings.Map(func(r rune) rune {
		if strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", r) {
			return r
		}
		return '-'
	}, id)
	return join(l.pluginsDir(), "data", name)
}

// pluginOptions lays the layers' pluginConfigs over the manifest's defaults.
func pluginOptions(id string, manifest pluginManifest, layers []layer) map[string]string {
	options := map[string]string{}
	for name, option := range manifest.UserConfig {
		if option.Default != nil {
			options[name] = optionText(option.Default)
		}
	}
	for _, layer := range layers {
		answers, _ := lookup(layer.doc.tree, "pluginConfigs", id, "options").(tree)
		for name, value := range answers {
			options[name] = optionText(value)
		}
	}
	return options
}

// optionText writes a list with commas between its items.
func optionText(value any) string {
	list, isList := value.([]any)
	if !isList {
		return fmt.Sprint(value)
	}
	var items []string
	for _, item := range list {
		items = append(items, fmt.Sprint(item))
	}
	return strings.Join(items, ",")
}
