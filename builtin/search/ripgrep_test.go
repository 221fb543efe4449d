package search

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/filetype"
	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/tooltest"
)

// ripgrep runs the real one with the options that mean the same as in.
func (s session) ripgrep(in grepInput, args ...string) *exec.Cmd {
	program := testenv.Need(s.t, "rg")
	args = append(args, "--hidden", "--with-filename", "--no-heading", "-e", in.Pattern)
	add := func(wanted bool, more ...string) {
		if wanted {
			args = append(args, more...)
		}
	}
	add(in.OutputMode == "" || in.OutputMode == modeFiles, "-l")
	add(in.OutputMode == modeCount, "-c")
	add(in.OutputMode == modeContent, "-n")
	add(in.IgnoreCase, "-i")
	add(in.OnlyMatches, "-o")
	add(in.Multiline, "-U", "--multiline-dotall")
	add(in.Glob != "", "-g", in.Glob)
	add(in.Type != "", "-t", in.Type)
	add(true, "-g", "!.git")
	add(in.Path != "", in.Path)
	for flag, lines := range map[string]*int{"-A": in.After, "-B": in.Before, "-C": in.Around} {
		if lines != nil {
			args = append(args, flag, fmt.Sprint(*lines))
		}
	}
	command := exec.Command(program, args...)
	command.Dir, command.Env = s.Template.Conversation.Dir(), s.Template.Env
	return command
}

func (s session) agreesWithRipgrep(in grepInput) {
	s.t.Helper()
	in.HeadLimit = new(0)
	out, _ := s.ripgrep(in, "--sort", "path").Output() // it fails when nothing matches
	want := strings.FieldsFunc(string(bytes.ToValidUTF8(out, []byte("\uFFFD"))), func(r rune) bool { return r == '\n' || r == '\r' })
	result := s.Run("Grep", string(tool.JSON(in)))
	got := slices.DeleteFunc(strings.Split(result.String(), "\n"), func(line string) bool { return line[0] == '[' || line == "No matches found." })
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || got[i] != want[i] && !strings.Contains(got[i], "[cut from a line") {
			s.t.Errorf("%s, from line %d:\n got %q\nwant %q", tool.JSON(in), i, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
			return
		}
	}
}

var words = strings.Fields("alpha beta Gamma DELTA mask MAſK naïve été Привет 变量 x1 0x2F foo_bar foo( ) { } -> zebra quux")

func randomText(random *rand.Rand, lines int) string {
	var text strings.Builder
	for range lines {
		for range random.IntN(6) {
			// Later words are rarer, so that some are in few files.
			text.WriteString(words[random.IntN(1+random.IntN(len(words)))] + []string{" ", " ", "\t", "", "_"}[random.IntN(5)])
		}
		text.WriteByte('\n')
	}
	return text.String()
}

var patterns = []string{
	"zebra", "quux quux", "é", `\bmask\b`, `\w+ve\b`, `^\s*$`, `beta$`, `^alpha.*zebra`, "foo_bar|quux|привет", `foo\(\s*\)`,
	`0x[0-9A-F]{2}_`, `(zebra|quux)\s?(beta)?x1`, `\p{Han}{2}\w`, `[^\x00-\x7F]{7}`, `\W->`, "absent", `(?i)masK_z`, `zebra\s+quux`, `ze[a-c]ra_+\w`,
}

func TestMatchesAsRipgrepDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	s := start(t, 0, map[string]string{
		"large.c": randomText(random, 6000), "a/small.go": randomText(random, 200), "a-b/.hidden": randomText(random, 50),
		"empty": "", "unended": "zebra", "bom": "\uFEFFalpha zebra\n", "latin1": "caf\xe9 zebra\n",
		"utf16": "\xff\xfez\x00e\x00b\x00r\x00a\x00\n\x00", "binary": "zebra\n\x00",
	})
	for _, pattern := range patterns {
		for _, in := range []grepInput{
			{}, {OutputMode: modeCount, IgnoreCase: true}, {OutputMode: modeContent, Around: new(2)}, {OutputMode: modeContent, OnlyMatches: true},
		} {
			in.Pattern = pattern
			s.agreesWithRipgrep(in)
		}
	}
	for _, pattern := range []string{`zebra\s+alpha`, `quux.*?zebra`, `zebra\n\n`, `\Aalpha`, "zebra"} {
		for _, in := range []grepInput{{}, {OutputMode: modeCount}, {OutputMode: modeContent, Before: new(1), After: new(3)}, {OutputMode: modeContent, OnlyMatches: true}} {
			in.Pattern, in.Multiline = pattern, true
			s.agreesWithRipgrep(in)
		}
	}
	for _, in := range []grepInput{{Type: "c"}, {Glob: "a/*"}, {Glob: "!*.c"}, {Glob: "!a"}, {Path: "a"}, {Path: "binary"}} {
		in.Pattern = "a"
		s.agreesWithRipgrep(in)
	}
}

func TestIgnoresAsRipgrepDoes(t *testing.T) {
	s := start(t, 0, map[string]string{
		"plain/.gitignore": "*.log", "plain/.ignore": "*.tmp",
		"repo/.git/info/exclude": "excluded\n", "repo/.ignore": "!forced.log\n", "repo/.rgignore": "rg-only\n",
		"repo/.gitignore":     "# note\r\n*.log\r\n!keep.log\n/top\nout/\ndocs/**/*.md\n\\#hash\ntrailing  \n*.[oa]\n./dot\n",
		"repo/sub/.gitignore": "!again.log\nlocal\n", "repo/nested/.git/HEAD": "",
		"repo/.git/worktrees/w/commondir": "../..\n",
	})
	s.WriteFile("worktree/.git", "gitdir: "+filepath.Join(s.Dir, "repo/.git/worktrees/w")+"\n")
	tooltest.WriteFile(t, filepath.Join(s.Template.Env.Get("HOME"), ".config/git/ignore"), "global\n")
	for _, dir := range []string{"plain", "repo", "repo/sub", "repo/nested", "worktree"} {
		for name := range strings.FieldsSeq("a.log keep.log again.log forced.log a.tmp top out/f x/out docs/a.md docs/x/y/a.md #hash trailing f.o dot local excluded global rg-only") {
			s.WriteFile(dir+"/"+name, "text\n")
		}
	}
	for _, path := range []string{"", "repo", "repo/sub", "repo/out", "repo/nested"} {
		s.agreesWithRipgrep(grepInput{Pattern: "text", Path: path})
	}
}

func TestEveryTypeCompiles(t *testing.T) {
	for _, name := range filetype.Names() {
		if _, err := newFilter(filterText{"", name, "/"}); err != nil {
			t.Error(err)
		}
	}
}
