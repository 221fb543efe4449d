package clients

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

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

//go:embed opencode.js
var opencodePlugin string

func opencodeHome(p config.Places) string {
	return filepath.Join(under("XDG_CONFIG_HOME", p, ".config"), "opencode")
}

func opencode() *Client {
	const project, user = 0, 1
	return &Client{
		Name: "opencode", Title: "opencode", program: "opencode", folder: opencodeHome, hook: opencodeHook(),
		files: func(p config.Places) []string {
			own, shadowed := opencodeFiles(p.Workspace)
			users, usersShadowed := opencodeFiles(opencodeHome(p))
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

func opencodeHook() *hook {
	return &hook{
		files: func(p config.Places) []string {
			project := filepath.Join(p.Workspace, ".opencode")
			// In the project, the plugin would have opencode install packages beside it.
			plugin := filepath.Join(p.ConfigDir, "clients", "opencode-"+digest([]byte(p.Workspace))+".js")
			files := []string{plugin, filepath.Join(project, "opencode.json"), filepath.Join(project, "opencode.jsonc")}
			// Another plugin could change a call after it has been judged.
			for _, dir := range []string{project, opencodeHome(p)} {
				files = append(files, filepath.Join(dir, "plugin"), filepath.Join(dir, "plugins"))
			}
			return files
		},
		toolsAreOff: func(p config.Places) bool {
			file, _ := opencodeFiles(p.Workspace)
			permissions := peek(file, "permission")
			return cmp.Or(rawjson.Text(permissions, "read *"), rawjson.Text(permissions, "read")) == "deny"
		},
		install: func(p *Plan, file, command string) {
			argv := rawjson.Encode(append(HookShell(), command))
			p.set(file, rawjson.String(strings.Replace(opencodePlugin, "COMMAND", string(argv), 1)), scriptKey)
			address := url.URL{Scheme: "file", Path: path.Join("/", filepath.ToSlash(file))}
			p.add(p.file(0), []string{address.String()}, "plugin")
			// The rules say what lies outside the project. opencode would ask about that a second time.
			const outside = "external_directory"
			isUsers := func(file string) bool {
				all := p.get(file, "permission")
				return rawjson.IsString(all) || rawjson.Get(all, outside) != nil || rawjson.Get(all, "*") != nil
			}
			if !slices.ContainsFunc(p.client.files(p.places), isUsers) {
				opencodePermit(p, outside, "allow")
			}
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
