package wildcard

import (
	"io/fs"
	"path"
	"strings"
	"testing"
	"unicode/utf8"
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

// No shortcut turns down a path that matches, and a simple name matches as it does for path.Match.
func FuzzMatches(f *testing.F) {
	f.Add("src/**/{a,b*}.[!x-z]?", "src/x/y/b1.go")
	f.Add(`a*\*b?`, "a-*bé")
	f.Fuzz(func(t *testing.T, pattern, file string) {
		set, err := Compile(pattern)
		if err != nil || !fs.ValidPath(file) || file == "." {
			return
		}
		folder, name := path.Split(file)
		folder = strings.TrimSuffix(folder, "/")
		matches := set.Matches(folder, name)
		if matches && (!set.Reaches(folder) || !set.MayMatchIn(folder, name+"/")) {
			t.Errorf("%q matches %q, but a shortcut says not", pattern, file)
		}
		if pattern == "" || pattern == "." || strings.ContainsAny(pattern, "/{[") || !utf8.ValidString(pattern) {
			return
		}
		if want, _ := path.Match(pattern, name); matches != want {
			t.Errorf("%q matches %q: %v", pattern, file, matches)
		}
	})
}
