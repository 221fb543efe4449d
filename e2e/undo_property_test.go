//go:build linux

package e2e

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/testenv"
)

var seeds = flag.Int("seeds", 2, "how many seeds each property test tries")

// bystander is a folder of the repository in which someone else works meanwhile.
const bystander = "bystander"

// tree describes each entry under a folder: its mode, and its content or target.
type tree map[string]string

// readTree leaves out the other writer's folder, git's objects, which are only ever added to, and the times that its index caches.
func readTree(t *testing.T, dir string) tree {
	t.Helper()
	entries := tree{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(dir, path)
		if name == ".git/objects" || name == bystander {
			return filepath.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		if name == ".git/index" {
			content, err = exec.Command("git", "-c", "safe.directory=*", "--git-dir", filepath.Dir(path), "ls-files", "--stage", "-v").Output()
		}
		target, _ := os.Readlink(path)
		entries[name] = fmt.Sprintf("%v %d bytes %.4x %s", info.Mode(), len(content), sha256.Sum256(content), target)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

// differences lists the entries of dir that are not as they were.
func (before tree) differences(t *testing.T, dir string) (lines []string) {
	t.Helper()
	now := readTree(t, dir)
	all := maps.Clone(before)
	maps.Copy(all, now)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if before[name] != now[name] {
			lines = append(lines, fmt.Sprintf("%s: was %q, is %q", name, before[name], now[name]))
		}
	}
	return lines
}

func (before tree) check(t *testing.T, dir string) {
	t.Helper()
	if lines := before.differences(t, dir); lines != nil {
		t.Fatalf("the tree differs:\n%s", strings.Join(lines, "\n"))
	}
}

// everyday are commands in which FILE and OTHER stand for two files, and DIR and ELSE for two folders. Any may be missing.
var everyday = []string{
	"echo $RANDOM > FILE", "echo more >> FILE", "seq 30000 >> FILE", ": > FILE", "truncate -s 7 FILE", "touch FILE",
	"dd if=/dev/zero of=FILE bs=1 count=3 seek=2 conv=notrunc", "rm -f FILE", "rm -rf DIR", "rmdir DIR", "mkdir -p DIR/deep/er",
	"mv FILE OTHER", "mv DIR ELSE", "mv FILE DIR", "cp -a DIR ELSE", "cp FILE OTHER", "install -m 700 FILE OTHER",
	"ln -f FILE OTHER", "ln -sfn FILE OTHER", "ln -sfn ELSE DIR", "chmod 600 FILE", "chmod -R g+w DIR", "chmod a-w FILE",
	"sed -i s/1/x/ FILE", "sort -o FILE OTHER", "gzip -f FILE", "find DIR -type f -delete",
	`mv FILE "$TMPDIR/f" && mv "$TMPDIR/f" OTHER`, `rm -rf "$TMPDIR/d"; mv DIR "$TMPDIR/d" && mv "$TMPDIR/d" ELSE`,
	"tar cf pack.tar DIR", "tar xf pack.tar", "mkdir -p ELSE && tar xf pack.tar -C ELSE",
	"git add -A", "git add -A && git commit -qm step", "git stash -uq", "git stash pop -q", "git reset -q --hard", "git reset -q --hard HEAD~",
	"git clean -fdxq -e " + bystander, "git switch -qC b$((RANDOM % 3))", "git switch -qf main", "git merge -q b1", "git rebase -q main", "git gc -q --prune=now",
	"git tag -f t", "git config user.name n$RANDOM", "git commit -q --amend -m again",
	`python3 -c 'import shutil; shutil.copytree("DIR", "ELSE", dirs_exist_ok=True); shutil.rmtree("DIR")'`,
	`python3 -c 'import mmap; f = open("FILE", "r+b"); m = mmap.mmap(f.fileno(), 0); m[0] = 33; m.flush()'`,
	`python3 -c 'import os; os.fchmod(os.open("FILE", os.O_WRONLY | os.O_APPEND), 0o640); os.fchmod(os.open("OTHER", os.O_RDONLY), 0o604)'`,
	`python3 -c 'import os; os.replace("FILE", "OTHER")'`,
	`python3 -c 'import sqlite3; d = sqlite3.connect("data.db"); d.executescript("create table if not exists t(x); insert into t values(random())")'`,
	`python3 -c 'import sqlite3; d = sqlite3.connect("data.db"); d.executescript("pragma journal_mode=wal; delete from t; vacuum")'`,
	`node -e 'fs.promises.writeFile("FILE", "node").then(() => fs.promises.rename("FILE", "OTHER"))'`,
	`node -e 'fs.rmSync("DIR", {recursive: true})'`,
}

// dice picks names and commands.
type dice struct{ *rand.Rand }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }
func (d dice) dir() string                   { return d.pick("a", "b", "a/c", "b/d", "build") }
func (d dice) file() string                  { return d.pick(".", d.dir()) + "/" + d.pick("x", "y", "z.log") }

func (d dice) script(commands int) string {
	var lines []string
	for range commands {
		names := strings.NewReplacer("FILE", d.file(), "OTHER", d.file(), `TMPDIR`, `TMPDIR`, "DIR", d.dir(), "ELSE", d.dir())
		lines = append(lines, names.Replace(d.pick(everyday...)))
	}
	return strings.Join(lines, "\n")
}

// randomProject fills the project with tracked, untracked and ignored files.
func (w *world) randomProject(d dice) {
	testenv.Need(w.t, "python3", "node", "tar", "gzip")
	w.write(".gitignore", "build/\n*.log\n"+bystander+"/\n")
	fill := func() {
		for range 8 {
			w.write(d.file(), strings.Repeat(fmt.Sprintln(d.Uint64()), []int{0, 1, 50, 5000}[d.IntN(4)]))
		}
	}
	fill()
	w.repository()
	fill()
	w.sh(`mkdir -p a b; echo shared > a/linked; ln a/linked b/linked; ln -s a/linked link; python3 -c 'import sqlite3; sqlite3.connect("data.db").execute("create table t(x)")'`)
}

// asOrdinaryUser hands the world to a user with no privileges. It needs root.
func (w *world) asOrdinaryUser() {
	if os.Geteuid() != 0 {
		w.t.Skip("the other cases already run as an ordinary user")
	}
	testenv.Need(w.t, "setpriv")
	root := filepath.Dir(w.dir)
	w.write("~/.gitconfig", w.read("~/.gitconfig")+"[safe]\ndirectory = *\n")
	w.sh(fmt.Sprintf("chmod a+rx %s %s/.. %[2]s/../..; chown -R 65534:65534 %[2]s", quote(filepath.Dir(binary)), quote(root)))
	w.wrapper = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	w.env = append(w.env, "PATH=/usr/local/bin:/usr/bin:/bin")
}

// stateOnAnotherFilesystem keeps the undo store where no hard link to the project's files can be.
func (w *world) stateOnAnotherFilesystem() {
	dir, err := os.MkdirTemp("/dev/shm", "state")
	if err != nil {
		w.t.Skip(err)
	}
	w.t.Cleanup(func() { os.RemoveAll(dir) })
	w.env = append(w.env, "XDG_STATE_HOME="+dir)
}

// workBeside makes, overwrites and removes files in the repository until it is stopped, and then checks that they are as it left them.
func (w *world) workBeside() (check func()) {
	stop, theirs := make(chan struct{}), map[string]string{}
	var writer sync.WaitGroup
	writer.Go(func() {
		// A failure shows in the check.
		for i := 0; ; i++ {
			name := filepath.Join(w.dir, bystander, fmt.Sprint(i%40))
			if i%7 == 6 {
				theirs[name] = ""
				_ = os.Remove(name)
			} else {
				theirs[name] = fmt.Sprint("theirs ", i)
				_ = os.WriteFile(name, []byte(theirs[name]), 0o644)
			}
			select {
			case <-stop:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	return func() {
		close(stop)
		writer.Wait()
		for name, want := range theirs {
			if data, _ := os.ReadFile(name); string(data) != want {
				w.t.Fatalf("the other writer's %s holds %q, want %q", name, data, want)
			}
		}
	}
}

func TestRandomCommandsAreUndoneByteForByte(t *testing.T) {
	setups := map[string]func(*world){
		"plain":           func(*world) {},
		"ordinary user":   (*world).asOrdinaryUser,
		"two filesystems": (*world).stateOnAnotherFilesystem,
	}
	for name, setUp := range setups {
		for seed := range uint64(*seeds) {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				w, d := newWorld(t), dice{rand.New(rand.NewPCG(seed, uint64(len(name))))}
				w.randomProject(d)
				w.write(bystander+"/0", "")
				setUp(w)
				before := readTree(t, w.dir)
				defer w.workBeside()()

				c := w.free(dial{})
				for range 8 {
					script := d.script(1 + d.IntN(6))
					t.Logf("%q", script)
					lacks(t, c.call("Bash", shell(script)).text, "Approval needed", "Refused")
				}
				after := readTree(t, w.dir)
				lacks(t, w.must("undo", "--diff", "--conversation", w.changes()[0].Conversation), bystander+"/")
				restore := strings.Fields(w.must("undo", "--conversation", w.changes()[0].Conversation))
				before.check(t, w.dir)
				w.sh("git fsck --no-dangling")
				w.must("undo", restore[len(restore)-1])
				after.check(t, w.dir)
				w.sh("git fsck --no-dangling")
			})
		}
	}
}

func TestUndoSurvivesKills(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, d := newWorld(t), dice{rand.New(rand.NewPCG(seed, 0))}
			w.randomProject(d)
			w.sh("mkdir many; cd many; for i in $(seq 600); do echo $i > $i; done")
			before := readTree(t, w.dir)
			needSandbox(w)

			server := w.command("serve", "--allowedTools", "Bash")
			c := w.connect(dial{}, &mcp.CommandTransport{Command: server})
			script := "sed -i s/$/x/ many/*; touch started\n" + d.script(40)
			t.Logf("%q", script)
			go c.call("Bash", shell(script))
			eventually(t, "the command is under way", func() bool { return w.exists("started") || w.read("many/99") != "99\n" })
			time.Sleep(time.Duration(d.IntN(200)) * time.Millisecond) // chooses the moment of the kill
			_ = server.Process.Kill()
			eventually(t, "the change is sealed", func() bool { return !w.changes()[0].Running })
			killed := readTree(t, w.dir)

			restore := w.command("undo", "--last")
			if err := restore.Start(); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Duration(20+d.IntN(150)) * time.Millisecond)
			_ = restore.Process.Kill()
			_ = restore.Wait()
			if len(w.changes()) > 0 {
				killed.check(t, w.dir)
				w.must("undo", "--last")
			}
			before.check(t, w.dir)
			w.sh("git fsck --no-dangling")
		})
	}
}
