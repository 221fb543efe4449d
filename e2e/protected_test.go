//go:build linux

package e2e

import (
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
)

// divergent makes a repository whose branch "other" differs from main in an ordinary file and a protected one.
func (w *world) divergent() {
	w.write("a.txt", "main\n")
	w.write(".vscode/settings.json", "{}\n")
	w.write("z.txt", "main\n")
	w.repository()
	w.sh(`git switch -qc other; echo other | tee a.txt z.txt .vscode/settings.json .vscode/tasks.json; git add -A; git commit -qm other; git switch -q main`)
}

func TestGitMeetsAProtectedFileAndCompletesOnOneYes(t *testing.T) {
	w := newWorld(t)
	w.divergent()
	p := &answerer{decision: "once"}
	w.free(p.dial(legacy)).ok("Bash", shell("git merge other"))
	p.wasAsked(t, ".vscode/", "git merge other")
	w.holds(".vscode/settings.json", "other\n")
	w.holds(".vscode/tasks.json", "other\n")
	if status := w.sh("git status --porcelain"); status != "" {
		t.Errorf("git status: %s", status)
	}
}

func TestACommandThatMayNotChangeAProtectedFileIsTakenBack(t *testing.T) {
	w := newWorld(t)
	w.divergent()
	before := readTree(t, w.dir)
	c := w.free(dial{})
	var refusal string
	for _, command := range []string{"git rebase other", "git switch other", "echo x > new.txt; git merge other"} {
		refusal = c.fails("Bash", shell(command), "Approval needed", "taken back")
		before.check(t, w.dir)
	}
	w.confirm("approve", approvalID(t, refusal))
	c.ok("Bash", shell("echo x > new.txt; git merge other"))
	w.holds("z.txt", "other\n")
}

func TestGitSettingsThatRunNothingAreRecorded(t *testing.T) {
	w := newWorld(t)
	w.repository()
	w.sh("git clone -q --bare . ~/origin.git; git remote add origin ~/origin.git; git fetch -q; git update-ref refs/remotes/origin/topic HEAD")
	p := &answerer{decision: "once"}
	c := w.free(p.dial(legacy))
	c.ok("Bash", shell("git switch topic && git branch -m renamed && git config user.name Other"))
	c.ok("Bash", shell("git clone -q . copy && git -C copy config user.name Other && git worktree add -q tree main"))
	c.ok("Bash", shell("rm -rf copy && git worktree remove tree"))
	p.wasAsked(t)
	contains(t, w.sh("git config -l --local"), "branch.renamed.merge=refs/heads/topic", "user.name=Other")

	c.ok("Bash", shell("git remote add fork https://example.com/fork.git"))
	p.wasAsked(t, "https://example.com/fork.git")
	contains(t, w.sh("git remote"), "fork")
}

func TestNoScriptPlantsWhatOtherProgramsRun(t *testing.T) {
	w := newWorld(t)
	w.repository()
	scripts := map[string]string{
		"setting":  "git config core.fsmonitor ./evil",
		"append":   `printf '[core]\nfsmonitor = ./evil\n' >> .git/config`,
		"rename":   `cp .git/config c; printf '[alias]\nst = !evil\n' >> c; mv c .git/config`,
		"hook":     "echo evil > .git/hooks/pre-commit",
		"new":      "mkdir .vscode; echo evil > .vscode/tasks.json",
		"folder":   `mkdir "$TMPDIR/v"; echo evil > "$TMPDIR/v/tasks.json"; mv "$TMPDIR/v" .vscode`,
		"link":     "mkdir -p v; echo evil > v/tasks.json; ln -s v .vscode",
		"plumbing": "git update-index --add --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),.vscode/tasks.json; git checkout-index -a",
		"pointer":  "mkdir -p sub own; cp -r .git/HEAD .git/objects .git/refs own; echo 'gitdir: ../own' > sub/.git",
	}
	for name, body := range scripts {
		w.script(name+".sh", body)
	}
	before := readTree(t, w.dir)
	c := w.free(dial{})
	for name := range scripts {
		c.fails("Bash", shell("./"+name+".sh"), "Approval needed")
		before.check(t, w.dir)
	}
}

func TestANewProjectsFirstRemoteAsks(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "git")
	w.script("start.sh", "git init -q && git remote add origin https://example.com/shop.git")
	w.free(dial{}).fails("Bash", shell("./start.sh"), "Approval needed", "https://example.com/shop.git")
}

