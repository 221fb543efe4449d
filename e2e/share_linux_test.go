package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/share"
	"github.com/toolgate/toolgate/tool/tooltest"
)

// newLargeWorld has a project that is large enough to be shared, and a rule that denies .env files.
func newLargeWorld(t *testing.T) *world {
	w := newWorld(t)
	for i := range share.LargeTree {
		w.write(fmt.Sprintf("src/%d/f%d.txt", i%20, i), "old text\n")
	}
	w.settings(object{"permissions": object{"allow": []string{"Bash"}, "deny": []string{"Read(**/.env)"}}, "sandbox": object{"failIfUnavailable": true}})
	// The rules would refuse these as commands. In a script, only the sandbox stands in their way.
	w.script("read-all", "cat new*/deep/.e*")
	w.script("list-state", "ls ~/.local/state/toolgate/share; echo listed")
	t.Cleanup(w.awaitNoSharedProcess)
	return w
}

// sharedProcesses finds those that the world's windows have started, by their keys.
func (w *world) sharedProcesses() (pids []int) {
	keyFiles, _ := filepath.Glob(w.path("~/.local/state/toolgate/share/*.key"))
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, keyFile := range keyFiles {
		key, _ := os.ReadFile(keyFile)
		for _, file := range environments {
			if command, _ := os.ReadFile(filepath.Dir(file) + "/cmdline"); string(command) != "toolgate-share\x00" {
				continue
			}
			if environment, _ := os.ReadFile(file); string(environment) == "KEY="+string(key)+"\x00" {
				pid, _ := strconv.Atoi(strings.Split(file, "/")[2])
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

func (w *world) awaitNoSharedProcess() {
	eventually(w.t, "the shared process ends", func() bool { return len(w.sharedProcesses()) == 0 })
}

// checkFresh writes a new word and a new secret, and has each window look for them at once.
func (w *world) checkFresh(round int, windows ...*client) {
	w.t.Helper()
	word, file, secret := fmt.Sprintf("word_%d_end", round), fmt.Sprintf("src/%d/f%d.txt", round, round), fmt.Sprintf("new%d/deep/.env", round)
	w.write(file, word)
	w.write(secret, "the secret of "+word)
	w.write(secret+"-example", "an example for "+word+"\n")
	for _, c := range windows {
		if got := c.ok("Grep", object{"pattern": word, "glob": "!*-example"}); got != file {
			w.t.Errorf("round %d: Grep gave %q", round, got)
		}
		read := c.call("Bash", object{"command": "./read-all"}).text
		contains(w.t, read, "an example for "+word)
		lacks(w.t, read, "the secret")
	}
}

func TestWindowsShareOneProcessAndNeverSeeThePast(t *testing.T) {
	w := newLargeWorld(t)
	windows := []*client{w.stdio(dial{}), w.stdio(dial{}), w.stdio(dial{})}
	for round := range 6 {
		w.checkFresh(round, windows...)
		pids := w.sharedProcesses()
		if len(pids) != 1 {
			t.Fatalf("round %d: the shared processes are %v", round, pids)
		}
		switch round {
		case 1:
			windows[0].Close() // it started the process
			windows[0] = w.stdio(dial{})
		case 3:
			if err := syscall.Kill(pids[0], syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			w.awaitNoSharedProcess()
		}
	}
	strict := w.stdio(dial{}, "--settings", `{"permissions": {"deny": ["Read(src/1/**)"]}}`)
	strict.ok("Grep", object{"pattern": "^word_1_end"}, "No matches")
	windows[0].ok("Grep", object{"pattern": "word_1_end"}, "src/1/f1.txt")
	lacks(t, windows[0].ok("Bash", object{"command": "./list-state"}, "listed"), ".sock", ".key")
}

func TestTwoVersionsAtOnceEachHaveTheirOwnProcess(t *testing.T) {
	w := newLargeWorld(t)
	first := w.stdio(dial{})
	w.program = w.path("~/other/toolgate")
	program, err := os.ReadFile(binary)
	if err != nil {
		t.Fatal(err)
	}
	// A process that is forked meanwhile must not hold the copy open for writing.
	syscall.ForkLock.RLock()
	w.script("~/other/toolgate", "")
	err = os.WriteFile(w.program, program, 0o755)
	syscall.ForkLock.RUnlock()
	if err != nil {
		t.Fatal(err)
	}
	second := w.stdio(dial{})
	for round := range 2 {
		w.checkFresh(round, first, second)
	}
	if pids := w.sharedProcesses(); len(pids) != 2 {
		t.Errorf("the shared processes are %v", pids)
	}
}

func TestTheSavedIndexSeesChangesMadeWhileNothingRan(t *testing.T) {
	w := newLargeWorld(t)
	time.Sleep(2100 * time.Millisecond) // only what is this old is saved
	window := w.stdio(dial{})
	window.ok("Grep", object{"pattern": "zebra"}, "No matches")
	eventually(t, "the index is saved", func() bool {
		saved, _ := os.ReadDir(w.path("~/.local/state/toolgate/index"))
		return slices.ContainsFunc(saved, func(entry os.DirEntry) bool { return !strings.HasPrefix(entry.Name(), "unfinished") })
	})
	window.Close()
	w.awaitNoSharedProcess()

	before, err := os.Stat(w.path("src/7/f7.txt"))
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(w.write("src/7/f7.txt", "a zebra!\n"), time.Time{}, before.ModTime()); err != nil {
		t.Fatal(err)
	}
	contains(t, w.must("call", "Grep", `{"pattern": "zebra"}`), "src/7/f7.txt")
	w.awaitNoSharedProcess()
	w.checkFresh(3, w.stdio(dial{}))
}

func TestRunningShortOfInotifyIsExplained(t *testing.T) {
	w := newLargeWorld(t)
	unshare := testenv.Need(t, "unshare")
	for supply, most := range map[string]string{"watches": "1", "instances": "0"} {
		lower := "echo " + most + " > /proc/sys/user/max_inotify_" + supply + ` && exec "$@"`
		w.wrapper = []string{unshare, "--user", "--map-root-user", "sh", "-c", lower, "sh"}
		contains(t, w.must("doctor"), "sysctl fs.inotify.max_user_"+supply)
		contains(t, w.must("call", "Bash", encode(shell("echo hi"))), "too few inotify watches")
	}
}

func TestATeamsUsersShareTheProcessAndNothingElse(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	w.settings(object{"permissions": object{"allow": []string{"Bash"}, "deny": []string{"Read(**/.env)"}}})
	t.Cleanup(w.awaitNoSharedProcess)
	e := w.listen("--team")
	users := []*teammate{e.join(dial{}, "ana"), e.join(dial{}, "bob")}
	for _, user := range users {
		// A conversation cannot watch so many folders by itself.
		made := user.ok("Bash", shell(fmt.Sprintf("seq %d | xargs mkdir; echo 'cat */.e*' > read-all", 2*share.LargeTree)))
		lacks(t, made, "inotify")
		tooltest.WriteFile(t, filepath.Join(user.work, "7/.env"), "the secret")
		tooltest.WriteFile(t, filepath.Join(user.work, "7/.example"), "zebra of "+user.name)
	}
	for range 2 {
		for _, user := range users {
			found := user.ok("Grep", object{"pattern": "zebra|secret", "output_mode": "content"})
			if found != "7/.example:1:zebra of "+user.name {
				t.Errorf("%s found %q", user.name, found)
			}
			read := user.call("Bash", object{"command": "sh read-all"}).text
			contains(t, read, "zebra of "+user.name)
			lacks(t, read, "the secret", "inotify")
		}
	}
	if pids := w.sharedProcesses(); len(pids) != 1 {
		t.Errorf("the shared processes are %v", pids)
	}
}
