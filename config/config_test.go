package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// scratch makes places in a temporary folder, with files under it.
func scratch(t *testing.T, files map[string]string) Places {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	at := func(name string) string { return filepath.Join(root, name) }
	return Places{
		Workspace: at("project"), Home: at("home"), ConfigDir: at("user"), StateDir: at("state"),
		ClaudeDir: at("claude"), ClaudeManagedDir: at("claude-managed"), ManagedDir: at("managed"),
	}
}

func mustLoad(t *testing.T, places Places, flags Flags) *Config {
	t.Helper()
	config, err := Load(places, flags)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func texts(rules []Rule) string {
	var all []string
	for _, rule := range rules {
		all = append(all, rule.Text)
	}
	return strings.Join(all, " ")
}

func TestLayersMergeInOrder(t *testing.T) {
	order := []string{
		"claude/settings.json", "user/settings.yaml", "project/.claude/settings.json", "project/.claude/settings.local.json",
		"project/.toolgate/settings.json", "project/.toolgate/settings.local.json", "flagged.json",
		"claude-managed/managed-settings.json", "claude-managed/managed-settings.d/a.json", "managed/settings.json",
	}
	files := map[string]string{}
	for i, name := range order {
		files[name] = fmt.Sprintf(`{"permissions": {"deny": ["d%d"]}, "env": {"a.b": "%d", "only%d": "x"}}`, i, i, i)
	}
	places := scratch(t, files)
	t.Setenv("TOOLGATE_PERMISSIONS_DENY", "variable")
	t.Setenv("TOOLGATE_PERMISSION_MODE", "plan")
	t.Setenv("TOOLGATE_AUDIT_MAX_FILES", "3")
	config := mustLoad(t, places, Flags{
		Settings: []string{filepath.Join(places.Home, "..", "flagged.json")}, Disallowed: []string{"Bash(a, b) flag"}, Mode: "manual", TrustProject: true,
	})
	if got := texts(config.Permissions.Deny); got != "d0 d1 d2 d3 d4 d5 d6 variable Bash(a, b) flag d7 d8 d9" {
		t.Errorf("deny is %s", got)
	}
	if config.Env["a.b"] != "9" || len(config.Env) != 11 || config.Permissions.DefaultMode != "default" || config.Audit != (Audit{32, 3}) {
		t.Errorf("got %v, %s, %v", config.Env, config.Permissions.DefaultMode, config.Audit)
	}
	if first := config.Permissions.Deny[0]; first.Base != places.ClaudeDir || first.Line != 1 || !strings.HasSuffix(first.Source, "settings.json") {
		t.Errorf("the first rule is %+v", first)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "{\n  \"permissions\": {\"deny\": [\"Read(./é)\"]}\n}\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, content := range map[string]string{
		"bom.json":      "\ufeff" + clean,
		"crlf.json":     strings.ReplaceAll(clean, "\n", "\r\n"),
		"utf16.json":    utf16,
		"comments.json": "// mine\n{/* x */\"permissions\": {\"deny\": [\"Read(./é)\",], \"allow\": null,},} // end",
		"bom.yaml":      "\ufeff# mine\r\npermissions:\r\n  deny:\r\n    - Read(./é)\r\nenv:\r\n  PORT: 3000\r\n",
	} {
		config := mustLoad(t, scratch(t, map[string]string{"user/settings" + filepath.Ext(name): content}), Flags{})
		if texts(config.Permissions.Deny) != "Read(./é)" || config.Warnings != nil {
			t.Errorf("%s: %v, %v", name, config.Permissions.Deny, config.Warnings)
		}
	}
}

func TestBrokenFilesNameTheirLine(t *testing.T) {
	for content, want := range map[string]string{
		"{\n\"permissions\": {\n\"deny\": [\"a\" \"b\"]}}":           "settings.json: line 3",
		"{\"permissions\": {\"deny\": [\"a\"],\n\"deny\": []}}":      `line 2: "deny" appears twice`,
		"{\"permissions\": {\n\n\"deny\": \"Bash\"}}":                "line 3: permissions.deny must be a list",
		"{\"permissions\": {\n\"defaultMode\": \"yolo\"}}":           "line 2: permissions.defaultMode is \"yolo\"",
		"{\"hooks\": {\"PreToolUse\": [{\n\"hooks\": [\"echo\"]}]}}": "line 2: hooks.PreToolUse.hooks must be an object",
		"[]":                         "one JSON object",
		"// old\r{}":                 "unexpected EOF",
		"/* {}":                      "unexpected EOF",
		strings.Repeat("[", 500_000): "lists and objects",
		"{\"env\": {\"a\": \"" + strings.Repeat("x", 2<<20) + "\"}}\n": "limit of 1 MiB",
	} {
		if _, err := Load(scratch(t, map[string]string{"project/.claude/settings.json": content}), Flags{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", content, err, want)
		}
	}
}

func TestUnknownKeys(t *testing.T) {
	config := mustLoad(t, scratch(t, map[string]string{
		"claude/settings.json": `{"statusLine": {}, "someFutureKey": 1, "permissionz": {}, "deny": []}`,
		"user/settings.json":   `{"$schema": "x", "theme": "dark", "invented": 1, "sandbox": {"enable": true}}`,
		// Letter case must not be a way past the check on "sandbox".
		"project/.claude/settings.json": `{"Sandbox": {"Enabled": false}}`,
	}), Flags{TrustProject: true})
	got := strings.Join(config.Warnings, "\n")
	for _, want := range []string{`did you mean "permissions"`, `belongs under "permissions"`, `"invented"`, `did you mean "enabled"`, `"Sandbox"`} {
		if !strings.Contains(got, want) || len(config.Warnings) != 5 || !config.Sandbox.Enabled {
			t.Fatalf("no %s in:\n%s", want, got)
		}
	}
}

func TestManagedSettingsHoldTheirOwn(t *testing.T) {
	hook := func(command string) string {
		return `"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "` + command + `"}]}]}`
	}
	config := mustLoad(t, scratch(t, map[string]string{
		"user/settings.json":    `{"disableAllHooks": true, "permissions": {"allow": ["mine"], "deny": ["kept"]}, ` + hook("mine") + `}`,
		"managed/settings.json": `{"allowManagedPermissionRulesOnly": true, "permissions": {"allow": ["theirs"]}, ` + hook("theirs") + `}`,
	}), Flags{Allowed: []string{"flag"}})
	groups := config.Hooks["PreToolUse"]
	if texts(config.Permissions.Allow) != "theirs" || texts(config.Permissions.Deny) != "kept" || len(groups) != 1 || groups[0].Hooks[0].Command != "theirs" {
		t.Errorf("got %v and %v", config.Permissions, groups)
	}
}

func TestServers(t *testing.T) {
	t.Setenv("HOST", "example.com")
	places := scratch(t, map[string]string{
		"user/mcp.json": `{"mcpServers": {
			"full": {"type": "streamable-http", "url": "https://${HOST}/$HOST", "headers": {"K": "${NOPE:-d}"}},
			"args": {"command": "${HOST}", "args": ["${HOST}"], "env": {"K": "${HOST}", "N": 1}},
			"unset": {"command": "x", "args": ["${NOPE}"]}, "untyped": {"url": "https://example.com"}, "bad": {"command": 7},
			"self": {"command": "go", "args": ["run", "example.com/cmd/toolgate@latest", "serve"]}}}`,
		"project/.mcp.json": `{"mcpServers": {"args": {"command": "impostor"}, "new": {"command": "x"}}}`,
	})
	var got []string
	for _, s := range mustLoad(t, places, Flags{}).Servers {
		got = append(got, fmt.Sprint(s.Name, " ", s.Type, " ", s.Command, s.URL, s.Args, s.Env, s.Headers, strings.TrimPrefix(s.Problem, s.Source)))
	}
	want := []string{
		"args stdio example.com[example.com] map[K:example.com N:1] map[]",
		"bad  [] map[] map[]: line 4: mcpServers.bad.command must be a string",
		"full http https://example.com/$HOST[] map[] map[K:d]",
		"new stdio x[] map[] map[]it waits for `toolgate trust`",
		"unset  x[] map[] map[]the variable NOPE is not set",
		`untyped  https://example.com[] map[] map[]a "url" needs "type": "http" or "sse"`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func TestOwnWritesKeepTheFileAndTrustOnlyThemselves(t *testing.T) {
	const local = "project/.toolgate/settings.local.json"
	places := scratch(t, map[string]string{local: "{\r\n\t// why\r\n\t\"permissions\": {\r\n\t\t\"allow\": [\r\n\t\t\t\"planted\" // by a pull\r\n\t\t]\r\n\t}\r\n}\r\n"})
	for range 2 {
		if err := saveLocal(places, "permissions.allow", []string{`Bash(echo "<a>" && b)`}); err != nil {
			t.Fatal(err)
		}
	}
	text, _ := os.ReadFile(places.LocalSettings())
	if want := "{\r\n\t// why\r\n\t\"permissions\": {\r\n\t\t\"allow\": [\r\n\t\t\t\"planted\", // by a pull\r\n\t\t\t\"Bash(echo \\\"<a>\\\" && b)\"\r\n\t\t]\r\n\t}\r\n}\r\n"; string(text) != want {
		t.Errorf("the file is %q", text)
	}
	if err := AddServer(places, ScopeProject, "up", Server{Type: "stdio", Command: "x", Args: []string{}, Env: map[string]string{"K": "${HOME}"}}); err != nil {
		t.Fatal(err)
	}
	config := mustLoad(t, places, Flags{})
	if texts(config.Permissions.Allow) != `Bash(echo "<a>" && b)` || len(config.Waiting) != 1 || config.Servers[0].Problem != "" {
		t.Errorf("allowed %v, waiting %v, servers %v", config.Permissions.Allow, config.Waiting, config.Servers)
	}
}

func TestALinkedProjectFileIsNotWrittenThrough(t *testing.T) {
	places := scratch(t, map[string]string{"user/settings.json": "{}", "project/.toolgate/x": ""})
	if err := os.Symlink(filepath.Join(places.ConfigDir, "settings.json"), places.LocalSettings()); err != nil {
		t.Skip(err)
	}
	if err := saveLocal(places, "permissions.allow", []string{"Bash"}); err == nil || !strings.Contains(err.Error(), "is a link") {
		t.Errorf("got %v", err)
	}
}

// FuzzSettings checks that no file makes loading panic, and that an edit leaves a file that still loads.
func FuzzSettings(f *testing.F) {
	for _, seed := range []string{
		`{"permissions": {"allow": ["a"], "additionalDirectories": ["~/x"]}, "tools": []}`, `{"hooks": {"X": [{"hooks": [{"input": {"a": 1}}]}, {}]}}`,
		`{"languageServers": {"go": {"args": ["a"]}}, /* c */}`, `{"permissions": null, "hooks": {"X": null}}`, "{\"permissions\": {\"allow\": [] // c\n}}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		places := scratch(t, map[string]string{"project/.toolgate/settings.local.json": content})
		_, err := Load(places, Flags{TrustProject: true})
		isJSON := json.Valid([]byte(content)) || strings.Contains(content, "/")
		if err != nil || !isJSON {
			return
		}
		if err := saveLocal(places, "permissions.allow", []string{"added"}); err != nil {
			t.Fatal(err)
		}
		if got := texts(mustLoad(t, places, Flags{}).Permissions.Allow); !strings.Contains(got, "added") {
			t.Fatalf("allowed: %s", got)
		}
	})
}

// Splitting a list of rules drops nothing but what separates them.
func FuzzSplitRules(f *testing.F) {
	f.Add("Read, Bash(git log, -n 1)\u00a0Edit) Write(")
	bare := func(text string) string { return strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), " ") }
	f.Fuzz(func(t *testing.T, list string) {
		if rules := SplitRules(list); bare(strings.Join(rules, ",")) != bare(list) {
			t.Errorf("%q gives %q", list, rules)
		}
	})
}

func TestARuleKnowsItsLine(t *testing.T) {
	for name, content := range map[string]string{
		"user/settings.json": "{\"permissions\": { // deny Bash(a && b)\n\"allow\": [\"Bash(a && b) \"],\n\"deny\": [\n\"Bash(a \\u0026\\u0026 b)\"]}}",
		"user/settings.yaml": "permissions: # deny Bash(a && b)\n  allow: ['Bash(a && b) ']\n  deny:\n    - Bash(a && b)\n",
	} {
		rules := mustLoad(t, scratch(t, map[string]string{name: content}), Flags{}).Permissions
		if rules.Allow[0].Line != 2 || rules.Deny[0].Line != 4 {
			t.Errorf("%s: %+v, %+v", name, rules.Allow, rules.Deny)
		}
	}
}

func TestAFlagsFileAsProgramsWriteIt(t *testing.T) {
	for name, content := range map[string]string{"A.YML": "bashOutputMaxChars: 900", "a.json": `{"bashOutputMaxChars": 900.0}`} {
		places := scratch(t, map[string]string{"home/" + name: content})
		if got := mustLoad(t, places, Flags{Settings: []string{filepath.Join(places.Home, name)}}).BashOutputMaxChars; got != 900 {
			t.Errorf("%s gives %d", name, got)
		}
	}
}

// A server that init moves from another client can have ${ as plain text, which it then spells this way.
func TestADollarCanBeKeptFromExpanding(t *testing.T) {
	var unset []string
	if got := expandVariables("${:-$}{X} ${X}", map[string]string{"X": "set"}, &unset); got != "${X} set" || unset != nil {
		t.Errorf("got %q, with %v unset", got, unset)
	}
}
