package skill_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/builtin/skill"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
	"github.com/toolgate/toolgate/tool/tooltest"
)

type bench struct {
	*tooltest.Session
	t      *testing.T
	config *config.Config
	// allowed is what skills have in force.
	allowed []string
}

func newBench(t *testing.T) *bench {
	b := &bench{t: t, config: new(config.Config)}
	skills := skill.New(skill.Options{
		Config: func(*tool.Account) *config.Config { return b.config },
		Allow: func(_ *tool.Call, _ string, rules []string) func() {
			b.allowed = rules
			return func() { b.allowed = nil }
		},
		Denies: func(*tool.Account, string, effect.Effect) bool { return false },
	})
	b.Session = tooltest.New(t, skills.Tool(), tool.New(tool.Spec{Name: "Bash"}, b.bash))
	b.config.Places = config.Places{Workspace: b.Dir, ClaudeDir: filepath.Join(b.Dir, "home"), StateDir: t.TempDir()}
	return b
}

type command struct {
	Command string `json:"command"`
}

func (b *bench) bash(_ context.Context, _ *tool.Call, in command) (*tool.Plan, error) {
	testenv.Need(b.t, "bash")
	return &tool.Plan{Run: func(context.Context) (*tool.Result, error) {
		cmd := exec.Command("bash", "-c", in.Command)
		cmd.Dir = b.Dir
		output, err := cmd.Output()
		return tool.Text(strings.TrimSpace(string(output))), err
	}}, nil
}

func (b *bench) use(name, args string) string {
	return b.Run("Skill", `{"skill":"`+name+`","args":`+string(tool.JSON(args))+`}`).String()
}

func (b *bench) want(got string, wants ...string) {
	b.t.Helper()
	for _, want := range wants {
		if want, absent := strings.CutPrefix(want, "!"); strings.Contains(got, want) == absent {
			b.t.Errorf("%q (absent: %v) in:\n%s", want, absent, got)
		}
	}
}

