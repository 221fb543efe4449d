//go:build linux

package e2e

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
)

const planted = "ghp_0123456789abcdefghijklmnopqrstuvwxyz"

// files returns the content of every file of the user's and the project's, less toolgate's state, and the project's folders.
func (w *world) files() map[string]string {
	found := map[string]string{}
	_ = filepath.WalkDir(filepath.Dir(w.dir), func(path string, entry fs.DirEntry, _ error) error {
		if data, err := os.ReadFile(path); err == nil && !strings.Contains(path, "/.local/state/") {
			found[path] = string(data)
		} else if entry.IsDir() && strings.HasPrefix(path, w.dir) {
			found[path] = "a folder"
		}
		return nil
	})
	return found
}

func (w *world) hasFiles(want map[string]string) {
	w.t.Helper()
	if got := w.files(); !maps.Equal(got, want) {
		w.t.Fatalf("the files are\n%q\nand not\n%q", got, want)
	}
}

func TestInitThenUndo(t *testing.T) {
	t.Parallel()
	const server = `"notes": {"command": "true", "env": {"KEY": "` + planted + `", "REGION": "${REGION}"}}`
	const inProject = `"docs": {"command": "true", "args": ["${workspaceFolder}"], "env": {"REGION": "${env:REGION}"}}`
	for _, c := range []struct {
		client string
		before map[string]string
		// file must come to hold wants, and toolgate must list the server named.
		file, serves string
		wants        []string
	}{
		{
			"claude-code", map[string]string{"~/.claude.json": `{"numStartups": 3, "mcpServers": {` + server + `}}`},
			"~/.claude.json", "notes", []string{"numStartups", `"alwaysLoad": true`, `"REGION": "${REGION:-}"`, "disabledMcpServers"},
		},
		{
			"claude-desktop", map[string]string{"~/.config/Claude/claude_desktop_config.json": `{"mcpServers": {` + server + `}}`},
			"~/.config/Claude/claude_desktop_config.json", "notes", []string{`"PATH"`},
		},
		{
			"cursor", map[string]string{".cursor/mcp.json": "\ufeff{\r\n  // mine\r\n  \"mcpServers\": {" + inProject + ",},\r\n}\r\n"},
			".cursor/mcp.json", "docs", []string{"\ufeff{", "// mine\r\n", "--tools", "${env:REGION}"},
		},
		{
			"vscode", map[string]string{".vscode/mcp.json": `{"inputs": [], /* mine */ "servers": {` + inProject + `}}`},
			".vscode/mcp.json", "docs", []string{"/* mine */", `"type": "stdio"`, "--tools"},
		},
		{
			"codex", map[string]string{
				"~/.codex/config.toml": "[mcp_servers.notes]\ncommand = 'true'\nenv = { KEY = '" + planted + "' }\nenv_vars = ['REGION']\n",
				".codex/config.toml":   "# mine\nnotify = [\n  'a', # first\n]\n[features]\nshell_tool = true\nhooks = true",
			},
			".codex/config.toml", "notes", []string{"# mine", "# first", "[features]\nshell_tool = false\nhooks = true", `env_vars = ["REGION"]`, "[mcp_servers.notes]\nenabled = false"},
		},
		{
			"gemini", map[string]string{"~/.gemini/settings.json": `{"mcpServers": {` + server + `}}`},
			".gemini/settings.json", "notes", []string{`"trust": true`, "run_shell_command", `"excluded"`},
		},
		{
			"opencode", map[string]string{
				"~/.config/opencode/opencode.json": `{"mcp": {"notes": {"type": "local", "command": ["true"], "environment": {"KEY": "` + planted + `", "R": "{env:REGION}"}}}}`,
				"opencode.jsonc":                   `{"permission": "ask"} // mine`,
			},
			"opencode.jsonc", "notes", []string{"// mine", `"*": "ask"`, `"bash": "deny"`, `"REGION": "{env:REGION}"`},
		},
	} {
		t.Run(c.client, func(t *testing.T) {
			w := newWorld(t)
			for name, content := range c.before {
				w.write(name, content)
			}
			before := w.files()
			contains(t, w.run("init", c.client).stderr, "--yes")
			w.must("init", c.client, "--dry-run")
			w.hasFiles(before)

			lacks(t, w.must("init", c.client, "--yes"), planted)
			contains(t, w.read(c.file), append(c.wants, binary, w.dir)...)
			contains(t, w.must("mcp", "list"), c.serves)
			after := w.files()
			for path, content := range after {
				if strings.HasPrefix(path, w.dir) {
					lacks(t, content, planted)
				}
			}
			contains(t, w.must("init", c.client, "--yes"), "nothing was changed")
			w.hasFiles(after)
			contains(t, w.run("doctor", c.client).stdout, "registered with", w.dir)

			w.must("init", "--undo", "--yes")
			w.hasFiles(before)
			contains(t, w.run("doctor", c.client).stdout, "not registered")
		})
	}
}

