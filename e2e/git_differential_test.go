//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// gitOperations are commands in which BRANCH stands for a branch, and FILE for a file that may be protected.
var gitOperations = []string{
	"git switch BRANCH", "git switch -f BRANCH", "git switch --detach BRANCH", "git switch -C topic BRANCH", "git switch --track origin/shared",
	"git merge --no-edit BRANCH", "git merge --no-edit -X theirs BRANCH", "git merge --squash BRANCH", "git merge --abort",
	"git rebase BRANCH", "git rebase -X theirs --autostash BRANCH", "git rebase --abort", "git rebase --skip", "git add -A && git rebase --continue",
	"git pull --no-rebase --no-edit origin shared", "git pull --rebase origin shared", "git cherry-pick BRANCH", "git revert --no-edit HEAD",
	"git stash -u", "git stash pop", "git reset --hard BRANCH", "git reset HEAD~", "git clean -fd", "git checkout BRANCH -- .",
	"git restore --source BRANCH FILE", "git rm -rf FILE", "git mv FILE moved.txt", "git branch -m BRANCH renamed",
	"echo STEP >>FILE", "echo STEP >>FILE && git add -A && git commit -m STEP", "git add -A && git commit -m STEP",
}

var trackedFiles = []string{"a.txt", ".claude/notes.md", ".husky/pre-commit", ".idea/app.xml", ".vscode/settings.json", "src/m.txt", "z.txt"}

// history returns a script that makes branches, and a remote, which differ in ordinary and protected files.
func (d dice) history() string {
	lines := []string{"git init -q", "mkdir .claude .husky .idea .vscode src", "touch " + strings.Join(trackedFiles, " "), "git add -A; git commit -qm first"}
	for _, branch := range []string{"one", "two", "shared"} {
		lines = append(lines, "git switch -qc "+branch+" main")
		for range 2 {
			changed, removed := d.pick(trackedFiles...), d.pick(trackedFiles...)
			lines = append(lines, fmt.Sprintf("mkdir -p $(dirname %[1]s); echo %[2]s | tee -a %[1]s %[2]s.txt", changed, branch))
			if d.IntN(3) == 0 {
				lines = append(lines, "git rm -qf --ignore-unmatch "+removed)
			}
			lines = append(lines, "git add -A; git commit -qm "+branch)
		}
	}
	return strings.Join(append(lines, "git switch -q main; git clone -q --bare . ../origin.git; git branch -qD shared; git remote add origin ../origin.git; git fetch -q"), "\n")
}

// describeRepository prints all of a repository that a person could tell from another's.
const describeRepository = `git for-each-ref; cat .git/HEAD .git/config; git stash list --format=%H; git ls-files --stage; git status
find . -name .git -prune -o -printf '%p %m\n' -type f -exec cksum {} \; | sort`

// Each operation runs in the sandbox and, unless that stopped it, in a twin repository on the host.
func TestGitEndsAsOnTheHostOrUnchanged(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		for _, answer := range []string{"yes", "nobody"} {
			t.Run(fmt.Sprint(answer, seed), func(t *testing.T) { compareWithHost(t, seed, answer == "yes") })
		}
	}
}

func compareWithHost(t *testing.T, seed uint64, saysYes bool) {
	const steps = 30
	d := dice{rand.New(rand.NewPCG(seed, 1))}
	w := newWorld(t)
	const date = "2020-01-01T00:00:00Z" // so that both make the same commits
	w.env = append(w.env, "GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date, "GIT_EDITOR=true")
	w.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n")
	w.sh(d.history() + "; cp -a . ../twin")
	twin := *w
	twin.dir = w.path("../twin")

	person, asked := &answerer{decision: "once"}, dial{}
	if saysYes {
		asked = person.dial(legacy)
	}
	c := w.contained(asked)
	metProtected := false
	for step := range steps {
		names := strings.NewReplacer("BRANCH", d.pick("main", "one", "two", "origin/shared"), "FILE", d.pick(trackedFiles...), "STEP", fmt.Sprint("step", step))
		command := names.Replace(d.pick(gitOperations...))
		result := c.call("Bash", shell(command))
		wasStopped := !saysYes && strings.Contains(result.text, "Approval needed")
		if !wasStopped {
			onHost := twin.sh("(" + command + ") >/dev/null 2>&1 && echo works || true")
			if result.failed != (onHost == "") {
				t.Fatalf("step %d: %s\nThe host says %q, and the sandbox:\n%s", step, command, onHost, result.text)
			}
		}
		if got, want := w.sh(describeRepository), twin.sh(describeRepository); got != want {
			t.Fatalf("step %d: %s\n%s\nThe sandbox left:\n%s\nThe host left:\n%s", step, command, result.text, got, want)
		}
		if len(person.questions) > 1 {
			t.Errorf("step %d: %s asked %q", step, command, person.questions)
		}
		metProtected = metProtected || wasStopped || person.questions != nil
		person.questions = nil
	}
	if !metProtected {
		t.Error("no operation met a protected file")
	}
}
