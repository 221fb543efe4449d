package clients

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/tool/tooltest"
)

// machine is a home folder and some projects beside it.
type machine struct {
	t           *testing.T
	root, state string
}

func newMachine(t *testing.T, files map[string]string) *machine {
	if runtime.GOOS == "windows" {
		t.Skip("the home folder has another layout")
	}
	m := &machine{t: t, root: tooltest.TempDir(t), state: t.TempDir()}
	for _, name := range []string{"XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "LOCALAPPDATA"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", m.path("home"))
	for _, name := range []string{"home/.keep", "one/.keep", "two/.keep"} {
		m.write(name, "")
	}
	for name, text := range files {
		m.write(name, text)
	}
	return m
}

// path is a name under the root. "desktop" is Claude Desktop's file.
func (m *machine) path(name string) string {
	if name == "desktop" {
		return filepath.Join(desktopFolder(), desktopFile)
	}
	return filepath.Join(m.root, name)
}

func (m *machine) write(name, text string) { tooltest.WriteFile(m.t, m.path(name), text) }

func (m *machine) read(name string) string {
	data, _ := os.ReadFile(m.path(name))
	return string(data)
}

func (m *machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) places(project string) config.Places {
	return config.FindPlaces(m.path(project), m.state)
}

func (m *machine) config(project string) *config.Config {
	loaded, err := config.Load(m.places(project), config.Flags{})
	m.must(err)
	return loaded
}

// plan takes "CLIENT PROJECT", and then perhaps "undo" or "keep".
func (m *machine) plan(step string) (*Plan, error) {
	words := append(strings.Fields(step), "")
	client, err := Named(words[0])
	m.must(err)
	if words[2] == "undo" {
		return client.Undo(m.places(words[1]))
	}
	return client.Plan(Request{Config: m.config(words[1]), Binary: "/bin/toolgate", KeepServers: words[2] == "keep"})
}

// run applies the steps, and returns their notes.
func (m *machine) run(steps ...string) (notes string) {
	m.t.Helper()
	for _, step := range steps {
		plan, err := m.plan(step)
		m.must(err)
		m.must(plan.Apply())
		notes += strings.Join(plan.Notes, "\n")
	}
	return notes
}

func (m *machine) files(root string) map[string]string {
	found := map[string]string{}
	m.must(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		if !entry.IsDir() || !strings.HasPrefix(path, m.path("home")) {
			found[path] = string(data)
		}
		return err
	}))
	return found
}

func (m *machine) hasFiles(want map[string]string, after any) {
	m.t.Helper()
	if got := m.files(m.root); !maps.Equal(got, want) {
		m.t.Fatalf("after %v the files are\n%q\nand not\n%q", after, got, want)
	}
}

func (m *machine) has(name, want string, present bool) {
	m.t.Helper()
	if strings.Contains(m.read(name), want) != present {
		m.t.Errorf("%s should hold %q: %v\n%s", name, want, present, m.read(name))
	}
}

const (
	usersList = "home/.config/toolgate/mcp.json"
	notes     = `"notes": {"command": "notes", "env": {"KEY": "hunter2"}}`
	docs      = `"docs": {"command": "docs"}`
)

func TestUndoingEverythingInAnyOrderRestoresTheFiles(t *testing.T) {
	for seed := range uint64(6) {
		m := newMachine(t, map[string]string{
			"home/.claude.json":                   `{"projects":{}, "mcpServers": {` + notes + `}}`,
			"home/.gemini/settings.json":          `{"mcpServers": {` + notes + `, "more": {"command": "more"}}}`,
			"home/.codex/config.toml":             "[mcp_servers.notes]\ncommand = 'notes'\nenv = { KEY = 'hunter2' }\n",
			"home/.config/opencode/opencode.json": `{"mcp": {"own": {"type": "local", "command": ["own"]}}}`,
			"desktop":                             `{"mcpServers": {` + notes + `, "last": {"command": "last"}}}`,
			"one/.cursor/mcp.json":                `{"mcpServers": {` + docs + `}}`,
			"one/.vscode/mcp.json":                `{"servers": {` + docs + `, "lint": {"command": "lint"}}}`,
		})
		if seed%2 == 1 {
			m.write(usersList, "\ufeff{ \"mcpServers\": {\"mine\": {\"command\": \"mine\"} , } }")
			m.must(os.Chmod(m.path(usersList), 0o600))
			m.write("one/.toolgate/mcp.json", "")
		}
		if seed%3 == 1 {
			m.write("one/.toolgate/.gitignore", "cache")
		}
		before, random := m.files(m.root), rand.New(rand.NewPCG(seed, 0))
		steps := []string{"claude-code two", "gemini two"}
		for _, name := range Names(All()) {
			steps = append(steps, name+" one")
		}
		shuffle := func() { random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] }) }
		shuffle()
		m.run(steps...)
		m.run(steps[0]+" keep", steps[0])
		m.has("one/.toolgate/.gitignore", "/mcp.json", true)
		shuffle()
		for i, step := range steps {
			m.run(step + " undo")
			for _, left := range steps[i+1:] {
				if plan, err := m.plan(left); err != nil || !plan.UpToDate() {
					t.Fatalf("seed %d: after undoing %v, %s is no longer set up: %v", seed, steps[:i+1], left, err)
				}
			}
		}
		m.hasFiles(before, steps)
		if state := fmt.Sprint(m.files(m.state)); strings.Contains(state, "hunter2") || strings.Contains(state, `"after"`) {
			t.Errorf("a record or a backup is left: %s", state)
		}
	}
}

