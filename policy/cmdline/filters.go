package cmdline

import (
	"path"
	"strings"

	"github.com/toolgate/toolgate/internal/filetype"
	"github.com/toolgate/toolgate/tool/effect"
)

// walk says which entries a recursive command visits.
func (p *program) walk(line commandLine) *effect.Walk {
	w := &effect.Walk{FollowLinks: p.follows == always || line.has(p.follows)}
	switch {
	case len(line.options) > maxPatterns:
	case p.filters == grepFilters:
		narrowGrep(w, line)
	case p.filters == ripgrepFilters:
		narrowRipgrep(w, line)
	}
	return w
}

// isPlain reports whether a pattern for one name means the same to every program as to [path.Match].
func isPlain(pattern string) bool {
	return pattern != "" && !strings.ContainsAny(pattern, `/[\`+effect.Gap)
}

// anyCase returns a plain pattern that matches in either letter case.
func anyCase(pattern string) string {
	var out strings.Builder
	for _, c := range pattern {
		if lower, upper := strings.ToLower(string(c)), strings.ToUpper(string(c)); lower != upper {
			out.WriteString("[" + lower + upper + "]")
		} else {
			out.WriteRune(c)
		}
	}
	return out.String()
}

// narrowGrep follows grep: the last filter that matches a file wins, and one
// that none matches is searched unless the first filter is --include.
func narrowGrep(w *effect.Walk, line commandLine) {
	var included []string
	everything := false
	for _, o := range line.options {
		switch {
		case o.name == "--exclude-dir":
			if name := strings.TrimSuffix(o.value, "/"); isPlain(name) {
				w.SkipDirs = append(w.SkipDirs, name)
			}
		case o.in("--include"):
			included = append(included, o.value)
			w.SkipFiles = nil
			everything = everything || !isPlain(o.value)
		case o.in("--exclude --exclude-from"):
			everything = everything || included == nil
			if o.name == "--exclude" && isPlain(o.value) {
				w.SkipFiles = append(w.SkipFiles, o.value)
			}
		}
	}
	if !everything {
		w.Only = included
	}
}

// narrowRipgrep follows rg: the last glob that matches wins, and one without ! overrides types and shows hidden files.
func narrowRipgrep(w *effect.Walk, line commandLine) {
	var included []string
	everything := false
	for _, o := range line.options {
		if !listed("-g --glob --iglob", o.name) {
			continue
		}
		glob, negated := strings.CutPrefix(o.value, "!")
		if !negated {
			w.SkipFiles, w.SkipDirs = nil, nil
		}
		for _, glob := range alternatives(glob) {
			name := path.Base(glob)
			plain := isPlain(name) && !strings.ContainsAny(glob, "{}[\\#! \t"+effect.Gap)
			switch anywhere := strings.TrimPrefix(glob, "**/"); {
			case !negated:
				if o.name == "--iglob" || line.has("--glob-case-insensitive") {
					name = anyCase(name)
				}
				included = append(included, name)
				everything = everything || !plain
			case plain && anywhere == name:
				w.SkipFiles, w.SkipDirs = append(w.SkipFiles, name), append(w.SkipDirs, name)
			case plain && anywhere == name+"/":
				w.SkipDirs = append(w.SkipDirs, name)
			}
		}
	}
	w.SkipHidden = included == nil && !line.has("-. -u -t --hidden --unrestricted --type")
	if included == nil && !line.has("--type-add") {
		included = typePatterns(line.values("-t --type"))
	}
	if !everything {
		w.Only = included
	}
}

// alternatives spells out the first {a,b} in a glob.
func alternatives(glob string) []string {
	head, rest, _ := strings.Cut(glob, "{")
	choices, tail, ok := strings.Cut(rest, "}")
	if !ok || strings.Count(choices, ",") > maxPatterns || strings.ContainsAny(head+choices, `{[\`) {
		return []string{glob}
	}
	globs := strings.Split(choices, ",")
	for i, choice := range globs {
		globs[i] = head + choice + tail
	}
	return globs
}

// typePatterns returns the names that rg's file types stand for, or nil if one is not known.
func typePatterns(types []string) (patterns []string) {
	for _, name := range types {
		ofType := filetype.Patterns(name)
		if ofType == nil {
			return nil
		}
		patterns = append(patterns, ofType...)
	}
	return patterns
}
