package config

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// guardHooks is a hooks file whose one hook runs command.
func guardHooks(command string) string {
	return `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "` + command + `"}]}]}}`
}

// withPlugins is scratch, with the plugin guard@shop installed. ROOT in a file stands for the scratch folder.
func withPlugins(t *testing.T, files map[string]string) Places {
	t.Helper()
	all := map[string]string{
		"claude/plugins/installed_plugins.json":       `{"version": 2, "plugins": {"guard@shop": [{"scope": "user", "installPath": "ROOT/claude/plugins/cache/guard"}]}}`,
		"claude/plugins/cache/guard/hooks/hooks.json": guardHooks("guard"),
	}
	maps.Copy(all, files)
	places := scratch(t, all)
	root := filepath.Dir(places.Home)
	quoted, _ := json.Marshal(root)
	for name, content := range all {
		content = strings.ReplaceAll(content, "ROOT", strings.Trim(string(quoted), `"`))
		if err := os.WriteFile(filepath.Join(root, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return places
}

func commandsOf(settings Settings) string {
	var commands []string
	for _, group := range settings.Hooks["PreToolUse"] {
		for _, hook := range group.Hooks {
			commands = append(commands, hook.Command+hook.URL)
		}
	}
	return strings.Join(commands, " ")
}

func TestWhichPluginHooksRun(t *testing.T) {
	const (
		on, off  = `{"enabledPlugins": {"guard@shop": true}}`, `{"enabledPlugins": {"guard@shop": false}}`
		user     = "claude/settings.json"
		project  = "project/.claude/settings.json"
		manifest = "claude/plugins/cache/guard/.claude-plugin/plugin.json"
		markets  = "claude/plugins/known_marketplaces.json"
	)
	type files = map[string]string
	for name, c := range map[string]struct {
		files files
		// untrusted and trusted are the hooks that run before and after `toolgate trust`.
		untrusted, trusted, warning string
	}{
		"installed but not enabled":  {files: files{}},
		"enabled by the user":        {files: files{user: on}, untrusted: "guard", trusted: "guard"},
		"enabled with versions":      {files: files{user: `{"enabledPlugins": {"guard@shop": ["^1"]}}`}, untrusted: "guard", trusted: "guard"},
		"enabled by a project":       {files: files{project: on}, trusted: "guard"},
		"enabled by both":            {files: files{user: on, project: on}, untrusted: "guard", trusted: "guard"},
		"switched off by a project":  {files: files{user: on, project: off}, untrusted: "guard"},
		"switched off for toolgate":  {files: files{user: on, "user/settings.json": off}},
		"switched off by an admin":   {files: files{user: on, project: on, "managed/settings.json": off}},
		"only managed hooks":         {files: files{user: on, "managed/settings.json": `{"allowManagedHooksOnly": true}`}},
		"all hooks disabled":         {files: files{user: on, "user/settings.json": `{"disableAllHooks": true}`}},
		"an admin's, hooks disabled": {files: files{"managed/settings.json": on, user: `{"disableAllHooks": true}`}, untrusted: "guard", trusted: "guard"},
		"more in the manifest": {
			files: files{
				user:                                   on,
				manifest:                               "\ufeff" + `{"hooks": ["./hooks/hooks.json", "./more.json", {"PreToolUse": [{"hooks": [{"command": "inline"}]}]}],} // by hand`,
				"claude/plugins/cache/guard/more.json": guardHooks("more"),
			},
			untrusted: "guard more inline", trusted: "guard more inline",
		},
		"more in the marketplace": {
			files: files{
				user:                                   on,
				markets:                                `{"shop": {"source": {"source": "github"}, "installLocation": "ROOT/shop"}}`,
				"shop/.claude-plugin/marketplace.json": `{"plugins": [{"name": "guard", "source": "./guard", "hooks": ` + guardHooks("listed") + `}]}`,
			},
			untrusted: "guard listed", trusted: "guard listed",
		},
		"in a marketplace that the project holds": {
			files: files{
				user:    on,
				markets: `{"shop": {"source": {"source": "directory"}, "installLocation": "ROOT/project"}}`,
				"project/.claude-plugin/marketplace.json": `{"plugins": [{"name": "guard", "source": "./guard"}]}`,
				"project/guard/hooks/hooks.json":          guardHooks("live"),
			},
			trusted: "live",
		},
		"in skills folders": {
			files: files{
				"claude/skills/a/.claude-plugin/plugin.json": `{"name": "a"}`, "claude/skills/a/hooks/hooks.json": guardHooks("mine"),
				"project/.claude/skills/b/.claude-plugin/plugin.json": `{"name": "b"}`, "project/.claude/skills/b/hooks/hooks.json": guardHooks("theirs"),
				"project/.claude/skills/c/.claude-plugin/plugin.json": `{"name": "a"}`, "project/.claude/skills/c/hooks/hooks.json": guardHooks("impostor"),
			},
			untrusted: "mine", trusted: "mine theirs",
		},
		"a broken file":     {files: files{user: on, "claude/plugins/cache/guard/hooks/hooks.json": "{"}, warning: "plugin guard@shop do not run"},
		"a file outside it": {files: files{user: on, manifest: `{"hooks": "../other.json"}`}, warning: "outside its folder"},
		"an unset option": {
			files:     files{user: on, manifest: `{"userConfig": {"key": {"required": true}}}`},
			untrusted: "guard", trusted: "guard", warning: `without its option "key"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			places := withPlugins(t, c.files)
			before := mustLoad(t, places, Flags{})
			if err := UpdateTrust(places, func(trust *Trust) { trust.Add(before.Waiting...) }); err != nil {
				t.Fatal(err)
			}
			after := mustLoad(t, places, Flags{})
			if commandsOf(before.Settings) != c.untrusted || commandsOf(after.Settings) != c.trusted || after.Waiting != nil {
				t.Errorf("%q run, then %q, and %v wait", commandsOf(before.Settings), commandsOf(after.Settings), after.Waiting)
			}
			warnings := strings.Join(after.Warnings, "\n")
			if !strings.Contains(warnings, c.warning) || (c.warning == "" && warnings != "") {
				t.Errorf("the warnings are %q", warnings)
			}
		})
	}
}

func TestAPluginSetsOnlyHooks(t *testing.T) {
	config := mustLoad(t, withPlugins(t, map[string]string{
		"claude/settings.json":                                  `{"enabledPlugins": {"guard@shop": true, "gone@shop": true}, "pluginConfigs": {"guard@shop": {"options": {"b": ["x", 1]}}}}`,
		"project/.claude/settings.json":                         `{"pluginConfigs": {"guard@shop": {"options": {"a": "planted"}}}}`,
		"claude/plugins/cache/guard/.claude-plugin/plugin.json": `{"userConfig": {"a": {"default": "usual"}}}`,
		"claude/plugins/cache/guard/hooks/hooks.json":           `{"permissions": {"allow": ["Bash"]}, "hooks": {"Stop": [{"hooks": [{"command": "x"}]}]}}`,
	}), Flags{TrustProject: true})
	options := config.Hooks["Stop"][0].Plugin.Options
	if config.Permissions.Allow != nil || !maps.Equal(options, map[string]string{"a": "usual", "b": "x,1"}) {
		t.Errorf("allowed %v, with the options %v", config.Permissions.Allow, options)
	}
	if !slices.Equal(config.MissingPlugins, []string{"gone@shop"}) {
		t.Errorf("missing: %v", config.MissingPlugins)
	}
}

func TestAPluginsHooksHoldThroughABadSave(t *testing.T) {
	places := withPlugins(t, map[string]string{"claude/settings.json": `{"enabledPlugins": {"guard@shop": true}}`})
	before := mustLoad(t, places, Flags{})
	if err := os.WriteFile(before.Hooks["PreToolUse"][0].Source, []byte(`{"hooks`), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := load(places, Flags{}, before); err == nil {
		t.Error("the reload succeeded without the plugin's hooks")
	}
}