func TestFillingIn(t *testing.T) {
	const awkward = `it's "$(echo ran)"; * \`
	for _, c := range []struct{ name, body, args, want string }{
		{"all", "Fix $ARGUMENTS.", "a b", "Fix a b."},
		{"by number", "$1, $ARGUMENTS[0], ${1}, $5", `"a b" c`, "c, a b, c, $5"},
		{"by name", "---\narguments: [who, what]\n---\n$who/$what/$whom", "me", "me//$whom"},
		{"unused", `Costs \$0 and \$HOME`, "x", "Costs $0 and \\$HOME\n\nARGUMENTS: x"},
		{"one pass", "$ARGUMENTS", "$0 !`echo ran`", "$0 !`echo ran`"},
		{"inline", "A: !`echo '$0'`, Sheet!`B2`\n```!\necho 1\necho 2\n```\nend", "", "A: $0, Sheet!`B2`\n1\n2\nend"},
		{"in quotes", "!`printf %s \"<$ARGUMENTS>\"`", awkward, "<" + awkward + ">"},
		{"as words", "!`printf '<%s>' $ARGUMENTS`", awkward, `<it's><$(echo ran)><;><*><\>`},
		{"indexed", "!`printf '<%s>' $ARGUMENTS[1] \"$0\" \"$7\"`", "a|b c;d", "<c;d><a|b><>"},
		{"assigned", "!`a=$ARGUMENTS; echo \"$(echo \"$a\")\"`", "x; y", "x; y"},
		{"after a variable", "!`a=1; echo $a$0`", "b", "1b"},
		{"default", "!`echo ${0:-no} ${1:-no}`", "a;", "a; no"},
		{"default for the first", "!`echo ${0:-no}`", "", "no"},
		{"arithmetic", "!`echo $(($0 + 1))`", "2", "3"},
		{"code in arithmetic", "!`echo $(($0 + 1))`", "a[1]", "can be passed"},
		{"code for a shell", "!`bash -c \"echo $0\"`", "a;b", "can be passed"},
		{"code in a here-document", "```!\ncat <<END\n$0\nEND\n```", "$(b)", "can be passed"},
		{"failure", "!`exit 3`", "", "exit status 3"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBench(t)
			b.WriteFile("home/skills/s/SKILL.md", c.body)
			if got := b.use("s", c.args); !strings.HasSuffix(got, "\n\n"+c.want) && (!strings.Contains(got, "not loaded") || !strings.HasSuffix(got, c.want)) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestFinding(t *testing.T) {
	b := newBench(t)
	b.want(b.use("", ""), "no skills")
	b.WriteFile("home/skills/a/SKILL.md", "the user's")
	b.WriteFile(".claude/skills/a/SKILL.md", "the project's")
	b.WriteFile(".agents/skills/b/SKILL.md", "---\ndescription: Does b\nwhen_to_use: at times\nargument-hint: [file]\n---\n")
	b.WriteFile(".claude/commands/b.md", "a command")
	b.WriteFile(".claude/commands/git/tidy.md", "# Tidy\nup\n\nlater")
	b.WriteFile(".claude/commands/deploy.md", "---\ndisable-model-invocation: true\n---\ngo")
	b.WriteFile(".claude/commands/broken.md", "---\nx")
	b.WriteFile(".claude/commands/huge.md", strings.Repeat("x", 300<<10))
	b.WriteFile(".claude/commands/hooked.md", "---\nhooks:\n  PreToolUse:\n    - command: ./check\n---\nx")
	b.WriteFile(".claude/commands/busy.md", strings.Repeat("!`true`\n", 101))
	b.Guard.Denied = []string{b.WriteFile("secret", "hush")}
	if err := os.Symlink("../../secret", filepath.Join(b.Dir, ".claude/commands/link.md")); err != nil {
		t.Skip(err)
	}
	b.want(b.use("", ""), "a: the user's\nb [file]: Does b at times\ngit:tidy: Tidy up\n", "broken.md: its header", "huge.md", "!deploy", "!hush")
	b.want(b.use("/git:tidy", ""), "later")
	b.want(b.use("hooked", ""), "one under PreToolUse has none")
	b.want(b.use("busy", ""), "more than 100 inline commands")
	b.want(b.use("deploy", ""), "only the user")
	b.want(b.use("link", ""), "rules do not let")
	b.want(b.use("../secret", ""), "no skill")
}

func TestTrustIsForEachEntry(t *testing.T) {
	b := newBench(t)
	load := func(trusted ...config.Entry) {
		err := config.UpdateTrust(b.config.Places, func(t *config.Trust) { t.Add(trusted...) })
		if err == nil {
			b.config, err = config.Load(b.config.Places, config.Flags{})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	b.WriteFile(".claude/commands/c.md", "---\nallowed-tools: Bash(make *)\n---\n!`echo one`")
	load()
	b.want(b.use("c", ""), "Not run until", "not applied until")
	if grants := b.allowed; grants != nil {
		t.Errorf("untrusted grants: %v", grants)
	}
	load(skill.Entries(b.config.Places)...)
	b.WriteFile(".claude/commands/c.md", "---\nallowed-tools: Bash(make *), Write\n---\n!`echo one` !`echo two`")
	b.want(b.use("c", ""), "one [Not run until the user runs `toolgate trust`: echo two]", "while you follow it: Bash(make *)]")
	if grants := b.allowed; !slices.Equal(grants, []string{"Bash(make *)"}) {
		t.Errorf("grants: %v", grants)
	}
	b.WriteFile("home/commands/fails.md", "---\nallowed-tools: Write\n---\n!`exit 1`")
	b.want(b.use("fails", ""), "not loaded")
	if b.allowed != nil {
		t.Errorf("a skill that was not loaded allows %v", b.allowed)
	}
	b.config.DisableSkillShellExecution = true
	b.want(b.use("c", ""), "disableSkillShellExecution is set: echo one")
}
