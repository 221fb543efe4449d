package clients

import (
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/native"
	"github.com/toolgate/toolgate/tool/effect"
)

func geminiHome(p config.Places) string { return filepath.Join(under("GEMINI_CLI_HOME", p), ".gemini") }

func gemini() *Client {
	const project, user = 0, 1
	return &Client{
		Name: "gemini", Title: "Gemini CLI", program: "gemini", stripsEnv: true, folder: geminiHome, hook: geminiHook(),
		files: func(p config.Places) []string {
			return []string{filepath.Join(p.Workspace, ".gemini", "settings.json"), filepath.Join(geminiHome(p), "settings.json")}
		},
		resultFolders: func(p config.Places) []string {
			return []string{filepath.Join(geminiHome(p), "tmp", "*", "tool-outputs")}
		},
		reference: func(name string) string { return "${" + name + "}" },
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

func geminiHook() *hook {
	return &hook{
		files: func(p config.Places) []string {
			return []string{filepath.Join(p.Workspace, ".gemini", "settings.json"), filepath.Join(geminiHome(p), "trustedFolders.json")}
		},
		toolsAreOff: func(p config.Places) bool {
			return slices.Contains(decodeList(peek(gemini().files(p)[0], "tools", "exclude")), "read_file")
		},
		install: func(p *Plan, file, command string) {
			h := handler{Name: serverName, Command: command, Timeout: hookTimeout.Milliseconds()}
			p.addObject(file, h.group(), "hooks", "BeforeTool")
			p.addObject(file, h.group("run_shell_command", "write_file", "replace"), "hooks", "AfterTool")
			// A hook cannot take away a question of Gemini CLI's. Only the script that stands for a judged command is
			// allowed outright, since there are ways to run Gemini CLI with no hooks.
			p.add(file, []string{"run_shell_command(" + effect.Quote([]string{native.Script(p.places.StateDir)}) + ")"}, "tools", "allowed")
			p.note("Gemini CLI asks about its own edits and fetches even if the rules allow them; its mode auto_edit ends that for edits. Under an editor (--acp) it runs no hooks.")
		},
		obstacles: func(p *Plan) []Obstacle {
			if !geminiTrustsFolder(p) {
				return append(geminiHooksOff(p), untrustedFolder(p))
			}
			return geminiHooksOff(p)
		},
	}
}

func geminiHooksOff(p *Plan) []Obstacle {
	files := p.client.files(p.places)
	obstacles := switchedOff(p, files, "false", "hooksConfig", "enabled")
	for _, file := range files {
		if slices.Contains(decodeList(peek(file, "hooksConfig", "disabled")), serverName) {
			obstacles = append(obstacles, Obstacle{"Gemini CLI has the hook disabled", "run /hooks enable toolgate in it"})
		}
	}
	return obstacles
}

// geminiTrustsFolder goes by the rule for the nearest folder.
func geminiTrustsFolder(p *Plan) bool {
	if string(peek(p.file(1), "security", "folderTrust", "enabled")) == "false" {
		return true
	}
	nearest, isTrusted := "", false
	for key, value := range rawjson.Members(peek(filepath.Join(geminiHome(p.places), "trustedFolders.json"))) {
		dir, level := string(key), rawjson.Text(value)
		if level == "TRUST_PARENT" {
			dir = filepath.Dir(dir)
		}
		if fspath.Within(dir, p.places.Workspace) && len(dir) > len(nearest) {
			nearest, isTrusted = dir, level != "DO_NOT_TRUST"
		}
	}
	return isTrusted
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
