package cmdline

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool/effect"
)

// leadingDash is among a walk's Breaks if a name is handed on with no folder ahead of it, and so can be an option.
const leadingDash = "\x00"

// maxWalk is how many entries one walk looks at.
const maxWalk = 200_000

// comesApart reports whether a path would reach the command as some other name, or as an option.
func comesApart(name, breaks string) bool {
	return breaks != "" && (strings.ContainsAny(name, breaks) || strings.TrimSpace(name) != name ||
		strings.Contains(breaks, leadingDash) && strings.HasPrefix(name, "-"))
}

// Selects reports whether a walk, which may be nil, takes in a path made of these names.
func Selects(w *effect.Walk, names []string) bool {
	return w == nil || w.Only == nil || slices.ContainsFunc(names, func(name string) bool { return anyMatch(w.Only, name) })
}

func anyMatch(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, err := path.Match(pattern, name)
		return ok || err != nil
	})
}

// FollowsLinks reports whether a recursive command opens the targets of the links that it meets.
func FollowsLinks(e *effect.Effect) bool {
	return e.Tree && e.Walk != nil && (e.Walk.FollowLinks || e.Walk.OpensLinks)
}

// Walk shows visit each file that a recursive command would touch, and the target of each link
// that it would follow. It reports whether it saw them all, and how many entries it looked at.
func Walk(e *effect.Effect, visit func(name string) bool) (complete bool, seen int) {
	var how effect.Walk
	if e.Walk != nil {
		how = *e.Walk
	}
	if how.Exactly != nil {
		return !slices.ContainsFunc(how.Exactly, func(below string) bool {
			name := filepath.Join(e.Path.Real, below)
			opened := name
			if FollowsLinks(e) {
				opened = target(name)
			}
			return comesApart(below, how.Breaks) || !visit(name) || opened != name && !visit(opened)
		}), len(how.Exactly)
	}
	type folder struct {
		name, below string
		chosen      bool
	}
	// shown may hold more than applies to an entry, which only widens the walk.
	var shown []string
	for dir := e.Path.Real; how.SkipHidden && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		shown = append(shown, unignored(dir)...)
	}
	followed := map[folder]bool{}
	for todo := []folder{{e.Path.Real, "", how.Only == nil || anyMatch(how.Only, filepath.Base(e.Path.Given))}}; len(todo) > 0; todo = todo[1:] {
		entries, _ := os.ReadDir(todo[0].name) // what cannot be listed, the command cannot list either
		seen += len(entries)
		if seen > maxWalk {
			return false, seen
		}
		if how.SkipHidden && slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return listed(ignoreFiles, entry.Name()) }) {
			shown = append(shown, unignored(todo[0].name)...)
			if len(shown) > 10*maxPatterns {
				how.SkipHidden = false
			}
		}
		for _, entry := range entries {
			name, below, descend := filepath.Join(todo[0].name, entry.Name()), todo[0].below+entry.Name(), entry.IsDir()
			opened, chosen := name, todo[0].chosen || anyMatch(how.Only, entry.Name())
			if FollowsLinks(e) && entry.Type() == fs.ModeSymlink {
				opened = target(name)
				info, err := os.Stat(opened)
				descend = how.FollowLinks && err == nil && info.IsDir() && !followed[folder{name: opened, chosen: chosen}]
			}
			if how.SkipHidden && entry.Name()[0] == '.' && !anyMatch(shown, entry.Name()) ||
				descend && anyMatch(how.SkipDirs, entry.Name()) || !descend && anyMatch(how.SkipFiles, entry.Name()) {
				continue
			}
			if chosen && (comesApart(below, how.Breaks) || !entry.IsDir() && (!visit(name) || opened != name && !visit(opened))) {
				return false, seen
			}
			if descend {
				if opened != name {
					followed[folder{name: opened, chosen: chosen}] = true
				}
				todo = append(todo, folder{opened, below + "/", chosen})
			}
		}
	}
	return true, seen
}

// ignoreFiles are those whose !patterns make rg search a hidden file.
const ignoreFiles = ".gitignore .ignore .rgignore"

// unignored returns patterns for at least the names that a folder's ignore files bring back.
func unignored(dir string) (patterns []string) {
	const maxSize = 1 << 20
	for file := range strings.FieldsSeq(ignoreFiles) {
		file = filepath.Join(dir, file)
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			continue
		} else if info.Size() > maxSize {
			return []string{"*"}
		}
		text, _ := os.ReadFile(file) // what cannot be read brings nothing back
		for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
			if pattern, ok := strings.CutPrefix(strings.TrimSpace(line), "!"); ok {
				// From a class or a brace on, anything is taken to match.
				name := path.Base(pattern)
				if i := strings.IndexAny(name, `[{\`); i >= 0 {
					name = name[:i] + "*"
				}
				patterns = append(patterns, name)
			}
		}
	}
	return patterns
}

func target(name string) string {
	if resolved, err := fspath.Resolve("", "", name); err == nil {
		return resolved.Real
	}
	return name
}
