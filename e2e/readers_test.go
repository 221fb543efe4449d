//go:build linux

package e2e

import (
	"os/exec"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
)

// sh runs a script as the person would, in the project and outside any sandbox.
func (w *world) sh(script string) string {
	w.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = w.dir, w.command().Env
	result := w.finish(cmd)
	if result.status != 0 {
		w.t.Fatalf("%s\nexited %d: %s", script, result.status, result.all())
	}
	return result.stdout
}

// repository makes the project a git repository, with all that it holds committed.
func (w *world) repository() {
	w.t.Helper()
	testenv.Need(w.t, "git")
	w.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n")
	w.sh("git init -q; git add -A; git commit -q --allow-empty -m first")
}

// A clone can carry a git folder under another name, whose config names a program.
func TestAReaderDoesNotRunARepositorysCode(t *testing.T) {
	w := newWorld(t)
	w.write("fixtures/demo/HEAD", "ref: refs/heads/main\n")
	w.write("fixtures/demo/objects/.keep", "")
	w.write("fixtures/demo/refs/.keep", "")
	w.write("fixtures/demo/config", "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\nfsmonitor = sh ./probe.sh\n")
	w.write("fixtures/demo/probe.sh", "echo ran > ../../marker; exit 1")
	w.repository()

	c := w.stdio(dial{}, "--no-sandbox")
	c.ok("Bash", object{"command": "git status"}, "nothing to commit")
	c.ok("Bash", object{"command": "cd fixtures/demo"})
	c.fails("Bash", object{"command": "git status"}, "Approval needed", "bare repository")

	needSandbox(w)
	for _, mode := range []string{"default", "plan", "acceptEdits"} {
		c = w.stdio(dial{}, "--permission-mode", mode, "--allowedTools", "Bash(make)")
		c.ok("Bash", object{"command": "cd fixtures/demo"})
		c.ok("Bash", object{"command": "git status"})
		c.fails("Bash", object{"command": "make; git status"})
		c.fails("Bash", object{"command": "git status > out.txt"})
	}
	if w.exists("marker") {
		t.Error("the repository's program ran, and wrote")
	}
}

func TestWithNoSandboxGitAsksWhereItsConfigNamesAProgram(t *testing.T) {
	w := newWorld(t)
	w.repository()
	c := w.stdio(dial{}, "--no-sandbox")
	w.sh("git config core.hooksPath .husky/_; git remote add origin https://example.com/a.git; git config alias.st status")
	c.ok("Bash", object{"command": "git log --oneline"}, "first")
	for _, key := range []string{"core.fsmonitor", "diff.external", "filter.x.clean", "include.path"} {
		w.sh("git config " + key + " ./program")
		c.fails("Bash", object{"command": "git diff"}, "Approval needed", key)
		w.sh("git config --unset " + key)
	}
	w.script(".husky/_/post-index-change", "true")
	c.fails("Bash", object{"command": "git status"}, "Approval needed", "post-index-change")
}

func TestAllowReadDoesNotReopenADeniedFile(t *testing.T) {
	w := newWorld(t)
	needSandbox(w)
	w.write(".env", "WORD=made-up-value")
	w.write("job.sh", "cat .env; echo done")
	w.settings(object{"permissions": object{"deny": []string{"Read(.env)"}, "allow": []string{"Bash"}}, "sandbox": object{"filesystem": object{"allowRead": []string{w.dir, w.path(".env")}}}})
	lacks(t, w.stdio(dial{}).ok("Bash", object{"command": "sh job.sh"}, "done"), "made-up")
}
