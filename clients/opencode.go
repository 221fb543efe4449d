package clients

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

type opencodeEntry struct {
	Type        string            `json:"type"`
	Command     []string          `json:"command,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
	Cwd         string            `json:"cwd,omitempty"`
	URL         string            `json:"url,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
	Enabled     *bool             `json:"enabled,omitempty"`
	Timeout     int64             `json:"timeout,omitempty"`
}

func opencode() *Client {
	const project, user = 0, 1
	home := func(p config.Places) string { return filepath.Join(under("XDG_CONFIG_HOME", p, ".config"), "opencode") }
	return &Client{
		Name: "opencode", Title: "opencode", program: "opencode", folder: home,
		files: func(p config.Places) []string {
			own, shadowed := opencodeFiles(p.Workspace)
			users, usersShadowed := opencodeFiles(home(p))
			return []string{own, users, shadowed, usersShadowed}
		},
		resultFolders: func(p config.Places) []string {
			return []string{filepath.Join(under("XDG_DATA_HOME", p, ".local", "share"), "opencode", "tool-output")}
		},
		reference: func(name string) string { return "{env:" + name + "}" },
		register: func(p *Plan, launch Launch) {
			common := launch.entry(p.client.reference)
			e := opencodeEntry{Type: "remote", URL: common.URL, Headers: common.Headers, Environment: common.Env, Timeout: callTimeout.Milliseconds()}
			if e.URL == "" {
				e.Type, e.Command = "local", append([]string{launch.Command}, launch.Args...)
			}
			p.set(p.file(project), rawjson.Encode(e), "mcp", serverName)
			opencodePermit(p, serverName+"_*", "allow")
			p.note("opencode cannot show toolgate's questions: answer them with `toolgate approvals --watch`.")
		},
		moveServers: func(p *Plan) {
			disable := p.disabler(p.file(project), "mcp")
			const shadowed = 2
			p.move(
				source{file: p.file(project), key: []string{"mcp"}, origin: repository, read: readOpencode, switchOff: disable},
				source{file: p.file(project + shadowed), key: []string{"mcp"}, origin: repository, read: readOpencode, switchOff: disable},
				source{file: p.file(user), key: []string{"mcp"}, origin: everywhere, read: readOpencode, switchOff: disable},
				source{file: p.file(user + shadowed), key: []string{"mcp"}, origin: everywhere, read: readOpencode, switchOff: disable},
			)
		},
		switchOff: func(p *Plan) {
			for _, name := range p.replaced([]string{"bash"}, "read", "edit", "glob", "grep", "list", "lsp", "webfetch") {
				opencodePermit(p, name, "deny")
			}
			p.note("Outside the rules stay opencode's web search and plugins, an agent with permissions of its own, and what you run with ! or attach with @.")
		},
	}
}

// opencodeFiles returns a folder's two files: the one to write to, which wins, and the other.
func opencodeFiles(dir string) (first, second string) {
	plain := filepath.Join(dir, "opencode.json")
	if exists(plain + "c") {
		return plain + "c", plain
	}
	return plain, plain + "c"
}

func opencodePermit(p *Plan, tool, action string) {
	// A single word, such as "ask", applies to every tool. It becomes an object, which can take more.
	if all := p.get(p.file(0), "permission"); all != nil && all[0] == '"' {
		p.set(p.file(0), rawjson.Encode(map[string]json.RawMessage{"*": all}), "permission")
	}
	// opencode lets the last matching key win, and orders a key by the first file that has it.
	// So if the user has this key, a new one is needed: "TOOL *" means the same, and comes last.
	if slices.ContainsFunc(p.client.files(p.places), func(file string) bool { return p.get(file, "permission", tool) != nil }) {
		tool += " *"
	}
	p.set(p.file(0), rawjson.Encode(action), "permission", tool)
}

func readOpencode(written json.RawMessage) (config.Server, error) {
	var e opencodeEntry
	var unknown error
	for _, match := range patterns().opencode.FindAllSubmatch(written, -1) {
		if string(match[1]) == "file" {
			unknown = onlyClientFills(string(match[0]))
		}
	}
	err := json.Unmarshal(patterns().opencode.ReplaceAll(escapeVariables(written), []byte("$${$2}")), &e)
	server := config.Server{Env: e.Environment, Cwd: e.Cwd, URL: e.URL, Headers: e.Headers, Disabled: !*cmp.Or(e.Enabled, new(true))}
	if len(e.Command) > 0 {
		server.Command, server.Args = e.Command[0], e.Command[1:]
	}
	return server, cmp.Or(err, unknown)
}