func TestUndoKeepsWhatOthersRelyOnAndWhatTheUserChanged(t *testing.T) {
	for _, order := range [][]string{{"gemini one", "claude-code two"}, {"claude-code two", "gemini one"}} {
		m := newMachine(t, map[string]string{
			"home/.claude.json":          `{"mcpServers": {` + notes + `}}`,
			"home/.gemini/settings.json": `{"mcpServers": {` + notes + `, "edited": {"command": "old"}}}`,
		})
		m.run("gemini one", "claude-code two")
		m.write(usersList, "// mine\n"+strings.Replace(m.read(usersList), `"old"`, `"new"`, 1))
		said := m.run(order[0] + " undo")
		m.has(usersList, "hunter2", true)
		said += m.run(order[1] + " undo")
		m.has(usersList, "hunter2", false)
		m.has(usersList, "// mine", true)
		m.has(usersList, `"new"`, true)
		if !strings.Contains(said, "keeps mcpServers.notes, until") || !strings.Contains(said, "changed after init: mcpServers.edited") {
			t.Error(said)
		}
	}
}

func TestUndoLeavesNoEmptyShellsInAFileThatTheClientHasSaved(t *testing.T) {
	m := newMachine(t, map[string]string{"home/.claude.json": `{"starts": 1}`})
	m.run("claude-code one", "claude-code two")
	m.write("home/.claude.json", strings.Replace(m.read("home/.claude.json"), "1", "2", 1))
	m.run("claude-code one undo", "claude-code two undo")
	if got := m.read("home/.claude.json"); !sameJSON([]byte(got), []byte(`{"starts": 2}`)) {
		t.Error(got)
	}
}

func TestTwoFoldersOfARepositoryShareClaudeCodesEntry(t *testing.T) {
	for _, order := range [][]string{{"one", "one/sub"}, {"one/sub", "one"}} {
		m := newMachine(t, map[string]string{"home/.claude.json": `{"mcpServers": {` + notes + `}}`, "one/sub/.keep": ""})
		m.must(exec.Command(testenv.Need(t, "git"), "init", "--template=", m.path("one")).Run())
		before := m.files(m.root)
		m.run("claude-code one", "claude-code one/sub", "claude-code "+order[0]+" undo")
		if record, err := claudeCode().Record(m.places(order[1])); err != nil || record.Drift() != nil {
			t.Errorf("%s has lapsed: %v", order[1], err)
		}
		m.has(usersList, "notes", true)
		m.run("claude-code " + order[1] + " undo")
		m.hasFiles(before, order)
	}
}

func TestWhatTheUserHasSavedSinceStaysOutOfGit(t *testing.T) {
	m := newMachine(t, map[string]string{"one/.cursor/mcp.json": `{"mcpServers": {` + docs + `}}`})
	m.run("cursor one")
	m.must(config.AddServer(m.places("one"), config.ScopeLocal, "mine", config.Server{Command: "mine"}))
	m.run("cursor one undo")
	m.has("one/.toolgate/mcp.json", "docs", false)
	m.has("one/.toolgate/mcp.json", "mine", true)
	m.has("one/.toolgate/.gitignore", "/mcp.json", true)
}

func TestARunThatIsCutShortCanBeUndone(t *testing.T) {
	m := newMachine(t, map[string]string{"desktop": `{"mcpServers": {` + notes + `}}`})
	m.run("claude-desktop one")
	plan, err := m.plan("claude-desktop one keep")
	m.must(err)
	backups := filepath.Dir(backupPath(m.places("one"), ""))
	m.must(os.RemoveAll(backups))
	m.must(os.WriteFile(backups, nil, 0o600))
	if plan.Apply() == nil {
		t.Fatal("a backup was written inside a file")
	}
	m.must(os.Remove(backups))
	m.run("claude-desktop one undo")
	m.has("desktop", "hunter2", true)
	m.has("desktop", serverName, false)
	m.has(usersList, "hunter2", false)
}

func TestAPlanIsRefusedAfterAnotherInit(t *testing.T) {
	m := newMachine(t, map[string]string{"home/.gemini/settings.json": `{"mcpServers": {` + notes + `}}`})
	m.run("gemini one")
	plan, err := m.plan("gemini one undo")
	m.must(err)
	m.run("gemini two")
	if err := plan.Apply(); err == nil || !strings.Contains(err.Error(), "meanwhile") {
		t.Error(err)
	}
	m.has(usersList, "notes", true)
}
