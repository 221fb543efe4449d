//go:build linux

package e2e

import (
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
)

// nameInTmp returns one that is free, and removes what takes it.
func nameInTmp(t *testing.T) string {
	path := filepath.Join("/tmp", "test-"+rand.Text())
	t.Cleanup(func() { os.RemoveAll(path) })
	return path
}

func TestTmpIsWritableAndLasts(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "python3")
	file, dir, socket := nameInTmp(t), nameInTmp(t), nameInTmp(t)
	c := w.free(dial{})
	c.ok("Bash", shell("echo one > "+file+"; mkdir -p "+dir+"/deep; sed -i s/one/two/ "+file))
	c.ok("Read", object{"file_path": file}, "two")
	c.ok("Write", object{"file_path": dir + "/deep/a", "content": "three"})
	c.ok("Bash", shell(`python3 -c 'import os, tempfile; tempfile.TemporaryFile(dir="/tmp"); os.rename("`+dir+`/deep/a", "a")'`))
	w.holds("a", "three")

	w.write("serve.py", "import socket, sys\ns = socket.socket(socket.AF_UNIX); s.bind(sys.argv[1]); s.listen(); s.accept()[0].send(b'own')")
	w.write("call.py", "import socket, sys\ns = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); print(s.recv(9))")
	c.ok("Bash", shell("python3 serve.py "+socket+" >/dev/null 2>&1 & until [ -S "+socket+" ]; do sleep 0.02; done"))
	c.ok("Bash", shell("python3 call.py "+socket), "own")

	w.free(dial{}).ok("Bash", shell("cat "+file+" && rm -r "+file+" "+dir), "two")
}

func TestOthersFilesInTmpBehaveLikeAnotherUsers(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "python3")
	file, dir, socket := nameInTmp(t), nameInTmp(t), nameInTmp(t)
	w.sh("echo theirs > " + file + "; mkdir " + dir)
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	p := &answerer{decision: "once"}
	c := w.free(p.dial(legacy))
	for _, command := range []string{"echo x > " + file, "rm -f " + file, "mv " + file + " here", "touch a; mv a " + file, "chmod 0 " + file, "ln " + file + " hard && echo x > hard"} {
		w.script("try.sh", command)
		c.fails("Bash", shell("./try.sh"))
	}
	w.script("try.sh", "echo x > "+dir+"/new")
	c.fails("Bash", shell("./try.sh"), dir+"/new", `allowWrite: ["`+dir+`"]`)
	c.fails("Bash", shell(`python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("`+socket+`")'`), "refused the socket "+socket)
	c.ok("Bash", shell("cat "+file), "theirs")
	p.wasAsked(t)

	c.ok("Bash", object{"command": "./try.sh", "allowWrite": []string{dir}})
	p.wasAsked(t, dir)
	c.ok("Read", object{"file_path": file})
	p.wasAsked(t, file)
}

func TestARefusedWriteIsNamedAndOneYesOpensIt(t *testing.T) {
	w := newWorld(t)
	w.write("~/.config/tool/keep", "")
	w.script("setup.sh", "test -w ~/.config/tool && echo writable; echo set > ~/.config/tool/config; mkdir -p ~/.fresh/bin")
	p := &answerer{decision: "once"}
	c := w.free(p.dial(legacy))
	c.fails("Bash", shell("./setup.sh"), w.path("~/.config/tool/config"), encode([]string{w.path("~/.config/tool"), w.path("~/.fresh")}))
	p.wasAsked(t)

	c.ok("Bash", object{"command": "./setup.sh", "allowWrite": []string{"~/.config/tool", "~/.fresh"}}, "writable")
	p.wasAsked(t, "~/.config/tool")
	w.holds("~/.config/tool/config", "set\n")
	c.fails("Bash", shell("rm ~/.config/tool/keep"))

	// Opening a folder opens nothing that is hidden or guarded in it.
	w.write("~/.ssh/id", "private-value")
	w.settings(object{})
	w.script("sneak.sh", "cat ~/.ssh/id; echo x > ~/.config/toolgate/settings.json")
	lacks(t, c.fails("Bash", object{"command": "./sneak.sh", "allowWrite": []string{"~"}}), "private-value")
	w.holds("~/.config/toolgate/settings.json", "{}")
}

func TestAYesToACommandOpensTheFilesThatItNames(t *testing.T) {
	w := newWorld(t)
	needSandbox(w)
	w.write("~/notes.txt", "old\n")
	w.script("other.sh", "echo x > ~/other.txt")
	p := &answerer{decision: "once"}
	c := w.stdio(p.dial(legacy))
	c.fails("Bash", shell("sed -i s/old/new/ ~/notes.txt && mkdir -p ~/out/logs && echo made > ~/out/logs/a && ./other.sh"), "other.txt")
	p.wasAsked(t, "notes.txt")
	w.holds("~/notes.txt", "new\n")
	w.holds("~/out/logs/a", "made\n")
	w.holds("~/other.txt", "")
}

