// Package wildcard matches paths against patterns as .gitignore and ripgrep spell them.
//
// A path comes as its folder and its name, so that most are turned down on the
// name alone, in a few nanoseconds and with nothing joined or allocated.
package wildcard

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

const (
	maxAlternatives = 256
	maxLength       = 4096
	special         = `*?[\`
)

// Pattern is one pattern without braces. With no slash in it, it matches a name at any depth.
type Pattern struct {
	folders []segment
	name    segment
	// literal is text that every matching name holds, once a slash is put after the name.
	literal string
}

// segment matches one name.
type segment struct {
	text string
	// pieces are the literal parts between stars. The first starts the name and the last ends it.
	pieces []string
	// needsFullMatch is set if the pieces are necessary but not enough, because of a ?, a class or an escape.
	needsFullMatch bool
}

// Set is the patterns that one with braces stands for.
type Set []Pattern

// Compile parses a pattern with *, **, ?, [classes] and {alternatives}.
func Compile(text string) (Set, error) {
	alternatives, err := Expand(text)
	if err != nil {
		return nil, err
	}
	set := make(Set, len(alternatives))
	for i, alternative := range alternatives {
		set[i], err = CompileExpanded(alternative)
		if err != nil {
			return nil, err
		}
	}
	return set, nil
}

// CompileExpanded parses one of the results of [Expand].
func CompileExpanded(text string) (Pattern, error) {
	parts := slices.DeleteFunc(strings.Split(text, "/"), func(part string) bool { return part == "" || part == "." })
	if !strings.Contains(text, "/") {
		parts = slices.Insert(parts, 0, "**")
	}
	if len(parts) == 0 || parts[len(parts)-1] == "**" {
		parts = append(parts, "*")
	}
	segments := make([]segment, len(parts))
	for i, part := range parts {
		var err error
		segments[i], err = compileSegment(part)
		if err != nil {
			return Pattern{}, fmt.Errorf(`invalid glob %.100q: a [ is not closed, or it ends in a backslash; write \[ to match a bracket`, text)
		}
	}
	name := segments[len(segments)-1]
	pieces := slices.Clone(name.pieces)
	pieces[len(pieces)-1] += "/"
	literal := slices.MaxFunc(pieces, func(a, b string) int { return len(a) - len(b) })
	return Pattern{segments[:len(segments)-1], name, literal}, nil
}

func compileSegment(text string) (segment, error) {
	var s segment
	var spelled strings.Builder
	piece := 0
	for i := 0; i < len(text); i++ {
		start, token := i, text[i:i+1]
		switch end := classEnd(text, i); {
		case end > i:
			token, i = goClass(text[i+1:end]), end
		case token == `\` && i+1 < len(text):
			i++
			token = text[start : i+1]
		}
		spelled.WriteString(token)
		if strings.ContainsAny(token, special) {
			s.pieces = append(s.pieces, text[piece:start])
			s.needsFullMatch = s.needsFullMatch || token != "*"
			piece = i + 1
		}
	}
	s.text, s.pieces = spelled.String(), append(s.pieces, text[piece:])
	_, err := path.Match(s.text, "")
	return s, err
}

// classEnd returns the offset of the ] that closes a class opened at start, or -1.
func classEnd(text string, start int) int {
	if text[start] != '[' {
		return -1
	}
	first := start + 1
	if first < len(text) && (text[first] == '!' || text[first] == '^') {
		first++
	}
	if i := strings.IndexByte(text[min(first+1, len(text)):], ']'); i >= 0 {
		return first + 1 + i
	}
	return -1
}

// goClass spells a class for [path.Match], which has no ! and wants a literal ] or - escaped.
func goClass(body string) string {
	out := []byte("[")
	if body[0] == '!' || body[0] == '^' {
		out, body = append(out, '^'), body[1:]
	}
	for i, b := range []byte(body) {
		isLiteralDash := b == '-' && (i == 0 || i == len(body)-1)
		if b == ']' || b == '\\' || isLiteralDash {
			out = append(out, '\\')
		}
		out = append(out, b)
	}
	return string(out) + "]"
}

// Expand lists the alternatives that braces stand for.
func Expand(text string) ([]string, error) {
	if len(text) > maxLength || strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("invalid glob: it holds a NUL byte, or is longer than %d bytes", maxLength)
	}
	var done []string
	for todo := []string{text}; len(todo) > 0; {
		next := todo[0]
		marks, err := firstBraces(next)
		todo = todo[1:]
		if err != nil {
			return nil, fmt.Errorf("invalid glob %.100q: %w", text, err)
		}
		if marks == nil {
			done = append(done, next)
		}
		for i := 1; i < len(marks); i++ {
			todo = append(todo, next[:marks[0]]+next[marks[i-1]+1:marks[i]]+next[marks[len(marks)-1]+1:])
		}
		if len(done)+len(todo) > maxAlternatives {
			return nil, fmt.Errorf("invalid glob: its braces stand for more than %d patterns", maxAlternatives)
		}
	}
	return done, nil
}

// firstBraces returns the offsets of the first group's {, its own commas and its }.
func firstBraces(text string) (marks []int, err error) {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\\':
			i++
		case b == '[':
			i = max(i, classEnd(text, i))
		case b == '{':
			depth++
			if depth == 1 {
				marks = append(marks, i)
			}
		case b == ',' && depth == 1:
			marks = append(marks, i)
		case b == '}' && depth > 0:
			depth--
			if depth == 0 {
				return append(marks, i), nil
			}
		}
	}
	if depth > 0 {
		return nil, errors.New("a { is not closed")
	}
	return nil, nil
}

// SplitFixed cuts an expanded pattern after the folders that it spells out. rest is anchored if there are any.
func SplitFixed(text string) (folder, rest string) {
	fixed := text
	if i := strings.IndexAny(text, special); i >= 0 {
		fixed = text[:i]
	}
	slash := strings.LastIndexByte(fixed, '/')
	return text[:slash+1], text[max(slash, 0):]
}

func (s *segment) matches(name string) bool {
	last := len(s.pieces) - 1
	if last == 0 {
		return name == s.text
	}
	head, tail := s.pieces[0], s.pieces[last]
	if len(name) < len(head)+len(tail) {
		return false
	}
	// The last byte alone turns most names down, without a call.
	if tail != "" && name[len(name)-1] != tail[len(tail)-1] {
		return false
	}
	if !strings.HasSuffix(name, tail) || !strings.HasPrefix(name, head) {
		return false
	}
	rest := name[len(head) : len(name)-len(tail)]
	for _, piece := range s.pieces[1:last] {
		var found bool
		_, rest, found = strings.Cut(rest, piece)
		if !found {
			return false
		}
	}
	if !s.needsFullMatch {
		return true
	}
	matched, _ := path.Match(s.text, name) // the pattern was checked when compiled
	return matched
}

// MatchesName reports whether the pattern's last part matches.
func (p *Pattern) MatchesName(name string) bool { return p.name.matches(name) }

// MatchesFolder reports whether the pattern can match entries of a folder: "" or a path with slashes.
func (p *Pattern) MatchesFolder(folder string) bool {
	if len(p.folders) == 1 && p.folders[0].text == "**" {
		return true
	}
	// On a mismatch, the latest ** takes one more name and the rest is tried again.
	i, star, afterStar := 0, -1, ""
	for {
		name, rest, _ := strings.Cut(folder, "/")
		switch {
		case i < len(p.folders) && p.folders[i].text == "**":
			star, afterStar, i = i, folder, i+1
			if i == len(p.folders) {
				return true
			}
		case folder == "":
			return i == len(p.folders)
		case i < len(p.folders) && p.folders[i].matches(name):
			i, folder = i+1, rest
		case star < 0:
			return false
		default:
			_, afterStar, _ = strings.Cut(afterStar, "/")
			i, folder = star+1, afterStar
		}
	}
}

// Matches reports whether the pattern matches an entry of a folder.
func (p *Pattern) Matches(folder, name string) bool {
	return p.name.matches(name) && p.MatchesFolder(folder)
}

// Matches reports whether any of the patterns does.
func (s Set) Matches(folder, name string) bool {
	for i := range s {
		if s[i].Matches(folder, name) {
			return true
		}
	}
	return false
}

// MayMatchIn is a quick test on a folder and its names, each followed by a slash.
func (s Set) MayMatchIn(folder, names string) bool {
	for i := range s {
		if s[i].MatchesFolder(folder) && strings.Contains(names, s[i].literal) {
			return true
		}
	}
	return false
}

// Reaches reports whether anything in or under a folder could match.
func (s Set) Reaches(folder string) bool {
	for i := range s {
		if s[i].reaches(folder) {
			return true
		}
	}
	return false
}

func (p *Pattern) reaches(folder string) bool {
	for i := range p.folders {
		if folder == "" || p.folders[i].text == "**" {
			return true
		}
		var name string
		name, folder, _ = strings.Cut(folder, "/")
		if !p.folders[i].matches(name) {
			return false
		}
	}
	return folder == ""
}

// Names reports whether a pattern spells out this very name.
func (s Set) Names(name string) bool {
	return slices.ContainsFunc(s, func(p Pattern) bool {
		return p.name.text == name || slices.ContainsFunc(p.folders, func(folder segment) bool { return folder.text == name })
	})
}
