package filetype

import (
	"slices"
	"strings"
	"testing"
)

func TestPatterns(t *testing.T) {
	for name, want := range map[string][]string{
		"go":      {"*.go"},
		"python":  {"*.py", "*.pyi"},
		"json":    {"*.json", "*.sarif", "composer.lock"},
		"unknown": nil,
		"":        nil,
	} {
		if got := Patterns(name); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

func TestNoPatternKeepsItsBraces(t *testing.T) {
	for _, name := range Names() {
		if patterns := Patterns(name); patterns == nil || strings.ContainsAny(strings.Join(patterns, ""), "{},") {
			t.Errorf("%s: %q", name, patterns)
		}
	}
}
