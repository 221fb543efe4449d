package policy

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/toolgate/toolgate/sandbox/confine"
)

// This file puts what [masks.access] decides as regular expressions, which macOS's sandbox matches itself.

// atOrBelow ends an expression for a path and all beneath it.
const atOrBelow = "(/.*)?$"

// patterns implements [confine.Profile.Patterns].
func (m *masks) patterns() (patterns []confine.Pattern, isWhole bool) {
	for _, r := range slices.Concat(m.readOnly, m.hidden) {
		hasOnlyWildcards := !strings.ContainsAny(r.path.rest, `[{\`) && isASCII(r.path.rest)
		if !hasOnlyWildcards || r.path.except != nil || r.path.negated {
			return nil, false
		}
		pattern := confine.Pattern{Access: confine.ReadOnly}
		if slices.Contains(m.hidden, r) {
			pattern.Access = confine.Hidden
		}
		if pattern.Access == confine.Hidden && m.output != "" {
			pattern.Except = []string{startingAt(m.output) + atOrBelow}
		}
		first, second := r.path.bases(m.anchors)
		for _, base := range slices.Compact([]string{first, second}) {
			pattern.Match = startingAt(base) + globExpression(r.path.rest) + atOrBelow
			patterns = append(patterns, pattern)
		}
	}
	for _, dir := range m.profile.Workdirs {
		patterns = append(patterns, protectedPatterns(startingAt(dir))...)
	}
	return patterns, true
}

// protectedPatterns is [protectedFromCommands] for one working directory.
func protectedPatterns(top string) (patterns []confine.Pattern) {
	add := func(glob string, except ...string) {
		except = append(except, top+"/.*(node_modules|site-packages)/")
		patterns = append(patterns, confine.Pattern{Match: top + globExpression("**/"+glob) + atOrBelow, Except: except, Access: confine.ReadOnly})
	}
	for _, name := range slices.Sorted(maps.Keys(protectedNames())) {
		add(name)
	}
	add(".config/git")
	add(".claude/*", top+globExpression("**/.claude/worktrees")+atOrBelow)
	add(".claude/worktrees/**/.claude/*")
	return patterns
}

func startingAt(dir string) string { return "^" + regexp.QuoteMeta(strings.TrimSuffix(dir, "/")) }

// globExpression translates a pattern of names, *, ? and **, with a slash before it. It takes letters in either case, as a Mac's disk does.
func globExpression(glob string) string {
	var out strings.Builder
	for part := range strings.FieldsFuncSeq(glob, func(c rune) bool { return c == '/' }) {
		if part == "**" {
			out.WriteString("(/.*)?")
			continue
		}
		out.WriteString("/")
		for _, c := range part {
			switch {
			case c == '*':
				out.WriteString("[^/]*")
			case c == '?':
				out.WriteString("[^/]")
			case unicode.IsLetter(c):
				out.WriteString("[" + string(unicode.ToLower(c)) + string(unicode.ToUpper(c)) + "]")
			default:
				out.WriteString(regexp.QuoteMeta(string(c)))
			}
		}
	}
	return out.String()
}
