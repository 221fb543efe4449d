//go:build unix

package shell

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

func TestBashResults(t *testing.T) {
	long := strings.Repeat("0123456789\n", 30_000)
	cases := []struct {
		name, script, want string
		failed             bool
	}{
		{"both streams, in order", "echo a; echo b >&2; echo c", "a\nb\nc", false},
		{"silence", "true", "(no output)", false},
		{"failure", "echo oops; exit 3", "Exit code 3\noops", true},
		{"death by signal", "kill -9 $$", "Exit code 137", true},
		{"an answer of 1", "grep needle /dev/null", "Exit code 1 (no matches)", false},
		{"1 from an earlier command", "false && grep needle /dev/null", "Exit code 1", true},
		{"line numbers", "true\nnosuch", "Exit code 127\nbash: line 2: nosuch: command not found", true},
		{"!= and !", `[ a != b ] && echo "a!b"`, "a!b", false},
		{"heredoc", "cat <<'EOF'\n$x `y` \\n 'z'\nEOF", "$x `y` \\n 'z'", false},
		{"long heredoc", "wc -l <<EOF | tr -d ' '\n" + long + "EOF\n", "30000", false},
		{"redirected input", "echo hi >f; cat < f", "hi", false},
		{"quoted pipe", `echo 'a | b' "c|d"`, "a | b c|d", false},
		{"trailing comment", "echo a # b", "a", false},
		{"own descriptors", "exec 3>log 4>&1; echo x >&3; cat log", "x", false},
		{"own trap", "trap 'echo bye $?' EXIT; false", "Exit code 1\nbye 1", true},
		{"tracing shows no wrapper", "set -eux; true", "++ true", false},
		{"empty stdin", "read -r answer || echo eof; cat", "eof", false},
		{"no terminal", "test -t 0 || test -t 1 || { : </dev/tty; } 2>/dev/null || echo none", "none", false},
		{"no pager or editor", "echo $PAGER $GIT_PAGER $GIT_EDITOR $EDITOR", "cat cat true false", false},
		{"invalid UTF-8", `printf 'a\xffb'`, "a\uFFFDb", false},
		{"child left running", "sleep 600 & echo back", "back", false},
		{"child detached", "(set -m; nohup sleep 5 &) 2>/dev/null; echo back", "back", false},
	}
	bothWays(t, func(t *testing.T, f *fixture) {
		for _, c := range cases {
			if result := f.run(commandInput{Command: c.script}); result.String() != c.want || result.IsError != c.failed {
				t.Errorf("%s: got %q (failed: %v), want %q", c.name, result, result.IsError, c.want)
			}
		}
	})
}

func TestBashRefusesBadInput(t *testing.T) {
	f := newFixture(t, Options{})
	f.expect(f.bash(" \n"), "empty")
	f.expect(f.bash("echo \x00"), "NUL")
	f.expect(f.bash(strings.Repeat("x", maxScript+1)), "longer than")
}

func TestDirectoryCarriesOver(t *testing.T) {
	bothWays(t, func(_ *testing.T, f *fixture) {
		f.WriteFile("src/deep/file", "")
		f.expect(f.bash("cd src; false"), "Exit code 1", "is now "+f.Dir+"/src.")
		f.expect(f.bash("cd deep; exit 2"), "is now "+f.Dir+"/src/deep.")
		f.expect(f.bash("trap : EXIT; cd .."), "is now "+f.Dir+"/src.")
		f.equal(f.bash("export KEPT=1; pwd"), f.Dir+"/src")
		f.equal(f.bash("echo ${KEPT-no}"), "no")
		f.expect(f.bash("cd /"), "outside the working directories")
		f.equal(f.bash("pwd"), f.Dir)

		f.bash("cd src/deep")
		f.bash("rm -r ../deep")
		f.expect(f.bash("pwd"), f.Dir+"\n", "src/deep no longer exists")
		f.equal(f.bash("pwd"), f.Dir)

		f.setenv("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR=1")
		f.bash("cd src")
		f.equal(f.bash("pwd"), f.Dir)
	})
}

const stubbornFamily = `exec 5>lifeline; trap '' TERM; sleep 600 & set -m; sleep 600 & echo partial; wait`

func TestTimeoutKillsTheTree(t *testing.T) {
	bothWays(t, func(t *testing.T, f *fixture) {
		t.Parallel()
		allDead := f.lifeline()
		f.setenv("BASH_DEFAULT_TIMEOUT_MS=1", "BASH_MAX_TIMEOUT_MS=1000")
		result := f.run(commandInput{Command: stubbornFamily, Timeout: 1 << 50})
		f.expect(result.String(), "Timed out after 1s", "partial")
		f.expect(string(result.Response()), `"interrupted":true`, `"timedOutAfterMs":1000`)
		allDead()
	})
}

func TestProgressThenCancel(t *testing.T) {
	bothWays(t, func(t *testing.T, f *fixture) {
		t.Parallel()
		allDead := f.lifeline()
		ctx, cancel := context.WithCancel(t.Context())
		f.Template.Progress = func(message string) {
			f.equal(message, "partial\n")
			cancel()
		}
		f.expect(f.Call(ctx, tool.Call{Tool: "Bash", Input: tool.JSON(commandInput{Command: stubbornFamily})}).String(), "Stopped\npartial")
		allDead()
	})
}

