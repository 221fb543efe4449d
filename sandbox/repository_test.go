package sandbox

import (
	"strings"
	"testing"
)

func TestConfigIsReadAsGitReadsIt(t *testing.T) {
	for config, want := range map[string]string{
		"[core]\n\thooksPath = .githooks\n":               ".githooks",
		"[core]\r\nhookspath=a\r\nHOOKSPATH = b c \r\n":   "b c",
		"[core]\nhooksPath = .githooks # shared\n":        ".githooks",
		"[core] hooksPath = \"a ;b \" ; why\n":            "a ;b ",
		"[core]\nhooksPath = a\\\n/b\\\"\nbare = false":   "a/b\"",
		"[core]\nhooksPath = a\n# [core] hooksPath = b\n": "a",
	} {
		if got := configValue(config, "hooksPath"); got != want {
			t.Errorf("%q: got %q, want %q", config, got, want)
		}
	}
}

func FuzzConfigValue(f *testing.F) {
	f.Add("[core]\nworktree = \"a\\\n#\" ;", "a \"b\" #\\")
	f.Fuzz(func(t *testing.T, config, value string) {
		configValue(config, "worktree")
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value)
		if got := configValue("[core]\nworktree = \""+quoted+"\" # comment\n", "worktree"); got != value {
			t.Errorf("got %q, want %q", got, value)
		}
	})
}
