package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestALimitIsAppliedOrNamed(t *testing.T) {
	for _, c := range []struct{ settings, model, named string }{
		{settings: `{"statusLine": {}, "disableWorkflows": true, "disableSideloadFlags": false, "someFutureKey": 1}`},
		{settings: `{"sandbox": {"enableWeakerNestedSandbox": true, "credentials": {"envVars": [{"name": "A", "mode": "mask", "injectHosts": []}]}}}`},
		{settings: `{"availableModels": ["a"], "strictKnownMarketplaces": [], "skillOverrides": {"a": "name-only"}}`},
		{settings: `{"availableModels": ["a"]}`, model: "openai/b", named: `"availableModels"`},
		{settings: `{"hooks": {"PostToolBatch": [{"hooks": [{"command": "x"}]}]}}`, model: "openai/b", named: `"hooks.PostToolBatch"`},
		{settings: `{"hooks": {"PreSkillShellCommand": [{"hooks": [{"command": "x"}]}]}}`, named: `"hooks.PreSkillShellCommand"`},
		{settings: `{"skillOverrides": {"deploy": "off"}}`, named: `"skillOverrides"`},
		{settings: `{"sandbox": {"network": {"httpProxyPort": 8080}}}`, named: `"sandbox.network.httpProxyPort"`},
		{settings: `{"permissions": {"someFutureKey": true}}`, named: `"permissions.someFutureKey"`},
		{settings: `{"disableSomethingNew": true}`, named: `"disableSomethingNew"`},
		{settings: `{"env": {"CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": 1}}`, named: "SUBPROCESS_ENV_SCRUB"},
		{settings: `{"permissions": {"disableBypassPermissionsMode": "yes"}}`, named: `unless it is "disable"`},
		{settings: `{"allowManagedHooksOnly": true}`, named: "only come from managed settings"},
	} {
		config := mustLoad(t, scratch(t, map[string]string{"claude/settings.json": c.settings}), Flags{Model: c.model})
		warnings := strings.Join(config.Warnings, "\n")
		if !strings.Contains(warnings, c.named) || (c.named == "" && warnings != "") {
			t.Errorf("%s: %q", c.settings, warnings)
		}
	}
}

func TestLimitsOnServersAreNamed(t *testing.T) {
	config := mustLoad(t, scratch(t, map[string]string{
		"project/.mcp.json":               `{"mcpServers": {"a": {"command": "a", "disabledTools": ["drop"], "enabled": false, "icon": "x"}}}`,
		"claude-managed/managed-mcp.json": `{"mcpServers": {}}`,
	}), Flags{})
	warnings := strings.Join(config.Warnings, "\n")
	for _, want := range []string{"a.disabledTools", "a.enabled", "managed-mcp.json"} {
		if !strings.Contains(warnings, want) || len(config.Warnings) != 3 {
			t.Fatalf("no %s in:\n%s", want, warnings)
		}
	}
}

func TestOtherSpellingsOfALimit(t *testing.T) {
	places := scratch(t, map[string]string{"claude/settings.json": `{"disableAutoMode": "disable", "disableArtifact": true}`})
	if denied := texts(mustLoad(t, places, Flags{}).Permissions.Deny); denied != "Artifact" {
		t.Errorf("denied: %s", denied)
	}
	if _, err := Load(places, Flags{Mode: "auto"}); err == nil {
		t.Error("the mode auto is still allowed")
	}
}

func TestDeniedPathsInEverySpelling(t *testing.T) {
	places := scratch(t, map[string]string{"claude/settings.json": `{"sandbox": {
		"filesystem": {"denyRead": ["~/a/**", "b/"], "denyWrite": ["~/c/*/d.lock"]},
		"credentials": {"files": [{"path": "~/e", "mode": "mask"}]}}}`})
	config := mustLoad(t, places, Flags{})
	want := []string{filepath.Join(places.Home, "a"), filepath.Join(places.Workspace, "b"), filepath.Join(places.ClaudeDir, "b"), filepath.Join(places.Home, "e")}
	if got := config.Sandbox.Filesystem.DenyRead; !slices.Equal(got, want) {
		t.Errorf("denyRead is %v", got)
	}
	if denied := config.Permissions.Deny; texts(denied) != "Edit(/*/d.lock)" || denied[0].Base != filepath.Join(places.Home, "c") {
		t.Errorf("the rules are %+v", denied)
	}
	_, err := Load(scratch(t, map[string]string{"claude/settings.json": `{"sandbox": {"credentials": {"envVars": [{"mode": "deny"}]}}}`}), Flags{})
	if err == nil || !strings.Contains(err.Error(), `needs a "name"`) {
		t.Errorf("an entry with no name gives %v", err)
	}
}

