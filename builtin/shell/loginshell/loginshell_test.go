//go:build unix

package loginshell

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/tooltest"
)

func TestMain(m *testing.M) {
	proc.Main()
	os.Exit(m.Run())
}

func TestPathsMerge(t *testing.T) {
	for _, c := range []struct{ name, own, login, want string }{
		{"a desktop's launcher", "/usr/bin:/bin", "/nvm/22:/usr/bin:/bin:/late", "/nvm/22:/usr/bin:/bin:/late"},
		{"a terminal that has switched", "/venv:/nvm/20:/usr/bin", "/nvm/22:/usr/bin", "/venv:/nvm/20:/nvm/22:/usr/bin"},
		{"a relative folder", "/usr/bin", ".:bin:/usr/bin", "/usr/bin"},
		{"no PATH", "", "/a:/b", "/a:/b"},
	} {
		if got := mergePaths(c.own, c.login); got != c.want {
			t.Errorf("%s: got %s", c.name, got)
		}
	}
}

func TestEachShellGivesVariablesAndFunctions(t *testing.T) {
	const rc = `echo welcome; export PICKED='one
two'; sleep 600 &
helper() { export VERSION="$1"; }
pick() { helper "$1"; }
ls() { echo replaced; }
`
	for shell, file := range map[string]string{"bash": ".bashrc", "zsh": ".zshrc"} {
		t.Run(shell, func(t *testing.T) {
			home := tooltest.TempDir(t)
			tooltest.WriteFile(t, filepath.Join(home, file), rc)
			profile, err := new(Cache).Load(tool.Env{"HOME=" + home, "SHELL=" + testenv.Need(t, shell)}, "")
			if err != nil || profile.Variables.Get("PICKED") != "one\ntwo" {
				t.Fatalf("%v, %q", err, profile.Variables)
			}
			bash := exec.Command("bash", "-s")
			bash.Stdin = strings.NewReader(profile.Definitions() + `pick 20; echo "$VERSION $LINENO"; ls -d /`)
			if out, _ := bash.CombinedOutput(); string(out) != "20 1\n/\n" {
				t.Errorf("got %q", out)
			}
		})
	}
}

func TestTheShellRunsAgainOnlyWhenItMust(t *testing.T) {
	home := tooltest.TempDir(t)
	file := filepath.Join(home, "state", "login")
	runsAfterLoad := func() int {
		if _, err := (&Cache{File: file}).Load(tool.Env{"HOME=" + home}, testenv.Need(t, "bash")); err != nil {
			t.Fatal(err)
		}
		runs, _ := os.ReadFile(filepath.Join(home, "runs"))
		return len(runs)
	}
	tooltest.WriteFile(t, filepath.Join(home, ".profile"), ". ~/.bashrc")
	tooltest.WriteFile(t, filepath.Join(home, ".bashrc"), "echo >>runs")
	if first, second := runsAfterLoad(), runsAfterLoad(); first != 1 || second != 1 {
		t.Errorf("it ran %d and %d times", first, second)
	}
	tooltest.WriteFile(t, filepath.Join(home, ".bashrc"), "echo >>runs; export SERVICE_TOKEN=a-private-value")
	if first, second := runsAfterLoad(), runsAfterLoad(); first != 2 || second != 3 {
		t.Errorf("with a secret, it ran %d and %d times", first, second)
	}
	if stored, _ := os.ReadFile(file); strings.Contains(string(stored), "a-private-value") {
		t.Error("the secret was stored")
	}
}
