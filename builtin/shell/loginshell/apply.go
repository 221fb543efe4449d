package loginshell

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgate/toolgate/tool"
)

// versionManagers have a function in front of their program, since they change the shell's own variables.
var versionManagers = []string{"rbenv", "pyenv", "nodenv", "goenv", "jenv", "rvm", "asdf", "mise", "conda", "mamba", "micromamba", "module"}

// Under returns env with the variables that it lacks. What it has wins: the person may have switched versions since they logged in.
func (p Profile) Under(env tool.Env) tool.Env {
	if len(p.Variables) == 0 {
		return env
	}
	merged := p.Variables.With(env...)
	return merged.With("PATH=" + mergePaths(env.Get("PATH"), p.Variables.Get("PATH")))
}

// mergePaths puts each folder that only login has before the one that follows it there.
func mergePaths(own, login string) string {
	merged := filepath.SplitList(own)
	next := len(merged)
	for _, dir := range slices.Backward(filepath.SplitList(login)) {
		if i := slices.Index(merged, dir); i >= 0 {
			next = min(next, i)
		} else if filepath.IsAbs(dir) {
			merged = slices.Insert(merged, next, dir)
		}
	}
	return strings.Join(merged, string(filepath.ListSeparator))
}

// Offers reports whether a command of that name is one of the functions. None takes the place of a program, as rules are about those.
func (p Profile) Offers(name string, env tool.Env) bool {
	if _, isFunction := p.Functions[name]; !isFunction {
		return false
	}
	_, err := env.LookPath(name)
	return err != nil || slices.Contains(versionManagers, name)
}

// Definitions returns one line of bash that defines the functions, but none whose name means something already.
// One that bash cannot parse is passed over.
func (p Profile) Definitions() string {
	var line strings.Builder
	for _, name := range slices.Sorted(maps.Keys(p.Functions)) {
		quotedName, nameErr := syntax.Quote(name, syntax.LangBash)
		definition, err := syntax.Quote(p.Functions[name], syntax.LangBash)
		if nameErr != nil || err != nil {
			continue
		}
		if !slices.Contains(versionManagers, name) {
			line.WriteString("type -t -- " + quotedName + " || ")
		}
		line.WriteString("eval -- " + definition + "; ")
	}
	return "{ " + line.String() + ":; } >/dev/null 2>&1; "
}
