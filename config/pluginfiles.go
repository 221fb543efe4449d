package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// skillsMarketplace ends the ID of a plugin that lies in a skills folder.
	skillsMarketplace = "skills-dir"
	// maxMarketplaceBytes leaves room for a marketplace of thousands of plugins.
	maxMarketplaceBytes = 16 << 20
)

// pluginFinder reads the files in which Claude Code records its plugins, each once and only if it is needed.
type pluginFinder struct {
	loader *loader
	// inSkills has the folder of each plugin in a skills folder, by ID.
	inSkills map[string]string
	// installed and marketplaces are nil until read.
	installed    map[string][]installation
	marketplaces map[string]*marketplace
}

// installation is an entry of installed_plugins.json.
type installation struct {
	InstallPath string `json:"installPath"`
	// ProjectPath is set if the plugin was installed for one project.
	ProjectPath string `json:"projectPath"`
	// Listing is a copy of the marketplace's entry, which newer versions of Claude Code keep.
	Listing *struct {
		Hooks          json.RawMessage `json:"hooks"`
		RelativeSource string          `json:"relativeSource"`
	} `json:"entryDeclarations"`
}

// marketplace is an entry of known_marketplaces.json.
type marketplace struct {
	Source struct {
		Kind string `json:"source"`
	} `json:"source"`
	Location string `json:"installLocation"`
	// listings is nil until read.
	listings []listing
}

// listing is a marketplace's entry for one plugin.
type listing struct {
	Name string `json:"name"`
	// Source is a string if the plugin lies in the marketplace's own folder.
	Source json.RawMessage `json:"source"`
	Hooks  json.RawMessage `json:"hooks"`
}

// pluginManifest is .claude-plugin/plugin.json, which a plugin need not have.
type pluginManifest struct {
	Name           string          `json:"name"`
	DefaultEnabled *bool           `json:"defaultEnabled"`
	Hooks          json.RawMessage `json:"hooks"`
	UserConfig     map[string]struct {
		Default  any  `json:"default"`
		Required bool `json:"required"`
	} `json:"userConfig"`
}

// pluginFiles is what was found of one plugin.
type pluginFiles struct {
	root     string
	manifest pluginManifest
	// hooks are documents that hold only "hooks".
	hooks []*document
}

func manifestPath(root string) string { return filepath.Join(root, ".claude-plugin", "plugin.json") }

// scanSkillFolders finds the plugins that need no installing, and returns those that are on by default.
func (f *pluginFinder) scanSkillFolders() map[string]pluginChoice {
	f.inSkills = map[string]string{}
	enabled := map[string]pluginChoice{}
	for _, folder := range []struct {
		dir   string
		level trustLevel
	}{
		{join(f.loader.places.ClaudeDir, "skills"), levelInherited},
		{join(f.loader.places.Workspace, ".claude", "skills"), levelProject},
	} {
		entries, _ := os.ReadDir(folder.dir)
		for _, entry := range entries {
			root := filepath.Join(folder.dir, entry.Name())
			if _, err := os.Stat(manifestPath(root)); err != nil {
				continue
			}
			manifest, _ := f.readManifest(root) // find reports a broken one
			id := cmp.Or(manifest.Name, entry.Name()) + "@" + skillsMarketplace
			if f.inSkills[id] != "" {
				continue // a project's plugin does not displace the user's
			}
			f.inSkills[id] = root
			if manifest.DefaultEnabled == nil || *manifest.DefaultEnabled {
				enabled[id] = pluginChoice{enabledBy: folder.level}
			}
		}
	}
	return enabled
}

// find returns nil for a plugin that is not on this machine.
func (f *pluginFinder) find(id string) (*pluginFiles, error) {
	if strings.HasSuffix(id, "@builtin") {
		return nil, nil // it is part of Claude Code's program, and has no files
	}
	root, listedHooks, err := f.locate(id)
	if err != nil {
		return nil, err
	}
	if root == "" {
		f.loader.config.MissingPlugins = append(f.loader.config.MissingPlugins, id)
		return nil, nil
	}
	if _, err := os.Stat(root); err != nil {
		return nil, err
	}
	manifest, err := f.readManifest(root)
	if err != nil {
		return nil, err
	}
	files := &pluginFiles{root: root, manifest: manifest}
	err = errors.Join(
		f.addHooksFile(files, "hooks/hooks.json", false),
		f.addDeclaredHooks(files, manifestPath(root), files.manifest.Hooks),
		f.addDeclaredHooks(files, "the marketplace's entry for "+id, listedHooks),
	)
	return files, err
}

// locate returns a plugin's folder or "", and the hooks that its marketplace adds.
func (f *pluginFinder) locate(id string) (root string, hooks json.RawMessage, err error) {
	name, marketplaceName, _ := strings.Cut(id, "@")
	if marketplaceName == skillsMarketplace {
		return f.inSkills[id], nil, nil
	}
	if err := f.readRecords(); err != nil {
		return "", nil, err
	}
	installed := f.installationOf(id)
	market := f.marketplaces[marketplaceName]
	var source string
	switch {
	case installed.Listing != nil:
		source, hooks = installed.Listing.RelativeSource, installed.Listing.Hooks
	case market != nil:
		listed, err := f.listingIn(market, name)
		if err != nil {
			return "", nil, err
		}
		_ = json.Unmarshal(listed.Source, &source) // any other source is remote
		hooks = listed.Hooks
	}
	// Claude Code runs a plugin from the marketplace's own folder if that is the user's, or if there is no copy.
	liesInMarketplace := market != nil && source != "" && filepath.IsLocal(source)
	if liesInMarketplace && (market.Source.Kind == "directory" || installed.InstallPath == "") {
		return filepath.Join(market.Location, source), hooks, nil
	}
	return installed.InstallPath, hooks, nil
}

