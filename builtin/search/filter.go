package search

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/toolgate/toolgate/internal/filetype"
	"github.com/toolgate/toolgate/internal/wildcard"
)

// filter is Grep's glob and type. A file must pass both. It never brings back an ignored file.
type filter struct {
	text  filterText
	globs []globRule // the last given first
	// selective is set if some glob names files to take, so that the rest are left.
	selective bool
	types     wildcard.Set
}

type globRule struct {
	patterns         wildcard.Set
	negated, dirOnly bool
}

// filterText is a filter as the call gave it, with the path that it named.
type filterText struct{ Globs, Type, Root string }

func newFilter(text filterText) (*filter, error) {
	f := &filter{text: text}
	for _, glob := range slices.Backward(splitGlobs(text.Globs, filepath.ToSlash(text.Root))) {
		var rule globRule
		glob, rule.negated = strings.CutPrefix(glob, "!")
		glob, rule.dirOnly = strings.CutSuffix(glob, "/")
		if rule.dirOnly && !rule.negated {
			glob, rule.dirOnly = glob+"/**", false
		}
		var err error
		rule.patterns, err = wildcard.Compile(glob)
		if err != nil {
			return nil, err
		}
		f.globs = append(f.globs, rule)
		f.selective = f.selective || !rule.negated
	}
	if text.Type == "" {
		return f, nil
	}
	for _, glob := range filetype.Patterns(text.Type) {
		patterns, err := wildcard.Compile(glob)
		if err != nil {
			return nil, err
		}
		f.types = append(f.types, patterns...)
	}
	if f.types == nil {
		return nil, fmt.Errorf("%.40q is not a file type; use one of ripgrep's, such as go, py, js, ts, rust, java, c or cpp, or else glob", text.Type)
	}
	return f, nil
}

// splitGlobs cuts at spaces and commas outside braces and classes, and makes a glob that starts with root relative.
func splitGlobs(text, root string) []string {
	var globs []string
	for {
		text = strings.TrimLeft(text, ", \t\n")
		if text == "" {
			return globs
		}
		if strings.HasPrefix(text, root+"/") {
			text = text[len(root):]
		}
		depth, escaped := 0, false
		end := strings.IndexFunc(text+" ", func(r rune) bool {
			switch {
			case escaped || r == '\\':
				escaped = !escaped
			case r == '{' || r == '[':
				depth++
			case r == '}' || r == ']':
				depth--
			default:
				isSeparator := r == ',' || r < unicode.MaxASCII && unicode.IsSpace(r)
				return isSeparator && depth <= 0
			}
			return false
		})
		if end <= 0 {
			end = len(text)
		}
		globs, text = append(globs, text[:end]), text[end:]
	}
}

func (f *filter) takesFile(folder, name string) bool {
	if f.types != nil && !f.types.Matches(folder, name) {
		return false
	}
	for _, rule := range f.globs {
		if !rule.dirOnly && rule.patterns.Matches(folder, name) {
			return !rule.negated
		}
	}
	return !f.selective
}

func (f *filter) excludesFolder(parent, name string) bool {
	for _, rule := range f.globs {
		if rule.patterns.Matches(parent, name) {
			return rule.negated
		}
	}
	return false
}