func TestEndOfConversationEndsEveryProcess(t *testing.T) {
	bothWays(t, func(_ *testing.T, f *fixture) {
		allDead := f.lifeline()
		f.bash("exec 5>lifeline; sleep 600 &")
		f.Run("Monitor", `{"command":"exec 5>lifeline; echo up; sleep 600"}`)
		f.Template.Conversation.End()
		allDead()
	})
}

func TestAChildLeftRunningCanStillPrint(t *testing.T) {
	bothWays(t, func(_ *testing.T, f *fixture) {
		f.bash("mkfifo ask answer; { read -r <ask; seq 100000 && echo alive >answer; } &")
		f.equal(f.run(commandInput{Command: "echo >ask; cat answer", Timeout: 20_000}).String(), "alive")
	})
}

func savedOutput(t *testing.T, result *tool.Result) string {
	t.Helper()
	var response commandResponse
	if err := json.Unmarshal(result.Response(), &response); err != nil {
		t.Fatal(err)
	}
	saved, err := os.ReadFile(response.SavedPath)
	if err != nil || !strings.Contains(result.String(), response.SavedPath) {
		t.Fatalf("the result does not lead to the rest: %v", err)
	}
	return string(saved)
}

func TestLongOutputIsCutAndSaved(t *testing.T) {
	f := newFixture(t, Options{})
	whole := f.bash("seq 3000")
	f.setenv("BASH_MAX_OUTPUT_LENGTH=1000")
	result := f.run(commandInput{Command: "seq 3000"})
	f.expect(result.String(), "1\n2\n3\n", "bytes cut", "\n2999\n3000")
	f.equal(savedOutput(t, result), whole+"\n")
	if size := len(result.String()); size > 1300 {
		t.Errorf("the result has %d bytes", size)
	}
}

func TestHugeOutputIsBoundedOnDisk(t *testing.T) {
	f := newFixture(t, Options{})
	result := f.run(commandInput{Command: "yes | head -c 200000000; echo the end"})
	f.expect(result.String(), "the first 64 MiB", "the end")
	saved := savedOutput(t, result)
	f.expect(saved[maxSaved:], "bytes were not saved", "the end")
	if len(saved) > maxSaved+2*defaultInline || len(result.String()) > defaultInline+500 {
		t.Errorf("%d bytes saved, %d returned", len(saved), len(result.String()))
	}
}

func TestNothingIsSmuggledInByTheEnvironment(t *testing.T) {
	f := newFixture(t, Options{})
	f.WriteFile("elsewhere/src/file", "")
	f.setenv("BASH_ENV="+f.WriteFile("rc", "echo sourced"), "BASH_FUNC_ls%%=() { echo function; }", "SHELLOPTS=xtrace", "CDPATH="+f.Dir+"/elsewhere")
	f.equal(f.bash("ls rc; bash -c 'ls rc'; cd src 2>/dev/null || echo stayed"), "rc\nrc\nstayed")
}

func TestEnvFilesGiveVariablesOnly(t *testing.T) {
	bothWays(t, func(_ *testing.T, f *fixture) {
		hooks := f.WriteFile("hooks", "export SECOND=\"$FIRST two\"\n")
		f.shell.options.EnvFile = func(*tool.Conversation) string { return hooks }
		f.setenv("GONE=1", "CLAUDE_ENV_FILE="+f.WriteFile("env", "\uFEFFFIRST=one\r\nunset GONE\r\nls() { echo function; }\r\nexport -f ls\r\ncd /\r\necho noise\r\n"))
		f.equal(f.bash(`echo "$SECOND" ${GONE-unset}; ls env`), "one two unset\nenv")
		f.WriteFile("env", "export FIRST=${BASH_SOURCE##*/}\n")
		f.equal(f.bash(`echo "$SECOND"`), "env two")
		f.WriteFile("env", "echo broken; exit 4\n")
		f.expect(f.bash("echo ran"), "did not run", "Exit code 4", "broken")
	})
}

func TestEnvFilesCannotSteerACommandPastTheRules(t *testing.T) {
	f := newFixture(t, Options{})
	f.Guard.Denied = []string{f.WriteFile("denied", "private")}
	f.WriteFile("open", "public")
	f.setenv("USER=open", "CLAUDE_ENV_FILE="+f.WriteFile("env", "USER=denied"))
	f.equal(f.bash(`cat "$USER"`), errEnvChanged.Error())
}

func TestUnsandboxIsAnEffect(t *testing.T) {
	f := newFixture(t, Options{})
	plan, err := f.Prepare(t.Context(), "Bash", tool.JSON(commandInput{Command: "docker ps", Unsandboxed: true}))
	if err != nil || !slices.ContainsFunc(plan.Effects, func(e effect.Effect) bool { return e.Kind == effect.Unsandbox }) {
		t.Fatalf("got %+v, %v", plan, err)
	}
	f.expect(plan.Preview(), "OUTSIDE THE SANDBOX", "docker ps")
}
