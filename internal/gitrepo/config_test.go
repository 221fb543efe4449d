package gitrepo

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
)

func TestEveryEntryIsKeptInOrder(t *testing.T) {
	got, err := ParseConfig("\ufeff[Remote \"Up.stream\"]\r\n\tURL = a\r\n\turl = b\r\n[core] bare\n[core \"\"]\nx=\n[Branch.Main]\nremote = .")
	want := Config{
		{Section: "remote", Subsection: "Up.stream", HasSubsection: true, Key: "url", Value: "a", HasValue: true},
		{Section: "remote", Subsection: "Up.stream", HasSubsection: true, Key: "url", Value: "b", HasValue: true},
		{Section: "core", Key: "bare"},
		{Section: "core", HasSubsection: true, Key: "x", HasValue: true},
		{Section: "branch", Subsection: "main", HasSubsection: true, Key: "remote", Value: ".", HasValue: true},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestGetReturnsTheValueThatGitUses(t *testing.T) {
	for text, want := range map[string]string{
		"[core]\n\thooksPath = .githooks\n":               ".githooks",
		"[core]\r\nhookspath=a\r\nHOOKSPATH = b c \r\n":   "b c",
		"[core]\nhooksPath = .githooks # shared\n":        ".githooks",
		"[core] hooksPath = \"a ;b \" ; why\n":            "a ;b ",
		"[core]\nhooksPath = a\\\n/b\\\"\nbare = false":   "a/b\"",
		"[core]\nhooksPath = a\n# [core] hooksPath = b\n": "a",
		"[core]\nhooksPath = a\n[other]\nhooksPath = b\n": "a",
		"[core \"hookspath\x00\"]\nx = a\x00b\n":          "a",
	} {
		config, err := ParseConfig(text)
		if got := config.Get("core.hookspath"); got != want || err != nil {
			t.Errorf("%q: got %q, %v, want %q", text, got, err, want)
		}
	}
}

func TestASyntaxErrorNamesItsLine(t *testing.T) {
	config, err := ParseConfig("[a]\nb = 1\nc = \"open\nd = 2\n")
	if err == nil || !strings.Contains(err.Error(), "line 3") || len(config) != 1 {
		t.Errorf("got %+v, %v", config, err)
	}
}

func TestParsingAgreesWithGit(t *testing.T) {
	testenv.Need(t, "git")
	lines := []string{"\n[core]", "\n[A.b]", "\n[r \"O\\\"\\x]\"]", "\n[r \"\"]", "\n\tKey = v", "\nk-2=\"q ;\"", "\r\nflag"}
	pieces := []string{" ", "\t", "\r", "\n", "\\\n", "\\n", "\\\\", "\\", "\"", "\"\"", "#", ";", "=", "[", "]", "x", "é", "\x00", "."}
	// Before version 2.45, git made a space of each blank inside a value.
	spaces := strings.NewReplacer("\t", " ", "\r", " ")
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		text := "[first]"
		for range 1 + random.IntN(8) {
			text += lines[random.IntN(len(lines))]
			if random.IntN(3) == 0 {
				at := len(text) - random.IntN(3)
				text = text[:at] + pieces[random.IntN(len(pieces))] + text[at:]
			}
		}
		var listed bytes.Buffer
		git := exec.Command("git", "config", "--file", "-", "--list", "--null")
		git.Stdin, git.Stdout = strings.NewReader(text), &listed
		gitErr := git.Run()
		config, err := ParseConfig(text)
		if (err == nil) != (gitErr == nil) {
			t.Fatalf("%q: got %v, and git %v", text, err, gitErr)
		}
		if got, want := spaces.Replace(list(config)), spaces.Replace(listed.String()); err == nil && got != want {
			t.Fatalf("%q: got %q, and git %q", text, got, want)
		}
	}
}

// list prints a config as git config --list --null does.
func list(config Config) string {
	var out strings.Builder
	for _, entry := range config {
		out.WriteString(entry.Name())
		if entry.HasValue {
			out.WriteString("\n" + entry.Value)
		}
		out.WriteByte(0)
	}
	return out.String()
}

func FuzzParseConfig(f *testing.F) {
	f.Add("[core]\nworktree = \"a\\\n#\" ;", "a \"b\" #\\")
	f.Fuzz(func(t *testing.T, text, value string) {
		_, _ = ParseConfig(text)
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value)
		config, err := ParseConfig("[core]\nworktree = \"" + quoted + "\" # comment\n")
		if got := config.Get("core.worktree"); got != untilNUL(value) || err != nil {
			t.Errorf("got %q, %v, want %q", got, err, value)
		}
	})
}
