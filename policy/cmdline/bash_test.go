package cmdline_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

var (
	scripts = flag.Int("scripts", 120, "how many generated scripts to run in bash")
	seed    = flag.Uint64("seed", 1, "the seed for generated scripts")
)

// grammar generates scripts. Capitals in angle brackets expand, and the first few choices of each end the recursion.
var grammar = map[string][]string{
	"<S>": {
		"<P> <W>", "<P> <W> <W>", "x=<W>", "y=<W>", "cd sub", "cd ..", "false", ": > <F>", "<P> >> <F>",
		"<S>; <S>", "<S>\n<S>", "{ <S>; } && { <S>; }", "{ <S>; } || { <S>; }", "{ <S>; } | { <S>; }", "( <S> )", "! { <S>; }",
		"{ <S>; } & wait", "if <S>; then <S>; else <S>; fi", "if <S>; then <S>; fi", "for x in <W> <W>; do <S>; done",
		"for y in a b; do <S>; <J>; <S>; done", "n=0; while ((n++ < 2)); do <P> $x; x=<W>; done", "case <W> in a) <S>;; *) <S>;; esac",
		"f() { <P> $x; x=<W>; }; <S>; f", "g() { local x=<W>; <P> $x; }; g; <P> $x", "x=<W> <P> $x", "export y=<W>", "x+=<W>", "unset x", "read x <<< <W>",
		"<R> <P> <W>", "<R> <R> <P> <W>", "bash -c <Q>", "eval <Q>", "echo <Q> | bash", "<P> <<E\n$x $( <S> )\nE\n:", "<P> <<'E'\n$(one)\nE\n:",
		"echo <W> | xargs <P>", "echo a | xargs -I{} <P> {}b", "find . -name a.txt -exec <P> {} <W> \\;", "<P> <W> # ; two\n:", "[[ -n <W> ]]",
		"x=<W>; <S>; <P> $x \"$y\"", "x=<W>; <S>; : > <F>", "cd nowhere", "trap <Q> EXIT",
	},
	"<P>": {"one", "two", "'one'", `t\wo`, `o"n"e`, "$'\\x74wo'", "{one,a}"},
	"<W>": {
		"a", "b", "'a b'", `"c  d"`, `a\ b`, "''", "-f", "$x", `"$x"`, "${y}", "*.txt", `"*.txt"`, `\*`, "[ab].t?t", "s*/*", "{a,b}c", "{1..3}", "~", "~/a", `"~"`, "a=~/b",
		`$'a\tb\'%s'`, `"a\b\"\$"`, "a#b", "a\\\nb", "one", `{a,"b,c"}`, "{a}", `\{a,b}`, "$PWD", "[!a]*",
		"<W><W>", "$( <S> )", `"$(echo <W>)"`, "`one a`", "${x:-<W>}", "${y:=a}", "$((1+2))", "\"$(cat <<'E'\na $x\\\\b\nE\n)\"",
	},
	"<F>": {"out", "'o ut'", "sub/out", `"o$x"`, "../out"},
	"<J>": {"break", "continue", ":"},
	"<R>": {"env", "env A=1", "timeout 5", "nice -n 1", "command", "time"},
}

var (
	endings = map[string]int{"<S>": 9, "<W>": 32}
	symbol  = regexp.MustCompile(`<[A-Z]>`)
)

func generate(random *rand.Rand, template string, depth int) string {
	return symbol.ReplaceAllStringFunc(template, func(name string) string {
		if name == "<Q>" {
			return "'" + strings.ReplaceAll(generate(random, "<S>", depth-1), "'", `'\''`) + "'"
		}
		choices := grammar[name]
		if n := endings[name]; depth <= 0 && n > 0 {
			choices = choices[:n]
		}
		return generate(random, choices[random.IntN(len(choices))], depth-1)
	})
}

// Whatever bash runs or writes, the analysis has either seen or marked unknown.
func TestAgainstBash(t *testing.T) {
	againstBash(t, func(random *rand.Rand) string { return generate(random, "<S>; <S>; <S>", 3) })
}

// The same holds for jumbles of punctuation, on which a parser is most likely to differ from bash.
func TestJumblesAgainstBash(t *testing.T) {
	pieces := []string{
		"one ", " two ", " two", "a", " ", "\n", "\n", ";", "\\", "\\", "\\\n", "'", `"`, "`", "#", " #", "$", "$(", ")", "(", "${x:-", "${x#", "}", "{", ",",
		"$'", "<<E\n", "<<'E'\n", "<<-E\n", "\nE\n", "E", "\t", "|", "&&", "$((", "))", "x=", "$x", "!", "[", "]", "<(",
	}
	againstBash(t, func(random *rand.Rand) string {
		for {
			script := "one "
			for range 3 + random.IntN(10) {
				script += pieces[random.IntN(len(pieces))]
			}
			if strings.Contains(script, "two") && !slices.ContainsFunc(cmdline.Analyze(script, "/nowhere", nil, nil), isUnknown) {
				return script
			}
		}
	})
}

