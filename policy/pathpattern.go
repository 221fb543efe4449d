package policy

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/gobwas/glob"

	"github.com/toolgate/toolgate/internal/fspath"
)

const (
	globChars = `*?[{\`
	// maxBraces bounds the alternatives in a pattern, whose matching is exponential in their number.
	maxBraces = 8
)

// pathPattern is a gitignore pattern with its anchor. What matches a folder matches all beneath it.
type pathPattern struct {
	// base is the anchor with the pattern's literal head, or "" for the root and the workspace.
	base string
	// realBase is base with its links followed.
	realBase func() string
	// rest is matched below the anchor. When it is empty, the anchor itself is meant.
	rest string
	// needle is text that every match holds, which turns most paths away cheaply.
	needle   string
	compiled func() *glob.Pattern
	// lower is compiled in lower case, for a disk that ignores case. An allow rule has none.
	lower    func() *glob.Pattern
	relative bool
	negated  bool
	except   []*pathPattern
}

func (r *rule) parsePath(spec string, places Places) error {
	p := new(pathPattern)
	spec, p.negated = strings.CutPrefix(spec, "!")
	if p.negated && r.verdict == Allow {
		return errors.New("! makes exceptions only in deny and ask rules; add a deny or ask rule instead")
	}
	switch {
	case spec == "":
		return errors.New("the path is empty")
	case strings.HasPrefix(spec, "//"):
		p.base = string(filepath.Separator)
	case spec == "~" || strings.HasPrefix(spec, "~/"):
		if places.Home == "" {
			return errors.New("~ means nothing while HOME is unset; write //absolute/path")
		}
		p.base, spec = places.Home, spec[1:]
	case strings.HasPrefix(spec, "/"):
		p.base = r.Base
		if looksAbsolute(spec, places) {
			r.doubt = fmt.Sprintf("one leading slash is relative to the settings' folder; for an absolute path write %s(/%s)", r.tool, spec)
		}
	case strings.HasPrefix(spec, "$"):
		r.doubt = "variables are not expanded in paths; write ~/path, //absolute/path or ./path"
		fallthrough
	default:
		p.relative = true
	}
	rest := path.Clean(strings.TrimLeft(spec, "/"))
	folder := strings.HasSuffix(rest, "/**")
	rest = strings.TrimSuffix(rest, "/**")
	if rest == "." || rest == "**" {
		rest = ""
	}
	if p.base == "" && (rest == ".." || strings.HasPrefix(rest, "../")) {
		p.base = places.Workspace
	}
	for p.base != "" && rest != "" {
		head, tail, _ := strings.Cut(rest, "/")
		if strings.ContainsAny(head, globChars) {
			break
		}
		p.base, rest = filepath.Join(p.base, head), tail
	}
	// As in .gitignore, a bare name matches at any depth. An allow rule can tie it to the top, as ./name or name/**.
	isBareName := p.relative && p.base == "" && rest != "" && !strings.Contains(rest, "/")
	isTiedToTop := r.verdict == Allow && (folder || strings.HasPrefix(spec, "./"))
	if isBareName && !isTiedToTop {
		rest = "**/" + rest
	}
	p.realBase = sync.OnceValue(func() string { return realPath(onDisk(p.base)) })
	r.path, rest = p, composed(rest)
	if r.verdict != Allow {
		p.lower = sync.OnceValue(func() *glob.Pattern {
			var lower pathPattern
			if lower.compile(strings.ToLower(p.rest)) != nil {
				return p.compiled()
			}
			return lower.compiled()
		})
	}
	if err := p.compile(foldPath(rest)); err != nil {
		if r.verdict == Allow {
			return fmt.Errorf("the pattern is not valid: %w", err)
		}
		r.doubt = fmt.Sprintf(`the pattern is not valid (%v), so it matches only that very name; put \ before a special character`, err)
		literal, deep := strings.CutPrefix(foldPath(rest), "**/")
		literal = glob.QuoteMeta(literal)
		if deep {
			literal = "**/" + literal
		}
		return p.compile(literal)
	}
	return nil
}

func looksAbsolute(spec string, places Places) bool {
	first, _, _ := strings.Cut(spec[1:], "/")
	isSystemFolder := slices.Contains([]string{"home", "Users", "root", "etc", "tmp", "var", "usr", "opt", "mnt", "proc", "private"}, first)
	isUnder := func(dir string) bool { return len(dir) > 1 && fspath.Within(dir, spec) }
	return isSystemFolder || isUnder(places.Workspace) || isUnder(places.Home)
}

func (p *pathPattern) compile(rest string) error {
	p.rest, p.needle = rest, ""
	compiler := glob.Compiler{Separators: []rune{'/'}, Globstar: true}
	if !strings.ContainsAny(rest, `[{}\`) {
		p.needle = longestLiteral(rest)
		// Stars and question marks cannot be malformed, so compiling can wait for a likely match.
		p.compiled = sync.OnceValue(func() *glob.Pattern {
			compiled, _ := compiler.Compile(rest)
			return compiled
		})
		return nil
	}
	if strings.Count(rest, "{")-strings.Count(rest, `\{`) > maxBraces {
		return fmt.Errorf("more than %d groups in braces", maxBraces)
	}
	compiled, err := compiler.Compile(spellOutClasses(rest))
	p.compiled = func() *glob.Pattern { return compiled }
	return err
}

// longestLiteral takes a pattern whose only wildcards are stars and question marks.
func longestLiteral(pattern string) (longest string) {
	for piece := range strings.FieldsFuncSeq(pattern, func(c rune) bool { return c == '*' || c == '?' || c >= utf8.RuneSelf }) {
		piece = strings.Trim(piece, "/")
		if len(piece) > len(longest) {
			longest = piece
		}
	}
	return longest
}

// nameNeedle is text in lower case, perhaps none, that is in the name of whatever matches while its folder does not.
func (p *pathPattern) nameNeedle() string {
	last := p.rest[strings.LastIndexByte(p.rest, '/')+1:]
	if strings.ContainsAny(p.rest, `[{}\`) || strings.Contains(last, "**") {
		return ""
	}
	return strings.ToLower(longestLiteral(last))
}

var classSyntax = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\.|\[(?:\[:\w+:\]|\\.|[^\]])+\]`) })

// spellOutClasses rewrites each [class] as the plain list of characters that the glob package understands.
func spellOutClasses(pattern string) string {
	return classSyntax().ReplaceAllStringFunc(pattern, func(class string) string {
		if class[0] != '[' {
			return class
		}
		members, out := class[1:len(class)-1], "["
		if members[0] == '!' || members[0] == '^' {
			members, out = members[1:], "[!/"
		}
		set, err := regexp.Compile("[" + members + "]")
		if err != nil {
			return class
		}
		for c := range rune(128) {
			if c > 0 && c != '/' && set.MatchString(string(c)) {
				out += `\` + string(c)
			}
		}
		// A range that reaches beyond ASCII lies between the class's own characters.
		var beyond []rune
		for c, last := rune(128), slices.Max([]rune(members+" ")); c <= last; c++ {
			if set.MatchString(string(c)) {
				beyond = append(beyond, c)
			}
		}
		out += string(beyond)
		return out + "]"
	})
}

// anchors are the folders from which relative patterns are matched.
type anchors struct {
	root, workspace string
	// anyCase is set if the workspace's disk ignores letter case where the system's usually do not.
	anyCase bool
}

func (p *pathPattern) bases(a anchors) (first, second string) {
	if p.base == "" {
		return a.root, a.workspace
	}
	return p.base, p.realBase()
}

func (p *pathPattern) matches(a anchors, name string) bool {
	name = foldPath(name)
	anyCase := a.anyCase && p.lower != nil
	if !anyCase && !strings.Contains(name, p.needle) {
		return false
	}
	first, second := p.bases(a)
	if p.matchesUnder(first, name, false) || second != first && p.matchesUnder(second, name, false) {
		return true
	}
	if !anyCase && isASCII(name) {
		return false
	}
	name = plainPath(name, anyCase)
	return p.matchesUnder(plainPath(first, anyCase), name, anyCase) || p.matchesUnder(plainPath(second, anyCase), name, anyCase)
}

func (p *pathPattern) matchesUnder(base, name string, lower bool) bool {
	below, ok := under(foldPath(base), name)
	if !ok || p.rest == "" && p.except == nil {
		return ok
	}
	for end := 1; end <= len(below); end++ {
		if end < len(below) && below[end] != '/' {
			continue
		}
		head := below[:end]
		isException := func(e *pathPattern) bool { return e.base == "" && e.matchesWhole(head, lower) }
		if p.matchesWhole(head, lower) && !slices.ContainsFunc(p.except, isException) {
			return true
		}
	}
	return false
}

func (p *pathPattern) matchesWhole(below string, lower bool) bool {
	if lower {
		return p.rest == "" || p.lower().Match(below)
	}
	return p.rest == "" || p.compiled().Match(below)
}

// reaches reports whether the pattern could match something under dir.
func (p *pathPattern) reaches(a anchors, dir string) bool {
	first, second := p.bases(a)
	head := p.rest
	if i := strings.IndexAny(head, globChars); i >= 0 {
		head = path.Dir(head[:i] + "x")
	}
	return slices.ContainsFunc([]string{first, second}, func(base string) bool {
		base, dir := plainPath(filepath.Join(base, head), a.anyCase), plainPath(dir, a.anyCase)
		return fspath.Within(base, dir) || fspath.Within(dir, base)
	})
}

// under returns the part of name below dir.
func under(dir, name string) (string, bool) {
	if !fspath.Within(dir, name) {
		return "", false
	}
	return strings.TrimPrefix(filepath.ToSlash(name[len(dir):]), "/"), true
}

func realPath(name string) string {
	if resolved, err := fspath.Resolve("", "", name); err == nil {
		return resolved.Real
	}
	return name
}