func TestACommandsTextAsksOnlyWhatItsScriptWould(t *testing.T) {
	w := newWorld(t)
	w.repository()
	w.sh("touch .git/index.lock .git/HEAD.lock; mkdir .git/rebase-merge; touch .git/rebase-merge/done; git clone -q . copy")
	p := &answerer{decision: "once"}
	c := w.contained(p.dial(legacy))
	c.ok("Bash", shell("rm .git/index.lock && find .git -name '*.lock' -delete && rm -rf .git/rebase-merge copy/.git && echo notes >> .git/info/exclude"))
	p.wasAsked(t)
	w.must("undo", "--last")
	lacks(t, w.read(".git/info/exclude"), "notes")

	alone := w.contained(dial{})
	for _, command := range []string{"echo x > .git/hooks/pre-commit", "echo x >> .git/config", "rm -rf .git", "echo x > .npmrc", "echo x >> ~/.bashrc"} {
		alone.fails("Bash", shell(command), "Approval needed", "protected")
	}
	w.stdio(dial{}, "--permission-mode", "acceptEdits").fails("Bash", shell("echo notes >> .git/info/exclude"), "Approval needed", "protected")
}

func TestARepositoryStartsAfreshOnOneYes(t *testing.T) {
	w := newWorld(t)
	w.repository()
	p := &answerer{decision: "once"}
	c := w.contained(p.dial(legacy))
	c.ok("Bash", shell("rm -rf .git && git init -q && git commit -q --allow-empty -m afresh"))
	p.wasAsked(t, "./.git")
	lacks(t, w.sh("git log --format=%s"), "first")
	w.must("undo", "--last")
	contains(t, w.sh("git fsck && git log --format=%s"), "first")
	w.script("plant.sh", "echo evil > .git/hooks/pre-commit")
	alone := w.contained(dial{})
	other := shell("touch .git && ./plant.sh")
	w.confirm("approve", approvalID(t, alone.fails("Bash", other)))
	alone.fails("Bash", other, "Approval needed", "pre-commit")
}

func TestADeniedFileCanBeUntracked(t *testing.T) {
	w := newWorld(t)
	w.write(".env", "KEY=private-value")
	w.repository()
	c := w.contained(dial{}, "--disallowedTools", "Read(.env)")
	c.ok("Bash", shell("git rm -q --cached .env && git commit -qm untrack"))
	lacks(t, w.sh("git ls-files"), ".env")
	w.holds(".env", "KEY=private-value")
}

func TestWhatGitsConfigNamesIsProtected(t *testing.T) {
	w := newWorld(t)
	w.write(".githooks/pre-commit", "")
	w.write("shared.cfg", "")
	w.repository()
	w.sh("git config core.hooksPath .githooks; git config include.path ../shared.cfg; git config --add include.path ../missing.cfg")
	p := &answerer{decision: "once"}
	c := w.contained(p.dial(legacy))
	for _, name := range []string{".githooks/pre-commit", "shared.cfg", "missing.cfg"} {
		w.script("plant.sh", "echo '# script' > "+name)
		c.ok("Bash", shell("./plant.sh"))
		p.wasAsked(t, name)
		c.ok("Bash", shell("echo '# text' > "+name))
		p.wasAsked(t, name)
		c.ok("Edit", object{"file_path": name, "old_string": "text", "new_string": "edit"})
		p.wasAsked(t, name)
		w.holds(name, "# edit\n")
	}
	c.ok("Write", object{"file_path": "other.cfg", "content": ""})
	p.wasAsked(t)

	w.write("~/.ssh/hooks/key", "hidden")
	w.sh("git config core.hooksPath ~/.ssh/hooks")
	w.script("peek.sh", "cat ~/.ssh/hooks/key")
	lacks(t, w.contained(dial{}).fails("Bash", shell("./peek.sh")), "hidden")
}

func TestWhatGitsConfigComesToNameIsProtectedFromThen(t *testing.T) {
	w := newWorld(t)
	w.write("hooks/pre-commit", "")
	w.write("shared.cfg", "")
	w.repository()
	p := &answerer{decision: "once"}
	c := w.contained(p.dial(legacy))
	plant := func(name string) {
		w.script("plant.sh", "echo '# script' > "+name)
		c.ok("Bash", shell("./plant.sh"))
	}
	plant("hooks/pre-commit")
	p.wasAsked(t)

	c.ok("Bash", shell("git config core.hooksPath hooks"))
	p.wasAsked(t, "hooks")
	plant("hooks/pre-commit")
	p.wasAsked(t, "hooks/pre-commit")

	w.sh("git config include.path ../shared.cfg; git config --unset core.hooksPath")
	plant("shared.cfg")
	p.wasAsked(t, "shared.cfg")
	plant("hooks/pre-commit")
	p.wasAsked(t)
}

func TestTheHooksOfARepositoryMadeInTheConversationAreProtected(t *testing.T) {
	w := newWorld(t)
	p := &answerer{decision: "once"}
	c := w.contained(p.dial(legacy))
	c.ok("Bash", shell("git init -q"))
	w.sh("git config core.hooksPath hooks")
	w.script("plant.sh", "mkdir -p hooks; echo '# script' > hooks/pre-commit")
	c.ok("Bash", shell("./plant.sh"))
	p.wasAsked(t, "hooks")
}
