package wildcard

import (
	"path"
	"strings"
	"testing"
)

func TestMatches(t *testing.T) {
	for _, c := range []struct{ pattern, yes, no string }{
		{"*.go", "a.go x/y/.b.go", "a.go/b ago"},
		{"/*.go", "a.go", "x/a.go"},
		{"./*.go", "a.go", "x/a.go"},
		{"src/**/*.go", "src/a.go src/x/y/a.go", "a.go x/src/a.go"},
		{"**/a/b/*", "a/b/c a/a/b/c", "a/b/c/d a/c"},
		{"a/**", "a/b a/b/c", "a"},
		{"**", "a a/b", ""},
		{"*.{c,h{,pp}}", "a.c a.h a.hpp", "a.cpp"},
		{"[!a-c]?.[]-]", "dé.] dx.-", "ax.] d.]"},
		{`\[id\].*`, "[id].ts", "i.ts"},
		{"[[]id].*", "[id].ts", "i.ts"},
		{"a*b*ab", "abab axbxab", "aab ab"},
	} {
		set, err := Compile(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		for want, paths := range map[bool]string{true: c.yes, false: c.no} {
			for name := range strings.FieldsSeq(paths) {
				folder, base := path.Split(name)
				folder = strings.TrimSuffix(folder, "/")
				if set.Matches(folder, base) != want || want && !set.Reaches(folder) {
					t.Errorf("%s on %s: want %v", c.pattern, name, want)
				}
			}
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for _, pattern := range []string{"[a", "*.c[", "{a,b", `a\`, "a\x00", strings.Repeat("{a,aa}", 22)} {
		if _, err := Compile(pattern); err == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}
