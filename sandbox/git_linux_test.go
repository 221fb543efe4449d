package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func gitWorld(t *testing.T) *world {
	w := newWorld(t, Namespaces)
	w.needs("git")
	w.write("main.go", "one\n")
	w.onHost("git init -q; git add -A; git commit -qm first")
	return w
}

func TestGitAmongUntrackedHiddenFiles(t *testing.T) {
	w := gitWorld(t)
	for _, name := range []string{".env", "sub/[odd] name.pem", "secrets/key"} {
		w.write(name, "SECRET")
	}
	w.write("~/.config/git/ignore", "*.swp")
	w.works("echo two >main.go; touch new a.swp; git stash -uq; git stash pop -q; git add -A; git commit -qm second; git clean -fdq; git gc -q")
	w.onHost(`test "$(git ls-files | xargs)" = "main.go new"; grep -q SECRET .env secrets/key`)
}

func TestACommittedFileIsLeftToTheRules(t *testing.T) {
	w := gitWorld(t)
	w.write(".env", "shared\n")
	w.onHost("git add -A; git commit -qm tracked")
	w.works("echo two >main.go; git stash -q; git stash pop -q; git reset -q --hard; git diff --exit-code")
}

func TestGitNeverRecordsAMask(t *testing.T) {
	w := gitWorld(t)
	w.write(".env", "shared\n")
	w.write("secrets/key", "SECRET\n")
	w.onHost("git add -A; git commit -qm tracked; git tag before")
	const unchanged = "git diff --exit-code before HEAD -- .env secrets; git diff --cached --exit-code before -- .env secrets; grep -q SECRET secrets/key"

	w.works("echo two >main.go; git diff; git commit -qam second; echo three >main.go; git add -A; git commit -qm third")
	w.fails("echo >.env")
	w.onHost(unchanged)
	if got, err := w.launcher.Committed(w.profile, w.env); err != nil || !slices.Equal(got, []string{w.dir + "/.env"}) {
		t.Errorf("got %v, %v", got, err)
	}

	w.write(".env", "SECRET now\n")
	w.fails("cat .env")
	w.fails("echo four >main.go; git commit -am fourth", "the sandbox hides")
	w.works("git add -A || :; git stash || :; git add main.go; git commit -qm fourth")
	w.onHost(unchanged + "; grep -q SECRET .env")
}

func TestTheAdviceOnAChangedHiddenFileWorks(t *testing.T) {
	w := gitWorld(t)
	names := []string{".env", "sub/it's [odd].pem", "secrets/key"}
	for _, name := range names {
		w.write(name, "shared\n")
	}
	w.onHost("git add -A; git commit -qm tracked; git tag before")
	for _, name := range names {
		w.write(name, "SECRET\n")
	}
	w.write("other/.env", "SECRET\n")
	w.works("echo two >main.go; touch new")
	var advice []string
	for _, script := range []string{"git add -A", "git stash", "git commit -am x", "git diff"} {
		advice = strings.Split(w.check(w.profile, script, false, []string{"it tracks"}), "`")
		if len(advice) != 5 {
			t.Fatalf("%s: got %q", script, advice)
		}
	}
	add, stash := advice[1], advice[3]
	w.works("cd sub; git diff"+strings.TrimPrefix(stash, "git stash push")+"; "+stash+"; grep one ../main.go; git stash pop; "+add+"; git commit -qm second", "+two")
	w.onHost(`test "$(git diff --name-only before HEAD | xargs)" = "main.go new"; test "$(cat .env sub/*.pem secrets/key | uniq -c | xargs)" = "3 SECRET"`)
}

func TestTheAdviceOnATrackedHiddenFolderWorks(t *testing.T) {
	w := gitWorld(t)
	w.write("secrets/key", "SECRET\n")
	w.onHost("git add -A; git commit -qm tracked; echo two >main.go")
	advice := strings.Split(w.check(w.profile, "git stash", false, []string{"it tracks"}), "`")
	w.works("git stash clear; echo two >main.go; " + advice[len(advice)-2] + "; grep one main.go; git stash pop; grep two main.go")
}

func TestVeryManyHiddenFiles(t *testing.T) {
	w := gitWorld(t)
	w.onHost(fmt.Sprintf("mkdir keys; cd keys; touch {1..%d}.pem; git add -A; git commit -qm keys; echo SECRET >new.pem", 2*maxPathspecs))
	w.works("echo two >main.go; git stash -uq; git stash pop -q; git add -A; git commit -qm second; ! cat keys/new.pem")
	w.onHost(fmt.Sprintf("cd keys; touch {1..%d}.pem", maxMasks))
	if _, err := w.launcher.Start(w.profile, Command{Argv: []string{"true"}, Env: w.env}); err == nil || !strings.Contains(err.Error(), "of them *.pem") {
		t.Errorf("got %v", err)
	}
	w.onHost("rm -r keys")
	w.works("true")
}

func TestAnOpeningInAHiddenFolderDeletesNothing(t *testing.T) {
	w := gitWorld(t)
	w.write("vault/inner/key", "SECRET\n")
	w.write("vault/public", "open\n")
	w.onHost("git add -A; git commit -qm vault")
	w.profile.Hidden, w.profile.Readable = []string{w.dir + "/vault"}, []string{w.dir + "/vault/public"}
	w.fails("cat vault/inner/key")
	w.works("cat vault/public; echo two >main.go; git add -A; git commit -qm second")
	w.onHost("git cat-file -e HEAD:vault/inner/key")
}

func TestGitConfigAndHooksAreGuarded(t *testing.T) {
	w := gitWorld(t)
	w.onHost("mkdir -p .githooks .git/hooks; git config core.hooksPath .githooks; git init -q nested")
	w.fails("git config core.fsmonitor x")
	for _, script := range []string{"echo >.git/hooks/pre-commit", "echo >.githooks/pre-commit", "mv .git other", "echo >>nested/.git/config"} {
		w.fails(script)
	}
	w.works("echo elsewhere >.git/commondir", "moved aside")
	w.works("git status; git branch config; git branch hooks; git worktree add -q tree config")
	w.works("git worktree remove tree")

	w.works("git init -q fresh", "New git repository: "+w.dir+"/fresh")
	w.works("git -C fresh config user.name Other; rm -rf fresh")
}

func TestCommitFromASubfolderOrWorktree(t *testing.T) {
	for name, dir := range map[string]string{"subfolder": "/sub", "worktree": "/tree"} {
		t.Run(name, func(t *testing.T) {
			w := gitWorld(t)
			w.onHost("mkdir sub; git worktree add -q tree")
			w.profile.Workdirs = []string{w.dir + dir}
			w.works("echo >new; git add new; git commit -qm second")
			w.fails("echo >../main.go")
			w.fails("echo >>../.git/config")
			w.fails("echo >../.git/worktrees/tree/commondir")
		})
	}
}

func TestAGitFileOpensNoOtherFolder(t *testing.T) {
	w := newWorld(t, Namespaces)
	w.needs("git")
	w.onHost(`git init -q "$OUT"; echo "gitdir: $OUT/.git" >.git`)
	w.fails(`echo >"$OUT/.git/new"`)
}
