package clients

import (
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

func gemini() *Client {
	const project, user = 0, 1
	home := func(p config.Places) string { return filepath.Join(under("GEMINI_CLI_HOME", p), ".gemini") }
	return &Client{
		Name: "gemini", Title: "Gemini CLI", program: "gemini", stripsEnv: true, folder: home,
		files: func(p config.Places) []string {
			return []string{filepath.Join(p.Workspace, ".gemini", "settings.json"), filepath.Join(home(p), "settings.json")}
		},
		resultFolders: func(p config.Places) []string { return []string{filepath.Join(home(p), "tmp", "*", "tool-outputs")} },
		reference:     func(name string) string { return "${" + name + "}" },
		register: func(p *Plan, launch Launch) {
			e := launch.entry(p.client.reference)
			e.Type, e.URL, e.HTTPURL, e.Trust, e.Timeout = "", "", e.URL, true, callTimeout.Milliseconds()
			p.set(p.file(project), rawjson.Encode(e), "mcpServers", serverName)
			p.note("Gemini CLI reads this file only in a folder that you trust. It cannot show toolgate's questions: answer them with `toolgate approvals --watch`.")
		},
		moveServers: func(p *Plan) {
			exclude := func(names []string) { p.add(p.file(project), names, "mcp", "excluded") }
			off := slices.Concat(decodeList(p.get(p.file(project), "mcp", "excluded")), decodeList(p.get(p.file(user), "mcp", "excluded")))
			p.move(
				source{file: p.file(project), key: []string{"mcpServers"}, origin: repository, read: readGemini, switchOff: exclude, skip: off},
				source{file: p.file(user), key: []string{"mcpServers"}, origin: everywhere, read: readGemini, switchOff: exclude, skip: off},
			)
		},
		switchOff: func(p *Plan) {
			p.add(p.file(project), p.replaced([]string{"run_shell_command"},
				"read_file", "read_many_files", "write_file", "replace", "list_directory", "glob", "grep_search", "web_fetch",
			), "tools", "exclude")
			p.note("Outside the rules stay Gemini CLI's web search and extensions, and what you run with ! or attach with @.")
		},
	}
}

func readGemini(written json.RawMessage) (config.Server, error) {
	var e struct {
		config.Server
		HTTPURL      string   `json:"httpUrl"`
		IncludeTools []string `json:"includeTools"`
		ExcludeTools []string `json:"excludeTools"`
		AuthProvider string   `json:"authProviderType"`
	}
	// Gemini CLI fills in a bare $NAME too.
	err := json.Unmarshal(patterns().bare.ReplaceAll(written, []byte("$${$1}")), &e)
	if e.AuthProvider != "" && e.AuthProvider != "dynamic_discovery" {
		err = errors.New("it logs in with Google's credentials")
	}
	e.URL, e.Include, e.Exclude = cmp.Or(e.HTTPURL, e.URL), e.IncludeTools, e.ExcludeTools
	return e.Server, err
}
