package hooks

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool"
)

// This file reads a command hook's text, without running it.

// pathVariables hold the folders that a hook finds its files in.
var pathVariables = []string{"CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA"}

// quotePathVariables puts each path variable in double quotes, so that its folder's name may hold spaces.
// Claude Code fills in ${NAME} inside single quotes too, so those are reopened around it.
func quotePathVariables(script string) string {
	var parts []syntax.WordPart
	for _, word := range commandWords(script) {
		parts = append(parts, word.Parts...)
	}
	// From the end, so that a change does not move the parts still to come.
	slices.SortFunc(parts, func(a, b syntax.WordPart) int { return int(b.Pos().Offset()) - int(a.Pos().Offset()) })
	for _, part := range parts {
		start, end := part.Pos().Offset(), part.End().Offset()
		switch part := part.(type) {
		case *syntax.ParamExp:
			isPlain := part.Param != nil && part.Exp == nil
			if isPlain && slices.Contains(pathVariables, part.Param.Value) {
				script = script[:start] + `"` + script[start:end] + `"` + script[end:]
			}
		case *syntax.SglQuoted:
			quoted := script[start:end]
			for _, name := range pathVariables {
				quoted = strings.ReplaceAll(quoted, "${"+name+"}", `'"${`+name+`}"'`)
			}
			if !part.Dollar {
				script = script[:start] + quoted + script[end:]
			}
		}
	}
	return script
}

// commandWords returns the words of every simple command in script.
func commandWords(script string) (words []*syntax.Word) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok {
			words = append(words, call.Args...)
		}
		return true
	})
	return words
}

// Words returns the words of a shell command with their variables filled in, as far as that runs nothing.
func Words(script string, env tool.Env) (words []string) {
	settings := &expand.Config{Env: expand.ListEnviron(env...)}
	for _, word := range commandWords(script) {
		if slices.ContainsFunc(word.Parts, isProcessSubstitution) {
			continue
		}
		text, err := expand.Literal(settings, word)
		if err == nil && text != "" {
			words = append(words, text)
		}
	}
	return words
}

func isProcessSubstitution(part syntax.WordPart) bool {
	_, is := part.(*syntax.ProcSubst)
	return is
}

// Words returns the words of a command hook, among which are the files that it names.
func (h *Hook) Words(env tool.Env) []string {
	env = h.environ(env)
	if h.Args != nil {
		return h.argv(env)
	}
	return Words(quotePathVariables(h.Command), env)
}

// exportsVariables reports whether a SessionStart hook, or a script that it names, speaks of CLAUDE_ENV_FILE.
func (h *Hook) exportsVariables(trigger *Trigger) bool {
	const variable, maxScript = "CLAUDE_ENV_FILE", 1 << 20
	if h.Event != SessionStart {
		return false
	}
	return strings.Contains(h.Name(), variable) || slices.ContainsFunc(h.Words(trigger.Env), func(word string) bool {
		path, err := fspath.Resolve(trigger.Dir, trigger.Env.Get("HOME"), word)
		if err != nil {
			return false
		}
		script, _ := atomicfile.ReadWhole(path, maxScript) // most words name no file
		return strings.Contains(string(script), variable)
	})
}

// MissingScript returns the program or script that the hook starts, if it is not there.
// Interpreters report a missing script with the same status as a script's own complaint.
func (h *Hook) MissingScript(dir string, env tool.Env) string {
	// A later word is more likely an argument of the script's.
	const leadingWords = 4
	words := h.Words(env)
	if len(words) > 1 && words[0] == "cd" {
		if path, err := fspath.Resolve(dir, env.Get("HOME"), words[1]); err == nil {
			dir, words = path.Real, words[2:]
		}
	}
	for i, word := range words[:min(len(words), leadingWords)] {
		isProgramPath := i == 0 && strings.Contains(word, "/")
		isPattern := strings.ContainsAny(word, "*?[|\n")
		namesFile := isProgramPath || isScriptName(word)
		if isPattern || !namesFile {
			continue
		}
		path, err := fspath.Resolve(dir, env.Get("HOME"), word)
		if err != nil {
			continue
		}
		if _, err := os.Stat(path.Real); !errors.Is(err, os.ErrNotExist) {
			continue
		}
		if _, err := exec.LookPath(word); err != nil {
			return word
		}
	}
	return ""
}

func isScriptName(word string) bool {
	return slices.Contains([]string{".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".ps1"}, filepath.Ext(word))
}

// CannotStart says why the program of a command hook would not start, as far as that shows without running it.
func (h *Hook) CannotStart(dir string, env tool.Env) error {
	words := h.Words(env)
	isOneCommand := h.Shell != "powershell" && !strings.ContainsAny(h.Command, ";|&(`\n")
	if len(words) == 0 || !isOneCommand {
		return nil
	}
	program := words[0]
	if slices.Contains([]string{".", ":", "cd", "exec", "exit", "export", "set", "source"}, program) {
		return nil // the shell has it built in
	}
	path, err := fspath.Resolve(dir, env.Get("HOME"), program)
	if err == nil && strings.Contains(program, "/") {
		program = path.Given
	}
	_, err = exec.LookPath(program)
	return err
}
