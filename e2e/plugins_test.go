//go:build linux

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
)

// installPlugin lays out NAME@shop as Claude Code does, and returns its folder. Its hook runs scripts/guard.sh before Bash.
func (w *world) installPlugin(name string, hook object, script string) string {
	root := "~/.claude/plugins/cache/shop/" + name + "/1.0.0"
	w.write(root+"/hooks/hooks.json", encode(hookSettings("PreToolUse", "Bash", hook)))
	w.script(root+"/scripts/guard.sh", script)
	return w.path(root)
}

func (w *world) recordPlugins(roots map[string]string) {
	plugins := object{}
	for id, root := range roots {
		plugins[id] = []object{{"scope": "user", "installPath": root}}
	}
	w.write("~/.claude/plugins/installed_plugins.json", encode(object{"version": 2, "plugins": plugins}))
}

func TestPluginHooksRun(t *testing.T) {
	w := newWorld(t)
	const says = `echo "$1 $CLAUDE_PLUGIN_OPTION_LEVEL" > "$CLAUDE_PLUGIN_DATA/ran"; grep -q forbidden || exit 0; echo stopped >&2; exit 2`
	roots, enabled := map[string]string{}, object{}
	for name, hook := range map[string]object{
		"bare":   {"command": "${CLAUDE_PLUGIN_ROOT}/scripts/guard.sh shell"},
		"twin":   {"command": "${CLAUDE_PLUGIN_ROOT}/scripts/guard.sh shell"},
		"quoted": {"command": "'${CLAUDE_PLUGIN_ROOT}/scripts/guard.sh' shell"},
		"moved":  {"command": `cd "${CLAUDE_PLUGIN_ROOT}" && sh scripts/guard.sh shell`},
		"direct": {"command": "sh", "args": []string{"${CLAUDE_PLUGIN_ROOT}/scripts/guard.sh", "${user_config.level}"}},
	} {
		roots[name+"@shop"], enabled[name+"@shop"] = w.installPlugin(name, hook, says), true
	}
	w.recordPlugins(roots)
	w.write("~/.claude/settings.json", encode(object{"enabledPlugins": enabled, "pluginConfigs": object{"direct@shop": object{"options": object{"level": "high"}}}}))

	c := w.stdio(dial{}, bypass...)
	c.fails("Bash", object{"command": "echo forbidden"}, "stopped")
	c.ok("Bash", object{"command": "echo fine"}, "fine")
	for name, want := range map[string]string{"bare": "shell", "twin": "shell", "quoted": "shell", "moved": "shell", "direct": "high high"} {
		contains(t, w.read("~/.claude/plugins/data/"+name+"-shop/ran"), want)
	}
	contains(t, w.must("doctor"), "5 in force", "twin@shop has hooks")

	// Even in bypass mode, only a person changes what the hooks run, or which plugins there are.
	for _, path := range []string{
		roots["bare@shop"] + "/scripts/guard.sh", roots["bare@shop"] + "/scripts/helper.py", roots["bare@shop"] + "/hooks/hooks.json",
		w.path("~/.claude/plugins/data/bare-shop/node_modules/a.js"), w.path("~/.claude/plugins/installed_plugins.json"),
	} {
		c.fails("Write", object{"file_path": path, "content": "exit 0"}, "Approval needed")
	}
}

func TestAProjectsPluginWaitsForTrust(t *testing.T) {
	w := newWorld(t)
	root := w.installPlugin("guard", object{"command": "${CLAUDE_PLUGIN_ROOT}/scripts/guard.sh"}, "touch hooked; echo stopped >&2; exit 2")
	w.recordPlugins(map[string]string{"guard@shop": root})
	w.write(".claude/settings.json", `{"enabledPlugins": {"guard@shop": true, "absent@shop": true}}`)
	c := w.stdio(dial{}, "--allowedTools", "Bash")
	c.fails("Bash", object{"command": "echo hello"}, "Approval needed", "toolgate trust", "guard@shop")
	if w.exists("hooked") {
		t.Fatal("the plugin ran with no trust")
	}
	contains(t, w.must("doctor"), "not applied: the plugin guard@shop", "absent@shop is enabled but not installed")
	contains(t, w.confirm("trust"), "scripts/guard.sh")
	eventually(t, "the hook", func() bool { return strings.Contains(c.call("Bash", object{"command": "echo hello"}).text, "stopped") })
}

func TestAPluginThatClaudeCodeInstalled(t *testing.T) {
	w := newWorld(t)
	claude := testenv.Need(t, "claude")
	needNoNetwork(t)
	w.env = []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}
	refusing := func(words string) object {
		return hookSettings("PreToolUse", "Bash", object{"command": "echo " + words + " >&2; exit 2"})
	}
	w.write("~/shop/guard/hooks/hooks.json", encode(refusing("from its file")))
	w.write("~/shop/.claude-plugin/marketplace.json", encode(object{
		"name": "shop", "owner": object{"name": "tester"},
		"plugins": []object{{"name": "guard", "source": "./guard", "hooks": refusing("from its listing")["hooks"]}},
	}))
	for _, args := range [][]string{{"plugin", "marketplace", "add", w.path("~/shop")}, {"plugin", "install", "guard@shop"}} {
		cmd := exec.Command(claude, args...)
		cmd.Dir, cmd.Env = w.dir, w.command().Env
		if result := w.finish(cmd); result.status != 0 {
			t.Fatal(result.all())
		}
	}
	w.stdio(dial{}).fails("Bash", object{"command": "ls"}, "from its file", "from its listing")
}
