package policy_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/toolgate/toolgate/sandbox/confine"
)

func TestPatternsSayWhatTheMaskDoes(t *testing.T) {
	f := newFixture(t)
	profile := f.compile(f.settings("deny Read(.env)", "deny Read(**/*.pem)", "deny Read(keys/?/**)", "deny Edit(.github/workflows/**)")).Profile()
	patterns, isWhole := profile.Patterns()
	if !isWhole {
		t.Fatal("plain wildcards were not translated")
	}
	for _, name := range []string{
		".env", "a/b/.env", ".env.example", "xenv", "a.pem", "a/b.pem/c", "a.pem.txt", "keys/a/b", "keys/ab/c", ".github/workflows/ci.yml", ".github/x",
		".vscode", "a/.VSCode/tasks.json", ".vscodes", "node_modules/a/.npmrc", ".config/git/config", ".config/other",
		".claude", ".claude/settings.json", ".claude/worktrees/a/main.go", ".claude/worktrees/a/.claude/settings.json", ".claude/worktrees/a/.envrc",
	} {
		path := f.vars.Replace("$WS/" + name)
		matches := func(expression string) bool { return regexp.MustCompilePOSIX(expression).MatchString(path) }
		got := confine.Open
		for _, pattern := range patterns {
			if matches(pattern.Match) && !slices.ContainsFunc(pattern.Except, matches) {
				got = max(got, pattern.Access)
			}
		}
		if want := profile.Mask(path, false); got != want {
			t.Errorf("%s: got %d, want %d", name, got, want)
		}
	}
	if _, isWhole := f.compile(f.settings("deny Read(*.{pem,key})")).Profile().Patterns(); isWhole {
		t.Error("braces were taken for plain text")
	}
}
