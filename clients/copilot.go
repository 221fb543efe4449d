package clients

import (
	"path/filepath"
	"runtime"
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/rawjson"
)

func copilotHome(p config.Places) string { return under("COPILOT_HOME", p, ".copilot") }

// Copilot CLI has no file that switches off its tools or servers for one project, so the hook judges them all.
func copilot() *Client {
	const servers, approvals = 0, 1
	h := gitHubHook()
	h.obstacles = copilotObstacles
	return &Client{
		Name: "copilot", Title: "Copilot CLI", program: "copilot", folder: copilotHome, hook: h,
		files: func(p config.Places) []string {
			home := copilotHome(p)
			return []string{filepath.Join(p.Workspace, ".github", "mcp.json"), filepath.Join(home, "permissions-config.json"), filepath.Join(home, "mcp-config.json")}
		},
		reference: func(name string) string { return "${" + name + "}" },
		register: func(p *Plan, launch Launch) {
			e := launch.entry(p.client.reference)
			e.Timeout = callTimeout.Milliseconds()
			p.set(p.file(servers), rawjson.Set(rawjson.Encode(e), "tools", []byte(`["*"]`)), "mcpServers", serverName)
			allTools := rawjson.Object{}.AddText("kind", "mcp").AddText("serverName", serverName).Add("toolName", []byte("null"))
			p.addObject(p.file(approvals), allTools.Bytes(), "locations", projectRoot(p.places), "tool_approvals")
		},
	}
}

// gitHubHook is one file for Copilot CLI and VS Code, which both read its folder. The hook tells them apart by their messages.
func gitHubHook() *hook {
	return &hook{
		always: true, shellStays: true, as: "copilot",
		files: func(p config.Places) []string {
			own := filepath.Join(p.Workspace, ".github", "hooks")
			others := []string{filepath.Join(own, serverName+".json"), own, filepath.Join(copilotHome(p), "hooks")}
			return append(others, copilotSettings(p)...)
		},
		install: func(p *Plan, file, command string) {
			shell := "bash"
			if runtime.GOOS == "windows" {
				shell = "powershell"
			}
			entry := rawjson.Object{}.AddText("type", "command").AddText(shell, command).Add("timeoutSec", rawjson.Encode(hookTimeout.Seconds()))
			p.set(file, rawjson.Encode(1), "version")
			for _, event := range []string{"preToolUse", "postToolUse", "postToolUseFailure"} {
				p.addObject(file, entry.Bytes(), "hooks", event)
			}
		},
	}
}

// copilotSettings lists the files of its settings, highest first.
func copilotSettings(p config.Places) []string {
	project, home := filepath.Join(p.Workspace, ".github", "copilot"), copilotHome(p)
	return []string{
		filepath.Join(project, "settings.local.json"), filepath.Join(project, "settings.json"), filepath.Join(home, "settings.json"), filepath.Join(home, "config.json"),
	}
}

func copilotObstacles(p *Plan) []Obstacle {
	files := copilotSettings(p.places)
	obstacles := switchedOff(p, files, "true", "disableAllHooks")
	trusted := decodeList(peek(filepath.Join(copilotHome(p.places), "config.json"), "trustedFolders"))
	if !slices.ContainsFunc(trusted, func(dir string) bool { return fspath.Within(dir, p.places.Workspace) }) {
		obstacles = append(obstacles, untrustedFolder(p))
	}
	return obstacles
}