func TestInitLeavesTheUsersOwnRulesInForce(t *testing.T) {
	w := newWorld(t)
	w.write(".claude/settings.local.json", `{"permissions": {"deny": ["WebFetch"]}}`)
	w.write(".mcp.json", encode(object{"mcpServers": object{"fx": fixture("sdk", nil)}}))
	w.must("init", "claude-code", "--yes")
	contains(t, w.read(".claude/settings.local.json"), `"Read"`, "disabledMcpjsonServers", `"fx"`)
	contains(t, w.must("check", "Read", `{"file_path": "a"}`, "--json"), `"allow"`)
	contains(t, w.must("check", "WebFetch", `{"url": "https://example.com", "prompt": "x"}`, "--json"), `"deny"`)
	contains(t, w.must("mcp", "list", "--trust-project"), "connected")

	w.must("init", "claude-code", "--undo", "--yes")
	w.write(".claude/settings.local.json", `{"permissions": {"deny": ["Read"]}}`)
	contains(t, w.must("check", "Read", `{"file_path": "a"}`, "--json"), `"deny"`)
}

func TestUndoKeepsLaterEdits(t *testing.T) {
	w := newWorld(t)
	w.must("init", "gemini", "--yes")
	w.must("init", "codex", "--yes")
	w.write(".gemini/settings.json", strings.Replace(w.read(".gemini/settings.json"), `"glob",`, `"mine",`, 1))
	w.write(".codex/config.toml", "model = 'mine'\n"+w.read(".codex/config.toml"))
	contains(t, w.run("doctor", "gemini").stdout, "tools.exclude is not as init left it")
	w.must("init", "--undo", "--yes")
	for _, file := range []string{".gemini/settings.json", ".codex/config.toml"} {
		contains(t, w.read(file), "mine")
		lacks(t, w.read(file), "toolgate", "shell", "mcp")
	}
}

func TestInitOffersEachPart(t *testing.T) {
	w := newWorld(t)
	w.write("~/.gemini/settings.json", `{"mcpServers": {"notes": {"command": "true"}}}`)
	w.typing("\n\nn\n", "init", "gemini")
	if w.exists(".gemini") {
		t.Fatal("a no changed the files")
	}
	contains(t, w.typing("y\nn\ny\n", "init", "gemini").stdout, "hook gemini", "Done")
	contains(t, w.read(".gemini/settings.json"), "notes")
	lacks(t, w.read(".gemini/settings.json"), `"run_shell_command"`)
}

func TestInitKeepsSecretsOutOfTheProject(t *testing.T) {
	w := newWorld(t)
	servers := object{"mcpServers": object{"db": fixture("sdk", object{"KEY": planted})}}
	w.write("~/.claude.json", encode(object{"projects": object{w.dir: servers}}))
	w.write(".cursor/mcp.json", encode(servers))
	w.must("init", "claude-code", "--yes")
	contains(t, w.must("init", "cursor", "--yes"), "db in "+w.path(".cursor/mcp.json")+" stays outside the rules")
	lacks(t, w.read(".toolgate/mcp.json")+w.read("~/.config/toolgate/mcp.json"), planted)
	contains(t, w.run("doctor", "claude-code").stdout, "servers    db: ")
}

func TestInitRefuses(t *testing.T) {
	w := newWorld(t)
	w.write(".gemini/settings.json", "{\n\"a\": }")
	w.write(".codex/config.toml", "features = { hooks = true }\n")
	if err := os.Symlink(w.write("~/mine.json", "{}"), w.path("opencode.json")); err != nil {
		t.Fatal(err)
	}
	before := w.files()
	for args, want := range map[string]string{
		"emacs": "choose one of", "gemini": "line 2", "codex": "inline table", "opencode": "is a link", "cursor -C gone": "not a folder",
		"cursor --url https://me:secret@example.com": "no password", "claude-desktop --url https://example.com": "Connectors",
	} {
		contains(t, w.run(strings.Fields("init --yes "+args)...).stderr, want)
	}
	w.hasFiles(before)
}

func TestInitURLLeavesLocalToolsOn(t *testing.T) {
	w := newWorld(t)
	url := w.listen().url
	w.env = []string{"TOOLGATE_TOKEN=" + token}
	w.must("init", "gemini", "--yes")
	w.must("init", "gemini", "--yes", "--url", url)
	contains(t, w.read(".gemini/settings.json"), `"httpUrl": "`+url+`/mcp"`, "Bearer ${TOOLGATE_TOKEN}")
	lacks(t, w.read(".gemini/settings.json"), token, "run_shell_command")
	contains(t, w.must("doctor", "gemini"), "answers")
	w.env = []string{"TOOLGATE_TOKEN=another"}
	contains(t, w.run("doctor", "gemini").stdout, "refuses the token")
}

func TestAClientThatStripsXDGFindsTheSameFolders(t *testing.T) {
	w := newWorld(t)
	w.env = []string{"XDG_CONFIG_HOME=" + w.path("~/c"), "XDG_STATE_HOME=" + w.path("~/s")}
	w.write("~/c/toolgate/settings.json", `{"permissions": {"deny": ["Bash", "Edit"]}}`)
	w.must("init", "codex", "--yes")
	contains(t, w.must("doctor", "codex"), w.path("~/s/toolgate"), "2 deny rules")
}

