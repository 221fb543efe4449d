package clients

import (
	"path/filepath"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

func vsCode() *Client {
	const servers, userServers = 0, 1
	profile := func(config.Places) string { return filepath.Join(appFolder("Code"), "User") }
	settings := func(p config.Places) []string {
		return []string{filepath.Join(p.Workspace, ".vscode", "settings.json"), filepath.Join(profile(p), "settings.json")}
	}
	h := gitHubHook()
	shared := h.files
	h.files = func(p config.Places) []string { return append(shared(p), settings(p)...) }
	h.obstacles = func(p *Plan) []Obstacle { return switchedOff(p, settings(p.places), "false", "chat.useHooks") }
	return &Client{
		Name: "vscode", Title: "VS Code", program: "code", limitsTools: true, folder: profile, hook: h,
		files: func(p config.Places) []string {
			return []string{filepath.Join(p.Workspace, ".vscode", "mcp.json"), filepath.Join(profile(p), "mcp.json")}
		},
		resultFolders: func(p config.Places) []string {
			return []string{filepath.Join(profile(p), "workspaceStorage", "*", "GitHub.copilot-chat", "chat-session-resources")}
		},
		reference: envReference,
		register: func(p *Plan, launch Launch) {
			p.set(p.file(servers), rawjson.Encode(launch.entry(envReference)), "servers", serverName)
			p.note("When VS Code first asks about a toolgate tool, allow all of that server's tools for the workspace, so that only toolgate asks.")
		},
		moveServers: func(p *Plan) {
			p.move(source{file: p.file(servers), key: []string{"servers"}, origin: repository, read: p.readEditors})
			p.noteUnmoved(p.file(userServers), "servers")
			p.noteUnmoved(p.places.ServerFile(config.ScopeProject), "mcpServers")
		},
	}
}