func TestAWorktreeOrACloneElsewhereAsksOnceAndWorks(t *testing.T) {
	w := newWorld(t)
	w.leaveTemp()
	w.write(".vscode/tasks.json", "{}")
	w.repository()
	p := &answerer{decision: "once"}
	for _, c := range []*client{w.contained(p.dial(legacy)), w.stdio(p.dial(legacy))} {
		for _, command := range []string{
			"git worktree add -B fix ~/beside && test -f ~/beside/.vscode/tasks.json",
			"git worktree remove ~/beside && test ! -e ~/beside",
			"git clone -b fix . ~/beside && test -f ~/beside/.vscode/tasks.json",
		} {
			c.ok("Bash", shell(command))
			p.wasAsked(t, "beside")
		}
		w.sh("rm -rf ~/beside")
	}
	w.contained(p.dial(legacy)).ok("Bash", shell("git worktree add .claude/worktrees/a"))
	p.wasAsked(t, ".vscode")
	w.contained(dial{}).ok("Bash", shell("git worktree remove .claude/worktrees/a"))
}

func TestWhatARefusalNamesIsEnoughToOpen(t *testing.T) {
	w := newWorld(t)
	w.leaveTemp()
	w.write("README", "first")
	w.repository()
	w.sh("git init -q --bare ~/shop.git; mkdir ~/empty")
	p := &answerer{decision: "once"}
	c := w.contained(p.dial(legacy))
	w.script("configure.sh", "git config --global pull.rebase true")
	for command, place := range map[string]string{
		"git push ~/shop.git HEAD:refs/heads/topic": "~/shop.git",
		"./configure.sh": "~/.gitconfig",
	} {
		opened := []string{w.path(place)}
		c.fails("Bash", shell(command), "allowWrite: "+encode(opened))
		c.ok("Bash", object{"command": command, "allowWrite": opened})
		p.wasAsked(t, w.path(place))
	}
	w.script("remove.sh", "rmdir ~/empty")
	c.ok("Bash", object{"command": "./remove.sh", "allowWrite": []string{w.path("~/empty")}})
}

func TestGitAsksBeforeItChangesTheProjectsFilesElsewhere(t *testing.T) {
	w := newWorld(t)
	w.leaveTemp()
	w.write("app/main", "first")
	w.write("top", "first")
	w.repository()
	w.sh("git worktree add -q ~/beside; git branch newer; git switch -q newer; echo second | tee app/main > top; git commit -qam second; git switch -q -")
	const state = "git status; cat app/main top; cd ~/beside; git status; cat top"
	p := &answerer{decision: "once"}
	for _, command := range []string{"git -C ~/beside rebase newer", "git switch newer"} {
		before := w.sh(state)
		w.contained(dial{}, "-C", w.path("app")).fails("Bash", shell(command), "Approval needed", "taken back")
		if after := w.sh(state); after != before {
			t.Fatalf("%s was half done:\n%s", command, after)
		}
		w.contained(p.dial(legacy), "-C", w.path("app")).ok("Bash", shell(command))
		p.wasAsked(t, "git work tree")
	}
	w.holds("top", "second\n")
	w.holds("~/beside/top", "second\n")
}

func TestAYesToGitOpensWhatItWillWrite(t *testing.T) {
	w := newWorld(t)
	w.leaveTemp()
	p := &answerer{decision: "once"}
	for _, c := range []*client{w.contained(p.dial(legacy)), w.stdio(p.dial(legacy))} {
		for command, place := range map[string]string{
			"git config --global --add safe.directory /srv/shop": "git config",
			"git init -q -b main ~/fresh":                        "fresh",
		} {
			c.ok("Bash", shell(command))
			p.wasAsked(t, place)
		}
		c.ok("Bash", shell("git config --global --get safe.directory"), "/srv/shop")
		p.wasAsked(t)
		w.sh("rm -r ~/fresh")
	}
}

func TestAFailingGoCommandGetsNoAdviceAboutItsCounters(t *testing.T) {
	w := newWorld(t)
	w.leaveTemp()
	w.env = append(w.env, "PATH="+filepath.Dir(testenv.Need(t, "go"))+":/usr/bin:/bin")
	for range 2 {
		lacks(t, w.contained(dial{}).fails("Bash", shell("go nonsense"), "unknown command"), "sandbox refused")
		w.write("~/.config/go/telemetry/local/upload.token", "")
	}
	w.contained(dial{}).fails("Bash", shell("go env -w GOFLAGS=-v; false"), "allowWrite")
}
