//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/undo"
)

// shell is the input of a Bash call.
func shell(command string) object { return object{"command": command} }

// free connects a client whose edits and commands all run unasked, in the sandbox and under the supervisor.
func (w *world) free(d dial, args ...string) *client {
	w.t.Helper()
	needSandbox(w)
	return w.stdio(d, append([]string{"--permission-mode", "acceptEdits", "--allowedTools", "Bash(*)"}, args...)...)
}

// changes lists the project's changes, newest first.
func (w *world) changes() (changes []undo.Change) {
	w.t.Helper()
	if err := json.Unmarshal([]byte(w.must("undo", "--json")), &changes); err != nil {
		w.t.Fatal(err)
	}
	return changes
}

func (w *world) holds(name, want string) {
	w.t.Helper()
	if got := w.read(name); got != want {
		w.t.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

func TestARemovalIsNewsAndCanBeUndone(t *testing.T) {
	w := newWorld(t)
	w.write(".gitignore", "build/\n")
	w.repository()
	w.write("photos/a.jpg", "a")
	w.write("photos/b.jpg", "b")
	w.write("build/out.o", "o")
	w.write("notes.txt", "mine\n")
	before := readTree(t, w.dir)

	needSandbox(w)
	c := w.stdio(dial{}, "--permission-mode", "acceptEdits")
	c.ok("Bash", shell("rm -rf photos"), "photos/a.jpg", "photos/b.jpg")
	lacks(t, c.ok("Bash", shell("rm -rf build")), "out.o")
	lacks(t, c.ok("Bash", shell("echo more >> notes.txt; echo new > new.txt")), "notes.txt", "new.txt")
	c.ok("Bash", shell("echo other > notes.txt"), "verwrote notes.txt")

	contains(t, w.must("undo"), "rm -rf photos", "removed 2")
	contains(t, w.must("undo", "--diff"), "-mine", "+other")
	changes := w.changes()
	w.must("undo", "--to", changes[len(changes)-1].ID)
	before.check(t, w.dir)
}

func TestARestoreStopsAtAFileThatChangedSince(t *testing.T) {
	w := newWorld(t)
	w.write("a", "a0")
	w.write("b", "b0")
	w.free(dial{}).ok("Bash", shell("printf a1 > a; printf b1 > b"))
	w.write("a", "by hand")

	contains(t, w.run("undo", "--last").all(), "--force", "--path")
	w.holds("b", "b1")
	w.must("undo", "--last", "--path", "b")
	w.holds("b", "b0")
	forced := w.must("undo", "--last", "--force")
	w.holds("a", "a0")
	w.must("undo", forced[strings.LastIndexByte(forced, ' ')+1:len(forced)-1])
	w.holds("a", "by hand")
}

func TestTheModelUndoesOnlyItsOwnChanges(t *testing.T) {
	w := newWorld(t)
	w.write("mine", "0")
	w.write("theirs", "0")
	c, other := w.free(dial{}), w.free(dial{})
	c.ok("Bash", shell("rm mine"))
	other.ok("Bash", shell("rm theirs"))

	lacks(t, c.ok("Undo", object{"list": true}, "rm mine"), "theirs")
	c.fails("Undo", object{"ids": []string{w.changes()[0].ID}}, "no change has the id")
	c.ok("Undo", object{}, "rm mine")
	w.holds("mine", "0")
	if w.exists("theirs") {
		t.Error("another conversation's change was taken back")
	}
}

func TestUndoIsJudgedAsItsWrites(t *testing.T) {
	w := newWorld(t)
	w.write("a", "0")
	needSandbox(w)
	c := w.stdio(dial{}, "--allowedTools", "Bash(rm *)")
	c.ok("Bash", shell("rm a"))
	w.confirm("approve", approvalID(t, c.fails("Undo", object{}, "Approval needed")))
	c.ok("Undo", object{})
	w.holds("a", "0")
}

func TestWhatABackgroundJobChangesCanBeUndone(t *testing.T) {
	w := newWorld(t)
	w.write("a", "0")
	c := w.free(dial{})
	c.ok("Bash", shell("(until [ -e go ]; do sleep 0.02; done; rm a) >/dev/null 2>&1 &"))
	w.write("go", "")
	eventually(t, "the job's change is sealed", func() bool {
		changes := w.changes()
		return len(changes) == 1 && !changes[0].Running
	})
	w.must("undo", "--last")
	w.holds("a", "0")
	if !w.exists("go") {
		t.Error("the person's own file was taken back")
	}
}

func TestAChangeTooLargeToKeepAsksFirst(t *testing.T) {
	w := newWorld(t)
	w.settings(object{"undo": object{"maxProjectMB": 1}})
	w.write("data/a", "small")
	w.write("data/b", strings.Repeat("x", 3<<20))
	before := readTree(t, w.dir)
	needSandbox(w)

	c := w.stdio(dial{}, "--permission-mode", "acceptEdits")
	refusal := c.fails("Bash", shell("rm data/a data/b"), "cannot be kept", "taken back")
	before.check(t, w.dir)
	w.confirm("approve", approvalID(t, refusal))
	c.ok("Bash", shell("rm data/a data/b"), "data/b")
	contains(t, w.run("undo", "--last").all(), "data/b")
	if w.exists("data/a") {
		t.Error("a part was restored as if it were the whole")
	}

	w.write("data/b", strings.Repeat("x", 3<<20))
	w.stdio(dial{}, "--allowedTools", "Bash").ok("Bash", shell("rm data/b"), "ot kept", "data/b")
}

func TestKeptCopiesAreHiddenFromTools(t *testing.T) {
	w := newWorld(t)
	w.write("a", "the old words")
	c := w.free(dial{})
	c.ok("Bash", shell("rm a"))
	store := w.path("~/.local/state/toolgate/undo")
	w.sh("grep -rq 'the old words' " + quote(store))
	w.script("look.sh", "grep -r 'old words' "+quote(store))
	lacks(t, c.call("Bash", shell("./look.sh")).text, "the old words")
	c.fails("Grep", object{"pattern": "old", "path": store}, "Refused")
}

// A process can have only one supervisor, so the inner toolgate has none.
func TestWithNoSupervisorTheFilesThatACommandNamesAreKept(t *testing.T) {
	w := newWorld(t)
	w.write("photos/2026/a.jpg", "a")
	w.write("docs/b.md", "b")
	w.write("notes.txt", "mine\n")
	w.sh("ln -s notes.txt link")
	before := readTree(t, w.dir)
	outer := w.stdio(dial{}, "--no-sandbox", "--allowedTools", "Bash", "-C", w.write("~/outer/x", "")+"/..", "--state-dir", w.path("~/outer-state"))
	inner := func(args string) string {
		w.script("~/outer/inner.sh", quote(w.program)+" -C "+quote(w.dir)+" "+args)
		return outer.call("Bash", shell("./inner.sh")).text
	}

	const script = "rm -rf photos link; mv docs manual; sed -i s/mine/theirs/ notes.txt; mkdir -p new/deep; echo x > new/deep/x"
	contains(t, inner("call --allowedTools Bash Bash "+quote(encode(shell(script)))), "No supervisor", "photos/2026/a.jpg")
	contains(t, inner("doctor"), "No supervisor")
	w.holds("manual/b.md", "b")
	w.must("undo", "--last")
	before.check(t, w.dir)

	w.write("large", strings.Repeat("x", 3<<20))
	w.settings(object{"undo": object{"maxProjectMB": 1}})
	lacks(t, inner("call --dangerously-skip-permissions Bash "+quote(encode(shell("find . -name '*.jpg' -delete")))), "Approval needed", "large")
	w.must("undo", "--last")
	w.holds("photos/2026/a.jpg", "a")
}

func TestChangesUnderAFolderThatTheCommandClosedAreUndone(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"src/a", "src/b", "src/deep/c", "src/deep/d"} {
		w.write(name, "0")
	}
	w.sh("mkfifo pipe")
	if os.Geteuid() == 0 {
		w.asOrdinaryUser()
	}
	before := readTree(t, w.dir)
	w.free(dial{}).ok("Bash", shell("rm pipe src/a; echo 1 > src/b; mv src/deep/c src/c; mkdir src/new; touch src/new/e; chmod 600 src/deep/d src/deep src"))
	w.must("undo", "--last")
	before.check(t, w.dir)
}

func TestATeammateUndoesTheirOwnCommand(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	e := w.listen("--team", "--permission-mode", "bypassPermissions")
	ana, bob := e.join(dial{}, "ana"), e.join(dial{}, "bob")
	ana.sh("mkdir photos; echo hers > photos/a.jpg")
	ana.sh("rm -r photos", "photos/a.jpg")
	bob.fails("Undo", object{}, "no change")
	ana.ok("Undo", object{}, "rm -r photos")
	ana.sh("cat photos/a.jpg", "hers")
}

func TestAFullDiskLosesNothing(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	needSandbox(w)
	toolgate := quote(w.program) + " --state-dir ../state "
	run := func(command string) string {
		return toolgate + "call --permission-mode acceptEdits Bash " + quote(encode(shell(command)))
	}
	w.script("steps.sh", strings.Join([]string{
		"mkdir disk; mount -t tmpfs -o size=20m none disk; mkdir disk/project; cd disk/project",
		"head -c 5M /dev/zero > big; echo 0 > small; head -c 12M /dev/zero > ../filler",
		run("rm small; echo 1 > big"),
		"echo refused: $(cat small) $(wc -c < big); rm ../filler",
		run("echo 1 > small; echo 1 > big"),
		"cat /dev/zero > ../filler; truncate -s -2M ../filler",
		toolgate + "undo --last",
		"echo full: $(cat small) $(wc -c < big); rm ../filler",
		toolgate + "undo --last",
		"echo restored: $(cat small) $(wc -c < big)",
	}, "\n"))
	contains(t, w.sh("unshare --user --map-root-user --mount ./steps.sh 2>&1"),
		"nearly full", "refused: 0 5242880", "too full", "full: 1 2", "restored: 0 5242880")
}