func TestClientsFilesUnderTheRules(t *testing.T) {
	w := newWorld(t)
	project := "~/.claude/projects/" + regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(w.dir, "-")
	for name, want := range map[string]bool{
		project + "/s1/tool-results/a.txt": true, "~/.gemini/tmp/p/tool-outputs/s/a.txt": true, "~/.local/share/opencode/tool-output/a": true,
		project + "/s1.jsonl": false, project + "/s1/subagents/a.jsonl": false, "~/.claude/projects/other/s1/tool-results/a.txt": false,
		"~/.gemini/tmp/p/chats/a.json": false, "~/.local/share/opencode/auth.json": false,
	} {
		decision := w.must("check", "Read", encode(object{"file_path": w.write(name, "x")}), "--json")
		if strings.Contains(decision, `"allow"`) != want {
			t.Errorf("reading %s: %s", name, decision)
		}
	}
	for _, name := range []string{".codex/config.toml", ".gemini/settings.json", ".cursor/mcp.json", "opencode.json"} {
		contains(t, w.must("check", "Write", encode(object{"file_path": name, "content": ""}), "--permission-mode", "bypassPermissions"), "Only a person")
	}
}

func TestUndoLeavesClaudeDesktopToItsOwnProject(t *testing.T) {
	w := newWorld(t)
	other := filepath.Dir(w.write("~/other/a.txt", ""))
	w.must("init", "claude-desktop", "--yes", "-C", other)
	contains(t, w.must("init", "--undo", "--yes"), "nothing to undo")
	contains(t, w.must("init", "--undo", "--yes", "-C", other), "Restored")
}

func TestInitKeepsItsFilesOutOfGit(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git")
	// A script makes the repository, before or after init runs in folder.
	for name, layout := range map[string]struct{ before, after, folder string }{
		"a repository":       {before: "git init -q"},
		"one with no info":   {before: "git init -q --template="},
		"a folder in one":    {before: "git init -q && mkdir 'a [b]*'", folder: "a [b]*"},
		"a linked worktree":  {before: "git init -q main && git -C main commit -q --allow-empty -m first && git -C main worktree add -q ../linked", folder: "linked"},
		"a later repository": {before: "printf cache > .gitignore", after: "git init -q && git add .gitignore && git commit -qm first"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write("~/.gitconfig", "[user]\nname = tester\nemail = tester@example.com\n")
			w.shell("", layout.before)
			before := w.files()
			for _, client := range []string{"claude-code", "cursor", "vscode", "codex", "gemini", "opencode"} {
				contains(t, w.must("init", client, "--yes", "-C", w.path(layout.folder)), "keep out of git")
			}
			if layout.after == "" {
				w.must("init", "cursor", "--undo", "--yes", "-C", w.path(layout.folder))
			}
			w.shell("", layout.after)
			if seen := w.shell(layout.folder, "git add -A && git status --short"); seen != "" {
				t.Errorf("git would commit:\n%s", seen)
			}
			w.must("init", "--undo", "--yes", "-C", w.path(layout.folder))
			after := w.files()
			// git keeps data of its own in these, which its commands above have changed.
			isGits := func(path, _ string) bool {
				return strings.Contains(path, "/.git") && !strings.HasSuffix(path, ".gitignore") && (layout.after != "" || !strings.Contains(path, "/.git/info"))
			}
			maps.DeleteFunc(before, isGits)
			maps.DeleteFunc(after, isGits)
			if !maps.Equal(before, after) {
				t.Errorf("the files were\n%q\nand are\n%q", before, after)
			}
		})
	}
}

func TestInitLeavesSharedFilesToGit(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "git")
	w.write(".gemini/settings.json", "{}")
	w.shell("", "git init -q && git add -A")
	contains(t, w.must("init", "gemini", "--yes"), "Git tracks")
	w.must("init", "vscode", "--yes", "--url", "https://tools.example.com")
	w.must("init", "claude-code", "--yes", "--url", "https://tools.example.com")
	// A line that the user adds later stays.
	w.write(".git/info/exclude", w.read(".git/info/exclude")+"/mine\n")
	untracked := w.shell("", "git ls-files --others --exclude-standard")
	if untracked != ".vscode/mcp.json\n" {
		t.Errorf("git sees %q", untracked)
	}
	w.must("init", "--undo", "--yes")
	contains(t, w.read(".git/info/exclude"), "/mine")
	lacks(t, w.read(".git/info/exclude"), "toolgate", ".claude")
}

// shell runs a script that has to succeed in a folder of the project, and returns its stdout.
func (w *world) shell(folder, script string) string {
	w.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = w.path(folder), w.command().Env
	result := w.finish(cmd)
	if result.status != 0 {
		w.t.Fatalf("%s: %s", script, result.all())
	}
	return result.stdout
}
