// Package filetype knows the file types of ripgrep 15, such as go or py, by the same names and with the same meanings.
package filetype

import (
	"slices"
	"strings"
)

// Patterns returns the file names that a type stands for, with *, ? and [classes] but no braces. It returns nil for an unknown type.
func Patterns(name string) []string {
	if slices.Contains(strings.Fields(extensionTypes), name) {
		return []string{"*." + name}
	}
	for line := range strings.Lines(otherTypes) {
		names, patterns, _ := strings.Cut(line, ":")
		if slices.Contains(strings.Fields(names), name) {
			return expand(strings.Fields(patterns))
		}
	}
	return nil
}

// Names lists every type.
func Names() []string {
	all := strings.Fields(extensionTypes)
	for line := range strings.Lines(otherTypes) {
		names, _, _ := strings.Cut(line, ":")
		all = append(all, strings.Fields(names)...)
	}
	return all
}

// expand spells out the one form of braces that the table uses, *.{a,b}.
func expand(patterns []string) []string {
	var expanded []string
	for _, pattern := range patterns {
		extensions, hasBraces := strings.CutPrefix(pattern, "*.{")
		if !hasBraces {
			expanded = append(expanded, pattern)
			continue
		}
		for extension := range strings.SplitSeq(strings.TrimSuffix(extensions, "}"), ",") {
			expanded = append(expanded, "*."+extension)
		}
	}
	return expanded
}
