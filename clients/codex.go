package clients

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

type codexEntry struct {
	Command        string            `json:"command,omitempty"`
	Args           []string          `json:"args,omitempty"`
	Env            map[string]string `json:"env,omitempty"`
	EnvVars        []string          `json:"env_vars,omitempty"`
	Cwd            string            `json:"cwd,omitempty"`
	URL            string            `json:"url,omitempty"`
	TokenVariable  string            `json:"bearer_token_env_var,omitempty"`
	Headers        map[string]string `json:"http_headers,omitempty"`
	EnvHeaders     map[string]string `json:"env_http_headers,omitempty"`
	Enabled        *bool             `json:"enabled,omitempty"`
	EnabledTools   []string          `json:"enabled_tools,omitempty"`
	DisabledTools  []string          `json:"disabled_tools,omitempty"`
	Required       bool              `json:"required,omitempty"`
	TimeoutSeconds float64           `json:"tool_timeout_sec,omitempty"`
	ApprovalMode   string            `json:"default_tools_approval_mode,omitempty"`
}

func codexHome(p config.Places) string { return under("CODEX_HOME", p, ".codex") }

func codex() *Client {
	const project, user = 0, 1
	return &Client{
		Name: "codex", Title: "Codex", program: "codex", stripsEnv: true, folder: codexHome, hook: codexHook(),
		files: func(p config.Places) []string {
			return []string{filepath.Join(p.Workspace, ".codex", "config.toml"), filepath.Join(codexHome(p), "config.toml")}
		},
		reference: func(name string) string { return name },
		register: func(p *Plan, launch Launch) {
			p.set(p.file(project), rawjson.Encode(codexEntry{
				Command: launch.Command, Args: launch.Args, Env: launch.Env, EnvVars: launch.Variables, URL: launch.URL, TokenVariable: launch.TokenVariable,
				Required: true, TimeoutSeconds: callTimeout.Seconds(), ApprovalMode: "approve",
			}), "mcp_servers", serverName)
			if launch.URL != "" && !codexTrustsFolder(p.places) {
				p.note("Codex reads this file only in a folder that you trust: start codex here, and say yes.")
			}
		},
		moveServers: func(p *Plan) {
			disable := p.disabler(p.file(project), "mcp_servers")
			p.move(
				source{file: p.file(project), key: []string{"mcp_servers"}, origin: repository, read: readCodex, switchOff: disable},
				source{file: p.file(user), key: []string{"mcp_servers"}, origin: everywhere, read: readCodex, switchOff: disable},
			)
		},
		switchOff: func(p *Plan) {
			for _, feature := range p.replaced([]string{"shell_tool"}, "view_image") {
				p.set(p.file(project), rawjson.Encode(false), "features", feature)
			}
			p.note("Codex has no switch for apply_patch, so the hook judges that. Outside the rules stays its web search.")
		},
	}
}

func readCodex(written json.RawMessage) (config.Server, error) {
	var e codexEntry
	err := json.Unmarshal(escapeVariables(written), &e)
	server := config.Server{
		Command: e.Command, Args: e.Args, Env: map[string]string{}, Cwd: e.Cwd, URL: e.URL,
		Include: e.EnabledTools, Exclude: e.DisabledTools, Timeout: int(e.TimeoutSeconds * 1000), Disabled: !*cmp.Or(e.Enabled, new(true)),
	}
	for _, name := range e.EnvVars {
		server.Env[name] = "${" + name + ":-}"
	}
	maps.Copy(server.Env, e.Env)
	headers := map[string]string{}
	maps.Copy(headers, e.Headers)
	for header, name := range e.EnvHeaders {
		headers[header] = "${" + name + "}"
	}
	if e.TokenVariable != "" {
		headers["Authorization"] = "Bearer ${" + e.TokenVariable + "}"
	}
	if len(headers) > 0 {
		server.Headers = headers
	}
	return server, err
}
