// Package ignore decides which files a search skips, as ripgrep does.
package ignore

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/wildcard"
)

// The sources of rules. An earlier one overrides a later, however deep that lies.
const (
	rgignore = iota
	dotIgnore
	gitignore
	gitExclude
	gitGlobal
	sources
)

const maxRules = 200_000

var fileNames = [...]string{rgignore: ".rgignore", dotIgnore: ".ignore", gitignore: ".gitignore"}

// Affects reports whether an entry of this name bears on its folder's rules.
func Affects(name string) bool {
	return slices.Contains(fileNames[:], name) || name == ".git" || name == ".jj"
}

// IsRepositoryData reports whether a name is that of a version control system's own store, which no walk enters.
func IsRepositoryData(name string) bool {
	switch name {
	case ".git", ".hg", ".svn", ".bzr", ".jj", ".sl":
		return true
	}
	return false
}

// Rules are those in force in one folder. The zero value ignores nothing.
type Rules struct {
	// lists holds each source's files, the deepest first.
	lists  [sources]*list
	inRepo bool
}

// list is one file of rules.
type list struct {
	dir   string
	rules []rule // the last line first
	outer *list
}

type rule struct {
	wildcard.Pattern
	negated, dirOnly bool
}

// Ignores reports whether an entry of dir is skipped.
func (r *Rules) Ignores(dir, name string, isDir bool) bool {
	for _, l := range r.lists {
		for ; l != nil; l = l.outer {
			folder := Relative(l.dir, dir)
			for i := range l.rules {
				if rule := &l.rules[i]; (isDir || !rule.dirOnly) && rule.Matches(folder, name) {
					return !rule.negated
				}
			}
		}
	}
	return false
}

// IgnoresAll reports whether dir is ignored in the manner of "dir/*".
func (r *Rules) IgnoresAll(dir string) bool {
	const noName = "\x00"
	return r.Ignores(dir, noName, false) && r.Ignores(dir, noName, true)
}

// Relative is path as seen from a folder at or above it: "" or names joined by slashes.
func Relative(folder, path string) string {
	return strings.TrimPrefix(filepath.ToSlash(path[len(folder):]), "/")
}

// Above returns the rules that reach a search of dir from the folders above. If
// they would leave nothing, there are none: whoever names a folder wants it searched.
func (l *Loader) Above(dir string) Rules {
	if rules := l.inherited(dir); !rules.IgnoresAll(dir) {
		return rules
	}
	return Rules{}
}

func (l *Loader) inherited(dir string) Rules {
	parent := filepath.Dir(dir)
	if parent == dir {
		return Rules{}
	}
	return l.enterUnlisted(l.inherited(parent), parent)
}

// enterUnlisted is Enter for a folder whose entries have not been listed.
func (l *Loader) enterUnlisted(rules Rules, dir string) Rules {
	return l.Enter(rules, dir, func(name string) (fs.FileMode, bool) {
		return fs.ModeIrregular, l.outside(filepath.Join(dir, name)).exists
	})
}

// Enter adds dir's own rules to those from above. typeOf tells what dir holds.
func (l *Loader) Enter(rules Rules, dir string, typeOf func(name string) (fs.FileMode, bool)) Rules {
	_, hasGit := typeOf(".git")
	_, hasJujutsu := typeOf(".jj")
	if hasGit || hasJujutsu {
		// Git's rules apply only inside a repository, and not in one nested in it.
		rules.inRepo = true
		rules.lists[gitignore] = nil
		rules.lists[gitExclude] = parse(dir, l.excludes(dir), nil)
		rules.lists[gitGlobal] = parse(dir, l.globalExcludes(), nil)
	}
	for source, name := range fileNames {
		kind, exists := typeOf(name)
		if !exists || source == gitignore && !rules.inRepo {
			continue
		}
		load := l.outside
		if kind.IsRegular() {
			load = l.read
		}
		rules.lists[source] = parse(dir, load(filepath.Join(dir, name)).text, rules.lists[source])
	}
	return rules
}

// parse adds a file's rules to outer. A file whose braces expand to too many rules adds none.
func parse(dir, text string, outer *list) *list {
	var rules []rule
	expanded := 0
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		line = strings.TrimRight(line, "\r\n")
		if !strings.HasSuffix(line, `\ `) {
			line = strings.TrimRight(line, " \t")
		}
		if strings.HasPrefix(line, "#") {
			continue
		}
		line, negated := strings.CutPrefix(line, "!")
		line, dirOnly := strings.CutSuffix(line, "/")
		// Git matches nothing with these, where a glob would drop the dot or the second slash.
		if framed := "/" + strings.TrimPrefix(line, "/") + "/"; strings.Contains(framed, "//") || strings.Contains(framed, "/./") {
			continue
		}
		patterns, _ := wildcard.Compile(line) // a line that is no pattern ignores nothing
		expanded += len(patterns) * len(line)
		if expanded > maxFileSize || len(rules)+len(patterns) > maxRules {
			return outer
		}
		for _, pattern := range patterns {
			rules = append(rules, rule{pattern, negated, dirOnly})
		}
	}
	if len(rules) == 0 {
		return outer
	}
	slices.Reverse(rules)
	return &list{dir, rules, outer}
}