func againstBash(t *testing.T, next func(*rand.Rand) string) {
	if runtime.GOOS != "linux" {
		t.Skip("the scripts use the GNU tools")
	}
	bash := testenv.Need(t, "bash")
	bin := t.TempDir()
	for _, name := range []string{"one", "two"} {
		write(t, filepath.Join(bin, name), "#!/bin/sh\nline="+name+"\nfor a; do line=\"$line\x1f$a\"; done\nprintf '%s\x1e' \"$line\" >> \"$LOG\"\n")
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	var checked, runs int
	for range *scripts {
		script := next(random)
		// Deep enough that no chain of "cd .." leaves the test's own folder.
		top := t.TempDir()
		dir := top + strings.Repeat("/d", 24)
		for _, name := range []string{"a.txt", "b.txt", "sub/c.txt"} {
			write(t, filepath.Join(dir, name), "")
		}
		env := tool.Env{"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + dir, "LOG=" + top + "/log", "LC_ALL=C"}
		effects := cmdline.Analyze(script, dir, env, nil)
		// A pattern is expanded against the files that are there before the script runs.
		if slices.ContainsFunc(effects, isUnknown) || strings.ContainsAny(script, "*?") && strings.Contains(script, "out") || strings.Contains(script, "*") && strings.Contains(script, "> ") {
			continue
		}
		checked++
		cmd := exec.CommandContext(t.Context(), bash, "-c", script)
		cmd.Dir, cmd.Env = dir, env
		_, _ = cmd.CombinedOutput() // a generated script may well fail
		log, _ := os.ReadFile(top + "/log")
		for ran := range strings.FieldsFuncSeq(string(log), func(c rune) bool { return c == '\x1e' }) {
			runs++
			if !slices.ContainsFunc(effects, func(e effect.Effect) bool { return e.Kind == effect.Run && foresees(e.Command.Argv, ran) }) {
				t.Errorf("bash ran %q, which was not seen in %q", strings.Split(ran, "\x1f"), script)
			}
		}
		err := filepath.WalkDir(top, func(name string, entry os.DirEntry, err error) error {
			if err == nil && entry.Name()[0] == 'o' && !slices.ContainsFunc(effects, func(e effect.Effect) bool {
				return e.Kind == effect.Write && (e.Path.Real == "" || e.Path.Given == name)
			}) {
				t.Errorf("bash wrote %s, which was not seen in:\n%s", name, script)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Logf("%d of %d scripts were fully analysed, and ran %d programs", checked, *scripts, runs)
	if checked < *scripts/2 || runs < checked/2 {
		t.Error("too few for the test to mean much")
	}
}

func isUnknown(e effect.Effect) bool { return e.Kind == effect.Unknown }

// foresees reports whether argv, gaps and all, stands for the logged words.
func foresees(argv []string, ran string) bool {
	var source strings.Builder
	for _, word := range argv {
		pattern := strings.NewReplacer(effect.Gaps, ".*", effect.Gap, "[^\x1f]*", "\x01", "", "\x02", "").Replace(regexp.QuoteMeta(word))
		if strings.Contains(word, effect.Gaps) {
			fmt.Fprintf(&source, "(\x1f%s)*", pattern)
		} else {
			source.WriteString("\x1f" + pattern)
		}
	}
	return regexp.MustCompile("(?s)^" + source.String() + "$").MatchString("\x1f" + ran)
}

func write(t *testing.T, name, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
}

func TestLimits(t *testing.T) {
	for name, script := range map[string]string{
		"long":           "echo " + strings.Repeat("a", 10_001),
		"deep":           strings.Repeat("( ", 1000) + "ls" + strings.Repeat(" )", 1000),
		"deepest":        strings.Repeat("$(", 100_000),
		"nested loops":   strings.Repeat("for a in {1..99}; do ", 9) + "ls" + strings.Repeat("; done", 9),
		"wrappers":       strings.Repeat("env ", 2000) + "ls",
		"recursion":      "f() { f; f; }; f",
		"recursive eval": `x='eval "$x"; eval "$x"'; eval "$x"`,
		"doubling":       "x=a; for i in {1..99}; do x=$x$x; done; $x",
		"braces":         strings.Repeat("{a,b}", 100),
		"redirects":      strings.Repeat("for a in {1..20}; do ", 2) + "{ " + strings.Repeat("ls;", 20) + "} " + strings.Repeat("<<<a ", 1000) + strings.Repeat("; done", 2),
		"wide braces":    "echo {1..4000}" + strings.Repeat("a", 5000),
		"wide variables": "x=aaaaaaaa;" + strings.Repeat("x=$x$x;", 14) + "echo " + strings.Repeat("$x ", 1000),
		"many variables": "read v{1..600}",
		"control":        "ls\x00",
	} {
		t.Run(name, func(t *testing.T) {
			if !slices.ContainsFunc(cmdline.Analyze(script, t.TempDir(), nil, nil), isUnknown) {
				t.Error("not marked unknown")
			}
		})
	}
}

func FuzzAnalyze(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 20 {
		f.Add(generate(random, "<S>", 2))
	}
	for _, script := range []string{"sed -e 's/[a]/b/;1a\\' x", "tar cf a -C b c", "find . -name a -exec b {} +", "git -C a log -L1:b", "cp -t a b", `tmux new a \; send b Enter`, "ps -eo a", "parallel a ::: b", "rg -l a -g '!{a,b}' | while read f; do cat $f; done", `find \( -name a -o ! -name b \) | xargs cat`, "screen -S a b", "python3 -ca", "((a[1]++))", "declare -a a=(b)"} {
		f.Add(script)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, script string) {
		for _, e := range cmdline.Analyze(script, dir, nil, nil) {
			if e.Kind != effect.Run {
				continue
			}
			if len(e.Command.Argv) == 0 {
				t.Fatal("a command without words")
			}
			cmdline.Spell(e.Command.Argv)
		}
	})
}