func (f *pluginFinder) readRecords() error {
	if f.installed != nil {
		return nil
	}
	var record struct {
		Plugins map[string]json.RawMessage `json:"plugins"`
	}
	dir := f.loader.pluginsDir()
	installedPath := join(dir, "installed_plugins.json")
	err := errors.Join(
		f.readJSON(installedPath, maxMarketplaceBytes, &record),
		f.readJSON(join(dir, "known_marketplaces.json"), MaxFileBytes, &f.marketplaces),
	)
	if err != nil {
		return err
	}
	installed := map[string][]installation{}
	for id, value := range record.Plugins {
		var installations []installation
		if err := json.Unmarshal(asList(value), &installations); err != nil { // version 1 has no lists
			return fmt.Errorf("%s: %w", installedPath, err)
		}
		installed[id] = installations
	}
	f.installed = installed
	return nil
}

// installationOf prefers the copy that was installed for this project, then the user's, then any other.
func (f *pluginFinder) installationOf(id string) installation {
	installations := f.installed[id]
	for _, suits := range []func(installation) bool{
		func(i installation) bool {
			return i.ProjectPath != "" && within(resolveLinks(i.ProjectPath), f.loader.places.Workspace)
		},
		func(i installation) bool { return i.ProjectPath == "" },
		func(installation) bool { return true },
	} {
		if at := slices.IndexFunc(installations, suits); at >= 0 {
			return installations[at]
		}
	}
	return installation{}
}

func (f *pluginFinder) listingIn(market *marketplace, name string) (listing, error) {
	if market.listings == nil {
		path := market.Location // a marketplace that came from a URL is one file
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			path = filepath.Join(path, ".claude-plugin", "marketplace.json")
		}
		var file struct {
			Plugins []listing `json:"plugins"`
		}
		if err := f.readJSON(path, maxMarketplaceBytes, &file); err != nil {
			return listing{}, err
		}
		market.listings = file.Plugins
	}
	for _, listed := range market.listings {
		if listed.Name == name {
			return listed, nil
		}
	}
	return listing{}, nil
}

// addDeclaredHooks takes a "hooks" field: a file's name, the hooks themselves, or a list of those.
func (f *pluginFinder) addDeclaredHooks(files *pluginFiles, source string, declared json.RawMessage) error {
	if declared == nil || string(declared) == "null" {
		return nil
	}
	var items []json.RawMessage
	_ = json.Unmarshal(asList(declared), &items) // it is valid JSON, and a list
	for _, item := range items {
		var name string
		if json.Unmarshal(item, &name) == nil {
			if err := f.addHooksFile(files, name, true); err != nil {
				return err
			}
			continue
		}
		doc := &document{name: source}
		if err := decodeTree(item, &doc.tree); err != nil {
			return fmt.Errorf("%s: hooks must be a file's name or an object", source)
		}
		files.addHooks(doc)
	}
	return nil
}

func (f *pluginFinder) addHooksFile(files *pluginFiles, name string, mustExist bool) error {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("its hooks file %q is outside its folder", name)
	}
	path := filepath.Join(files.root, name)
	if slices.ContainsFunc(files.hooks, func(doc *document) bool { return doc.name == path }) {
		return nil
	}
	text, err := f.loader.readSource(path, MaxFileBytes)
	switch {
	case err != nil:
		return err
	case text == nil && mustExist:
		return fmt.Errorf("%s does not exist", path)
	case text == nil:
		return nil
	}
	doc, err := f.loader.parseFile(path, text)
	if err != nil {
		return err
	}
	files.addHooks(doc)
	return nil
}

// addHooks keeps only a document's hooks, which stand under "hooks" or at its top. A plugin sets nothing else.
func (files *pluginFiles) addHooks(doc *document) {
	events, isWrapped := doc.tree["hooks"]
	if !isWrapped {
		bare := tree{}
		for key, value := range doc.tree {
			if _, isList := value.([]any); isList {
				bare[key] = value
			}
		}
		events = bare
	}
	if object, isObject := events.(tree); isObject && len(object) == 0 {
		return
	}
	doc.tree = tree{"hooks": events}
	files.hooks = append(files.hooks, doc)
}

// readManifest takes comments and trailing commas, as people write this file by hand.
func (f *pluginFinder) readManifest(root string) (manifest pluginManifest, err error) {
	path := manifestPath(root)
	text, err := f.loader.readSource(path, MaxFileBytes)
	if err != nil || text == nil {
		return manifest, err
	}
	doc, err := f.loader.parseFile(path, text)
	if err != nil {
		return manifest, err
	}
	if err := convert(doc.tree, &manifest); err != nil {
		return manifest, fmt.Errorf("%s: %w", path, err)
	}
	return manifest, nil
}

// readJSON reads a file that a program wrote. It leaves into as it is if the file is missing.
func (f *pluginFinder) readJSON(path string, limit int64, into any) error {
	text, err := f.loader.readSource(path, limit)
	if err != nil || text == nil {
		return err
	}
	f.loader.config.texts[path] = text
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// asList puts a JSON value that is no list into one.
func asList(value json.RawMessage) json.RawMessage {
	if value[0] == '[' {
		return value
	}
	return slices.Concat([]byte("["), value, []byte("]"))
}