func TestManagedOnlyLists(t *testing.T) {
	config := mustLoad(t, scratch(t, map[string]string{
		"user/settings.json": `{"allowedMcpServers": [{"serverName": "mine"}], "sandbox": {"filesystem": {"allowRead": ["~"]}, "network": {"allowedDomains": ["mine.test"]}}}`,
		"managed/settings.json": `{"allowManagedMcpServersOnly": true, "allowedMcpServers": [],
			"sandbox": {"filesystem": {"allowManagedReadPathsOnly": true}, "network": {"allowManagedDomainsOnly": true}}}`,
	}), Flags{})
	got := fmt.Sprint(config.AllowedMcpServers, config.Sandbox.Filesystem.AllowRead, config.Sandbox.Network.AllowedDomains)
	if got != "[] [] []" || config.AllowedMcpServers == nil || !config.Sandbox.HasAllowlist() {
		t.Errorf("got %s", got)
	}
}

func TestWhichServersMayStart(t *testing.T) {
	const servers = `{"mcpServers": {"db": {"command": "npx", "args": ["db"]}, "web": {"type": "http", "url": "https://mcp.example.com/v1"}}}`
	for _, c := range []struct{ user, project, started string }{
		{user: `{}`, started: "db web"},
		{user: `{"allowedMcpServers": []}`},
		{user: `{"deniedMcpServers": [{"serverCommand": ["npx", "db"]}]}`, started: "web"},
		{user: `{"allowedMcpServers": [{"serverName": "web"}], "deniedMcpServers": [{"serverUrl": "https://*.example.com"}]}`},
		{user: `{"allowedMcpServers": [{"serverName": "db"}, {"serverName": "web"}, {"serverCommand": ["npx"]}]}`, started: "web"},
		// Until it is trusted, a project neither widens the user's list nor starts one.
		{user: `{"allowedMcpServers": [{"serverName": "db"}]}`, project: `{"allowedMcpServers": [{"serverName": "web"}]}`, started: "db"},
		{user: `{}`, project: `{"allowedMcpServers": [{"serverName": "web"}]}`, started: "db web"},
	} {
		places := scratch(t, map[string]string{"user/mcp.json": servers, "claude/settings.json": c.user, "project/.claude/settings.json": c.project})
		var started []string
		for _, server := range mustLoad(t, places, Flags{}).Servers {
			if server.State == ServerReady {
				started = append(started, server.Name)
			}
		}
		if strings.Join(started, " ") != c.started {
			t.Errorf("%s %s: %v start", c.user, c.project, started)
		}
	}
}

func TestLimitsOnHTTPHooks(t *testing.T) {
	hook := func(host string) string {
		return `{"hooks": [{"type": "http", "url": "https://` + host + `", "allowedEnvVars": ["A", "B"]}]}`
	}
	config := mustLoad(t, scratch(t, map[string]string{
		"user/settings.json": `{"allowedHttpHookUrls": ["https://in.test/*"], "httpHookAllowedEnvVars": ["B"],
			"hooks": {"PreToolUse": [` + hook("in.test") + `, ` + hook("out.test") + `]}}`,
		"project/.claude/settings.json": `{"allowedHttpHookUrls": ["*"]}`,
		"managed/settings.json":         `{"hooks": {"PreToolUse": [` + hook("admin.test") + `]}}`,
	}), Flags{})
	groups := config.Hooks["PreToolUse"]
	if got := commandsOf(config.Settings); got != "https://in.test https://admin.test" || len(config.Warnings) != 1 {
		t.Fatalf("%s run, with the warnings %v", got, config.Warnings)
	}
	if got := fmt.Sprint(groups[0].Hooks[0].AllowedEnvVars, groups[1].Hooks[0].AllowedEnvVars); got != "[B] [A B]" {
		t.Errorf("they may send %s", got)
	}
}

func TestURLPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, address string
		want             bool
	}{
		{"https://mcp.example.com", "https://MCP.example.com.:443/any", true},
		{"*://*.example.com/*", "http://a.b.example.com", true},
		{"http://localhost:*", "http://localhost:8080/x", true},
		{"https://example.com/v1", "https://example.com/v1?key=1", true},
		{"*", "http://[::1]:9/", true},
		{"https://*.example.com/*", "https://other.test/a.example.com/", false},
		{"https://example.com/*", "https://example.com@other.test/", false},
		{"https://example.com/*", "https://example.com:8443/", false},
		{"https://example.com/v1/*", "https://example.com/v1/../admin", false},
	} {
		if matchesURL(c.pattern, c.address) != c.want {
			t.Errorf("%s against %s is not %t", c.pattern, c.address, c.want)
		}
	}
}
