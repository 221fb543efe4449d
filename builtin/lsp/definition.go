package lsp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/tool"
)

// definition says how to run a server, and for which files.
type definition struct {
	config.LanguageServer
	name string
	// configured is set when the settings name the server.
	configured bool
}

const (
	gopls        = "gopls"
	typeScript   = "typescript-language-server"
	rustAnalyzer = "rust-analyzer"
)

// known are the servers found with no settings. Their options keep a project's own code from
// running merely because it was read, and make answers follow from the changes sent before.
func known() []definition {
	define := func(name, command, languages, options string) definition {
		argv := strings.Fields(command)
		d := definition{name: name, LanguageServer: config.LanguageServer{
			Command: argv[0], Args: argv[1:], ExtensionToLanguage: map[string]string{}, InitializationOptions: json.RawMessage(options),
		}}
		for pair := range strings.FieldsSeq(languages) {
			extension, language, _ := strings.Cut(pair, "=")
			d.ExtensionToLanguage[extension] = language
		}
		return d
	}
	return []definition{
		define(gopls, gopls, ".go=go", `{"pullDiagnostics":true,"symbolScope":"workspace","linksInHover":false}`),
		define(typeScript, typeScript+" --stdio",
			".ts=typescript .mts=typescript .cts=typescript .tsx=typescriptreact .js=javascript .mjs=javascript .cjs=javascript .jsx=javascriptreact",
			`{"disableAutomaticTypingAcquisition":true,"tsserver":{"useSyntaxServer":"never","useClientFileWatcher":true}}`),
		define("pyright", "pyright-langserver --stdio", ".py=python .pyi=python", `{}`),
		define(rustAnalyzer, rustAnalyzer, ".rs=rust", `{"cargo":{"buildScripts":{"enable":false}},"procMacro":{"enable":false},"checkOnSave":false}`),
		define("clangd", "clangd", ".c=c .h=c .cc=cpp .cpp=cpp .cxx=cpp .hh=cpp .hpp=cpp .hxx=cpp .m=objective-c .mm=objective-cpp", `{}`),
	}
}

// definitions puts the settings' servers first. One that has a known name need give only what differs.
func definitions(cfg *config.Config) (all []definition) {
	rest := known()
	for _, name := range slices.Sorted(maps.Keys(cfg.LanguageServers)) {
		d := definition{cfg.LanguageServers[name], name, true}
		if i := slices.IndexFunc(rest, func(k definition) bool { return k.name == name }); i >= 0 {
			d.Command = cmp.Or(d.Command, rest[i].Command)
			d.InitializationOptions = merge(rest[i].InitializationOptions, d.InitializationOptions)
			if d.Args == nil {
				d.Args = rest[i].Args
			}
			if d.ExtensionToLanguage == nil {
				d.ExtensionToLanguage = rest[i].ExtensionToLanguage
			}
			rest = slices.Delete(rest, i, i+1)
		}
		all = append(all, d)
	}
	return append(all, rest...)
}

// merge lays one JSON value over another, object by object.
func merge(under, over json.RawMessage) json.RawMessage {
	var fields, changes map[string]json.RawMessage
	if len(over) == 0 || bytes.Equal(over, []byte("null")) {
		return under
	}
	if json.Unmarshal(under, &fields) != nil || json.Unmarshal(over, &changes) != nil || fields == nil {
		return over
	}
	for name, value := range changes {
		fields[name] = merge(fields[name], value)
	}
	return tool.JSON(fields)
}

func (d definition) language(path string) string {
	return d.ExtensionToLanguage[strings.ToLower(filepath.Ext(path))]
}

// definitionFor picks a file's server. With installed set, it must be on PATH or in the settings.
func definitionFor(cfg *config.Config, path string, installed bool) (definition, error) {
	for _, d := range definitions(cfg) {
		switch {
		case d.language(path) == "":
		case d.Command == "":
			return d, fmt.Errorf("languageServers.%s has no command; a person must add one", d.name)
		case installed && !d.configured && onPath(cfg.OwnEnv["PATH"], d.Command) == "":
			return d, fmt.Errorf("%s is not on PATH; install it, or use Grep", d.Command)
		default:
			return d, nil
		}
	}
	return definition{}, fmt.Errorf("no language server handles %q files; use Grep, or have one added to languageServers in settings", filepath.Ext(path))
}

// unavailable says why the tool is of no use, or "".
func unavailable(cfg *config.Config) string {
	var commands []string
	for _, d := range definitions(cfg) {
		if d.configured || onPath(cfg.OwnEnv["PATH"], d.Command) != "" {
			return ""
		}
		commands = append(commands, d.Command)
	}
	return "no language server was found; put one of " + strings.Join(commands, ", ") + " on PATH, or set languageServers"
}

func onPath(searchPath, program string) string {
	for _, dir := range filepath.SplitList(searchPath) {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil && filepath.IsAbs(dir) {
			return path
		}
	}
	return ""
}

// options points typescript-language-server at an installed TypeScript. Left alone, it would run the one in the project.
func (d definition) options(env tool.Env) (json.RawMessage, error) {
	if d.name != typeScript {
		return d.InitializationOptions, nil
	}
	for _, program := range []string{d.Command, "tsc"} {
		if !filepath.IsAbs(program) {
			program = onPath(env.Get("PATH"), program)
		}
		dir, _ := filepath.EvalSymlinks(program)
		for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			script := filepath.Join(dir, "node_modules", "typescript", "lib", "tsserver.js")
			if _, err := os.Stat(script); err == nil {
				return merge(fmt.Appendf(nil, `{"tsserver":{"path":%s}}`, tool.JSON(script)), d.InitializationOptions), nil
			}
		}
	}
	if !d.configured {
		return nil, errors.New("no TypeScript with a tsserver.js is installed beside it; install one there, or set its initializationOptions.tsserver.path in languageServers")
	}
	return d.InitializationOptions, nil
}
