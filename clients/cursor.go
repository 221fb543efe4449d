package clients

import (
	"path/filepath"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

func cursor() *Client {
	const servers, editorRules, cliRules, userServers = 0, 1, 2, 3
	return &Client{
		Name: "cursor", Title: "Cursor", program: "cursor", limitsTools: true, hook: cursorHook(),
		folder: func(p config.Places) string { return filepath.Join(p.Home, ".cursor") },
		files: func(p config.Places) []string {
			dir := filepath.Join(p.Workspace, ".cursor")
			return []string{
				filepath.Join(dir, "mcp.json"), filepath.Join(dir, "permissions.json"), filepath.Join(dir, "cli.json"), filepath.Join(p.Home, ".cursor", "mcp.json"),
			}
		},
		resultFolders: func(p config.Places) []string {
			return []string{filepath.Join(p.Home, ".cursor", "projects", strings.Trim(slug(p.Workspace), "-"), "agent-tools")}
		},
		reference: envReference,
		register: func(p *Plan, launch Launch) {
			e := launch.entry(envReference)
			if e.URL != "" {
				e.Type = ""
			}
			p.set(p.file(servers), rawjson.Encode(e), "mcpServers", serverName)
			p.add(p.file(editorRules), []string{serverName + ":*"}, "mcpAllowlist")
			p.add(p.file(cliRules), []string{"Mcp(" + serverName + ":*)"}, "permissions", "allow")
			if p.get(p.file(cliRules), "permissions", "deny") == nil {
				p.set(p.file(cliRules), []byte("[]"), "permissions", "deny") // the command line wants both lists
			}
			p.note("In this project, mcpAllowlist replaces the MCP allowlist of Cursor's settings page. Cursor heeds it only with a run mode on, such as Allowlist.")
		},
		moveServers: func(p *Plan) {
			p.move(source{file: p.file(servers), key: []string{"mcpServers"}, origin: repository, read: p.readEditors})
			p.noteUnmoved(p.file(userServers), "mcpServers")
		},
		switchOff: func(p *Plan) {
			p.add(p.file(cliRules), p.replaced([]string{"Shell(*)"}, "Read(**)", "Read(/**)", "Write(**)", "Write(/**)", "WebFetch(*)"), "permissions", "deny")
			p.note("Only Cursor's command line can have its own tools switched off. In the editor, the hook judges them.")
		},
	}
}

func cursorHook() *hook {
	type entry struct {
		Command    string `json:"command"`
		Timeout    int64  `json:"timeout"`
		FailClosed bool   `json:"failClosed,omitempty"`
	}
	return &hook{
		always: true, shellStays: true,
		files: func(p config.Places) []string {
			return []string{filepath.Join(p.Workspace, ".cursor", "hooks.json"), filepath.Join(p.Home, ".cursor", "hooks.json")}
		},
		install: func(p *Plan, file, command string) {
			p.set(file, rawjson.Encode(1), "version")
			after := entry{Command: command, Timeout: int64(hookTimeout.Seconds())}
			before := after
			before.FailClosed = true
			p.addObject(file, rawjson.Encode(before), "hooks", "preToolUse")
			p.addObject(file, rawjson.Encode(before), "hooks", "beforeMCPExecution")
			p.addObject(file, rawjson.Encode(after), "hooks", "postToolUse")
			p.addObject(file, rawjson.Encode(after), "hooks", "postToolUseFailure")
			p.note("Cursor runs the hook only in a workspace that you trust. For its own tools, answer toolgate's questions with `toolgate approvals --watch`.")
		},
	}
}
