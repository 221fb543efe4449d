package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/tooltest"
)

func TestMain(m *testing.M) {
	proc.Main()
	Main()
	// Scripts use this binary as a client that needs nothing installed.
	if len(os.Args) == 4 && os.Args[1] == "dial" {
		if _, err := net.Dial(os.Args[2], os.Args[3]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/toolgate/toolgate/internal/proc.(*reaperLink).start.func1")) // the reaper lasts as long as the process
}

// world is a workspace, a home and a folder outside both, under a typical profile.
type world struct {
	t                  testing.TB
	dir, home, outside string
	env                tool.Env
	profile            *confine.Profile
	launcher           *Launcher
}

func newWorld(t testing.TB, kind Kind) *world {
	if Level().Kind != kind && (kind != Landlock || landlockVersion() < landlockRename) && kind != None {
		t.Skip(Level().Why)
	}
	w := &world{t: t, dir: tooltest.TempDir(t), home: tooltest.TempDir(t), outside: tooltest.TempDir(t), launcher: New()}
	self, _ := os.Executable()
	w.launcher.level = func() Support { return Support{Kind: kind, Why: "a test says so"} }
	w.env = tool.Env{"PATH=" + os.Getenv("PATH"), "HOME=" + w.home, "OUT=" + w.outside, "SELF=" + self, "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1"}
	w.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
	w.profile = &confine.Profile{
		Enabled: true, Workdirs: []string{w.dir},
		Hidden: []string{w.home + "/.ssh", w.home + "/state"}, Readable: []string{w.home + "/state/output"},
		Mask: func(path string, _ bool) confine.Access {
			switch {
			case filepath.Base(path) == ".env", filepath.Ext(path) == ".pem", fspath.Within(w.dir+"/secrets", path):
				return confine.Hidden
			case strings.Contains(path, "/.vscode"):
				return confine.ReadOnly
			}
			return confine.Open
		},
	}
	t.Cleanup(w.launcher.Close)
	return w
}

func eachKind(t *testing.T, test func(*testing.T, *world)) {
	for _, kind := range []Kind{Namespaces, Landlock} {
		t.Run(string(kind), func(t *testing.T) { test(t, newWorld(t, kind)) })
	}
}

func (w *world) write(name, content string) {
	path, _ := fspath.Resolve(w.dir, w.home, name)
	tooltest.WriteFile(w.t, path.Real, content)
}

// run returns a script's output followed by the sandbox's notes, and its exit code.
func (w *world) run(profile *confine.Profile, script string) (string, int) {
	w.t.Helper()
	r, pipe, err := os.Pipe()
	if err != nil {
		w.t.Fatal(err)
	}
	defer r.Close()
	p, err := w.launcher.Start(profile, Command{Argv: []string{"bash", "-ec", script}, Env: w.env, Dir: w.profile.Workdirs[0], Stdout: pipe, Stderr: pipe})
	pipe.Close()
	if err != nil {
		w.t.Fatal(err)
	}
	out, _ := io.ReadAll(r)
	code := p.Wait()
	return strings.TrimSpace(string(out) + strings.Join(p.Notes(string(out)), "\n")), code
}

func (w *world) check(profile *confine.Profile, script string, works bool, parts []string) string {
	w.t.Helper()
	out, code := w.run(profile, script)
	if (code == 0) != works || strings.Contains(out, "SECRET") {
		w.t.Errorf("%s\nexited %d:\n%s", script, code, out)
	}
	for _, part := range parts {
		if !strings.Contains(out, part) {
			w.t.Errorf("%s\nwant %q in:\n%s", script, part, out)
		}
	}
	return out
}

// works, fails and onHost run a script, and look for parts in its output. The word SECRET must never show.
func (w *world) works(script string, parts ...string) string {
	w.t.Helper()
	return w.check(w.profile, script, true, parts)
}

func (w *world) fails(script string, parts ...string) {
	w.t.Helper()
	w.check(w.profile, script, false, parts)
}

func (w *world) onHost(script string, parts ...string) {
	w.t.Helper()
	w.check(&confine.Profile{}, script, true, parts)
}

func (w *world) needs(programs ...string) {
	for _, program := range programs {
		if out, code := w.run(&confine.Profile{}, program+" --version || "+program+" version"); code != 0 {
			testenv.Missing(w.t, "%s does not run: %s", program, out)
		}
	}
}

func TestOnlyWorkingPlacesAreWritable(t *testing.T) {
	eachKind(t, func(_ *testing.T, w *world) {
		w.write(w.outside+"/notes", "visible")
		w.works(`mkdir a b; echo 1 >a/f; ln a/f b; sed -i s/1/2/ b/f; echo kept >"$TMPDIR/t"; echo >/dev/null; echo e >/dev/stderr; cat "$OUT/notes"`, "visible")
		w.works(`cat "$TMPDIR/t"`, "kept")
		for _, script := range []string{`echo >"$OUT/new"`, `echo >"$OUT/notes"`, `rm "$OUT/notes"`, "touch ~/.bashrc", `ln -s "$OUT" out; echo >out/new`} {
			w.fails(script)
		}
		opened := *w.profile
		opened.Writable = []string{w.outside}
		w.profile = &opened
		w.works(`echo >"$OUT/new"`)

		temp := w.works("echo $TMPDIR; mkdir -p $TMPDIR/locked/in; chmod 500 $TMPDIR/locked")
		w.launcher.Close()
		if _, err := os.Stat(filepath.Dir(temp)); err == nil {
			w.t.Errorf("%s is left behind", temp)
		}
	})
}

func TestLoginsAndStateAreHidden(t *testing.T) {
	eachKind(t, func(_ *testing.T, w *world) {
		w.write("~/.ssh/key", "SECRET")
		w.write("~/state/token", "SECRET")
		w.write("~/state/output/log", "saved")
		w.fails("cat ~/.ssh/key", "Permission denied")
		w.fails("cat ~/state/token")
		w.fails("echo >~/state/output/log")
		w.fails("echo >~/state/new")
		w.works("cat ~/state/output/log", "saved")
		w.fails(fmt.Sprintf("cat /proc/%d/environ", os.Getpid()))
		w.fails("cat /proc/$PPID/environ /proc/$PPID/task/*/environ")
		w.fails("ls /proc/$PPID/root/")

		opened := *w.profile
		opened.Readable = []string{w.home + "/.ssh"}
		w.profile = &opened
		w.works("grep -c . ~/.ssh/key")
	})
}

func TestMasksFollowTheDisk(t *testing.T) {
	w := newWorld(t, Namespaces)
	w.write(".env", "SECRET")
	w.write("secrets/key", "SECRET")
	w.fails("cat .env", "Permission denied")
	w.write("new/deep/\xff.pem", "SECRET")
	w.write(w.outside+"/shared", "SECRET")
	w.onHost(`echo SECRET >tmp; mv tmp .env; ln -s "$OUT/shared" link.pem; mkdir shut; echo SECRET >shut/.env; chmod 0 shut`)
	for _, script := range []string{
		"cat .env", "cat new/deep/*.pem", "cat link.pem", "cat secrets/key", "ls secrets", "chmod 700 secrets", "chmod 700 shut; cat shut/.env",
		"echo >.env", "rm .env", "mv .env free", "ln .env free", "mv new other", "mv new/deep new/other", "mv secrets other",
		"umount .env", "ls " + stock,
	} {
		w.fails(script)
	}
	w.works("echo >f; mv f new/deep/f; ln new/deep/f g")
	w.onHost("chmod 700 shut; grep -q SECRET .env; mv .env public")
	w.works("grep -q SECRET public")
}

func TestAShutFolderHidesNoDeniedFileFromTheSurvey(t *testing.T) {
	w := newWorld(t, Namespaces)
	w.write("a/b/.env", "SECRET")
	w.onHost("chmod 400 a")
	w.fails("chmod 700 a; cat a/b/.env")
}

func TestProtectedFiles(t *testing.T) {
	w := newWorld(t, Namespaces)
	w.profile.ReadOnly = []string{w.dir + "/hook.sh", w.dir + "/later"}
	w.onHost("echo >real.sh; ln -s real.sh hook.sh")
	w.works("mkdir .vscode; echo >.vscode/tasks.json; echo >later", "Protected, and new", ".vscode", "later")
	for _, script := range []string{"echo >.vscode/tasks.json", "touch .vscode/more", "mv .vscode other", "echo >hook.sh", "rm hook.sh", "rm later"} {
		w.fails(script)
	}
}

func TestJobsShareProcessesAndEndWithTheLauncher(t *testing.T) {
	eachKind(t, func(t *testing.T, w *world) {
		w.works("sleep 600 &>/dev/null & echo $! >pid")
		w.works("kill $(cat pid); kill $PPID; kill -QUIT $PPID; kill -SEGV $PPID")

		r, pipe, _ := os.Pipe()
		p, err := w.launcher.Start(w.profile, Command{Argv: []string{"bash", "-c", "(setsid sleep 600 &)"}, Env: w.env, Dir: w.dir, Stdout: pipe})
		pipe.Close()
		if err != nil || p.Wait() != 0 {
			t.Fatal(err)
		}
		w.launcher.Close()
		if _, err := io.ReadAll(r); err != nil { // ends only when the daemon is dead
			t.Error(err)
		}
	})
}

func TestADeadInitProcessIsReplaced(t *testing.T) {
	w := newWorld(t, Namespaces)
	w.works("true")
	w.launcher.inits[initKey{}].close()
	w.works("true")
	w.onHost("rm -rf " + w.launcher.scratch.temp())
	w.works("mktemp")
}

func TestMinimalDev(t *testing.T) {
	w := newWorld(t, Namespaces)
	if got := w.works("echo >/dev/shm/x; : </dev/ptmx; echo /dev/*"); strings.ReplaceAll(got, "/dev/", "") != "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero" {
		t.Errorf("got %s", got)
	}
}

func TestCachesAreWarmButPrivate(t *testing.T) {
	w := newWorld(t, Namespaces)
	w.write("~/.cache/tool/old", "warm")
	w.works(`cd ${XDG_CACHE_HOME:-~/.cache}; mkdir -p tool "$npm_config_cache"; echo new >tool/new; echo changed >>tool/old`)
	w.works(`cat ${XDG_CACHE_HOME:-~/.cache}/tool/new ~/.cache/tool/old`, "new", "warm")
	w.onHost(`test "$(cat ~/.cache/tool/*)" = warm`)
}

func TestAWorkspaceInsideACacheKeepsItsWrites(t *testing.T) {
	w := newWorld(t, Namespaces)
	w.write("~/.cache/project/file", "")
	w.profile.Workdirs = []string{w.home + "/.cache/project"}
	w.works("echo work >file")
	w.onHost("grep work file")
}

func TestWithNoSandbox(t *testing.T) {
	w := newWorld(t, None)
	w.works(`echo >"$OUT/new"`)
	w.profile.Required = true
	if _, err := w.launcher.Start(w.profile, Command{Argv: []string{"true"}, Env: w.env}); err == nil || !strings.Contains(err.Error(), "failIfUnavailable") {
		t.Errorf("got %v", err)
	}
}

func TestRootWorksOnAnotherUsersFiles(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	w := newWorld(t, Namespaces)
	w.onHost("echo >f; chown -R 1234:1234 .")
	w.works("echo >>f; echo >g; chown 99:99 g; test ! -w /proc/sys/kernel/hostname")
}

// TestAsAnOrdinaryUser repeats the tests as nobody, since root takes other paths.
func TestAsAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("this is an ordinary user")
	}
	t.Parallel()
	dir, err := os.MkdirTemp("", "ordinary")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	const nobody = 65534
	self, _ := os.Executable()
	if out, err := exec.Command("sh", "-c", `cp "$0" "$1/test" && chown -R 65534:65534 "$1"`, self, dir).CombinedOutput(); err != nil {
		t.Skipf("%v: %s", err, out)
	}
	cmd := exec.Command(dir+"/test", "-test.short")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/local/bin:/usr/bin:/bin", "TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestAReaderHasNoNetworkAndOnlyItsTempFolder(t *testing.T) {
	eachKind(t, func(t *testing.T, w *world) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		dial := `"$SELF" dial tcp ` + listener.Addr().String()
		w.write("a.txt", "content")
		w.write("~/.cache/x", "")
		reader := w.profile.ForCommand(confine.Limits{Offline: true, ReadOnly: true}, nil)
		w.check(reader, `cat a.txt > "$TMPDIR/copy"; cat "$TMPDIR/copy"`, true, []string{"content"})
		for _, script := range []string{"echo > new.txt", "rm a.txt", "echo > ~/.cache/y", dial, `"$SELF" dial udp 127.0.0.1:9`} {
			w.check(reader, script, false, nil)
		}
		w.check(w.profile.ForCommand(confine.Limits{Offline: true}, nil), "echo > new.txt; ! "+dial, true, nil)
		w.works("echo > other.txt; " + dial)
	})
}

func TestAPartialSandboxRefusesRulesThatItCannotEnforce(t *testing.T) {
	w := newWorld(t, Landlock)
	w.profile.Required = true
	w.works("true")
	strict := *w.profile
	strict.NeedsMasks = []string{"Read(.env)"}
	if _, err := w.launcher.Start(&strict, Command{Argv: []string{"true"}, Env: w.env}); err == nil || !strings.Contains(err.Error(), "Read(.env)") {
		t.Errorf("got %v", err)
	}
}

func TestTheCauseOfAFailedStartIsKept(t *testing.T) {
	eachKind(t, func(t *testing.T, w *world) {
		w.write("plain.txt", "")
		for program, isMissing := range map[string]bool{"missing": true, "plain.txt": false} {
			_, err := w.launcher.Start(w.profile, Command{Argv: []string{filepath.Join(w.dir, program)}, Env: w.env, Dir: w.dir})
			if err == nil || errors.Is(err, fs.ErrNotExist) != isMissing || errors.Is(err, fs.ErrPermission) == isMissing {
				t.Errorf("%s: %v", program, err)
			}
		}
	})
}
