//go:build linux

package e2e

import (
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/sandbox/cachestore"
)

// withoutNamespaces has toolgate run where it can make no user namespace, as under Ubuntu's AppArmor policy.
func (w *world) withoutNamespaces() {
	w.t.Helper()
	needSandbox(w)
	const forbid = `echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"`
	w.wrapper = []string{testenv.Need(w.t, "unshare"), "--user", "--map-root-user", "sh", "-c", forbid, "sh"}
	if !strings.Contains(w.run("doctor", "--strict-mcp-config").stdout, "level landlock") {
		w.t.Skip("this machine has no Landlock")
	}
}

// everyLevel runs a test at both Linux levels, and in mode contained. converse starts a conversation in which no command needs leave.
func everyLevel(t *testing.T, test func(t *testing.T, w *world, converse func() *client)) {
	t.Parallel()
	for _, level := range []string{"namespaces", "contained", "landlock"} {
		t.Run(level, func(t *testing.T) {
			w := newWorld(t)
			w.leaveTemp()
			needSandbox(w)
			args := []string{"--permission-mode", "acceptEdits", "--allowedTools", "Bash(*)"}
			switch level {
			case "contained":
				args = []string{"--permission-mode", "contained"}
			case "landlock":
				w.withoutNamespaces()
			}
			test(t, w, func() *client { return w.stdio(dial{}, args...) })
		})
	}
}

// leaveTemp moves an empty world out of /tmp, which is no usual place for a home.
func (w *world) leaveTemp() {
	w.t.Helper()
	root, err := os.MkdirTemp("/var/tmp", "toolgate-e2e-")
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() { cachestore.RemoveAll(root) })
	w.home, w.dir = filepath.Join(root, "the home"), filepath.Join(root, "project")
	if err := errors.Join(os.Mkdir(w.home, 0o755), os.Mkdir(w.dir, 0o755)); err != nil {
		w.t.Fatal(err)
	}
}

func TestCachesLastAndLeaveTheRealOnesAlone(t *testing.T) {
	everyLevel(t, func(t *testing.T, w *world, converse func() *client) {
		w.write("~/.cache/tool/old", "real")
		const enter = `mkdir -p "${XDG_CACHE_HOME:-$HOME/.cache}/tool" && cd "$_" && `
		w.script("cache.sh", "exec bash -c "+quote(enter)+`"$1"`)
		inCache := func(script string) object { return shell("./cache.sh " + quote(script)) }

		first, meanwhile := converse(), converse()
		first.ok("Bash", inCache("echo first >new; echo changed >old"))
		meanwhile.ok("Bash", inCache("echo meanwhile >other; cat other"), "meanwhile")
		first.Close()
		meanwhile.Close()
		converse().ok("Bash", inCache("cat new old"), "first", "changed")
		if got := w.sh("cat ~/.cache/tool/*"); got != "real" {
			t.Errorf("the real cache holds %q", got)
		}
		if got := w.sh("find ~ -type d ! -perm -700 -prune"); got != "" {
			t.Errorf("the person's rm -rf would fail at %s", got)
		}

		w.dir = filepath.Join(w.dir, "..", "another")
		w.script("cache.sh", "exec bash -c "+quote(enter)+`"$1"`)
		converse().fails("Bash", inCache("cat new"), "No such file")
	})
}

func TestAnInstallIsRefusedAndNeverLost(t *testing.T) {
	testenv.Need(t, "go")
	everyLevel(t, func(t *testing.T, w *world, converse func() *client) {
		w.script("install.sh", `bin="$(go env GOPATH)/bin"; mkdir -p "$bin" && echo program >"$bin/hello"`)
		refusal := converse().fails("Bash", shell("./install.sh"), "allowWrite", w.path("~/go"))
		lacks(t, refusal, encode([]string{w.home}))
	})
}

func TestAdviceNeverOpensAFolderThatHoldsTheProject(t *testing.T) {
	w := newWorld(t)
	w.leaveTemp()
	w.script("out.sh", "echo >../sibling.txt")
	w.free(dial{}).fails("Bash", shell("./out.sh"), "allowWrite: "+encode([]string{w.path("../sibling.txt")}))
}

func TestToolgateKeepsOutOfTmpAndASocketFits(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "TMPDIR="+w.path("~"))
	temp := w.free(dial{}).ok("Bash", shell(`echo "$TMPDIR"`))
	if strings.HasPrefix(temp, "/tmp/") || len(temp) > 32 {
		t.Errorf("$TMPDIR is %s", temp)
	}
}

func TestATeamsUserHasAPrivateTmpThatLasts(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	w.leaveTemp()
	e := w.listen("--team", "--permission-mode", "acceptEdits", "--allowedTools", "Bash(*)")
	ana, bob := e.join(dial{}, "ana"), e.join(dial{}, "bob")
	ana.sh("echo from a command >/tmp/one")
	ana.ok("Write", object{"file_path": "/tmp/two", "content": "from a tool"})
	ana.Close()

	later := e.as(dial{}, ana.token)
	later.ok("Read", object{"file_path": "/tmp/one"}, "from a command")
	later.ok("Bash", shell("cat /tmp/two && mv /tmp/two ."), "from a tool")
	bob.fails("Read", object{"file_path": "/tmp/one"})
	bob.fails("Read", object{"file_path": filepath.Join(ana.folder, "tmp", "one")})
	bob.sh(`test -z "$(ls -A /tmp/)"`)
}

func TestCommandsFindWhatTheTerminalFinds(t *testing.T) {
	w := newWorld(t)
	w.script("~/versions/2/runtime", "echo runtime 2")
	w.script("~/versions/1/runtime", "echo runtime 1")
	w.write("~/.bashrc", `case $- in *i*) ;; *) return ;; esac
export PATH="$HOME/versions/1:$PATH" FLAVOUR=rc KEPT=rc ANTHROPIC_API_KEY=private-value WITHHELD=private-value
pick() { PATH="$HOME/versions/$1:$PATH"; }
ls() { echo not the program; }`)
	w.settings(object{
		"env":     object{"KEPT": "settings"},
		"sandbox": object{"credentials": object{"envVars": []object{{"name": "WITHHELD", "mode": "deny"}}}},
	})
	c := w.free(dial{})
	c.ok("Bash", shell(`runtime; echo "$FLAVOUR $KEPT"`), "runtime 1", "rc settings")
	lacks(t, c.ok("Bash", shell("pick 2 && runtime && ls && env"), "runtime 2"), "not the program", "private-value")
}

func TestASecretFromTheLoginShellIsMaskedOrWithheld(t *testing.T) {
	w := newWorld(t)
	w.write("~/.bashrc", "export SERVICE_TOKEN=k3Jd9xQ2mZp7Lw4v")
	w.free(dial{}).ok("Bash", shell(`echo "${#SERVICE_TOKEN} $SERVICE_TOKEN"`), "16 [secret:SERVICE_TOKEN]")
	w.contained(dial{}).ok("Bash", shell(`test -z "$SERVICE_TOKEN"`))
}

func TestABrokenStartUpFileCostsOnlyItsOwnEffect(t *testing.T) {
	w := newWorld(t)
	w.write("~/.bashrc", "touch ran; exec true")
	w.must("check", "Bash", `{"command": "true"}`)
	if w.exists("~/ran") {
		t.Error("check has run the start-up files")
	}
	c := w.free(dial{})
	c.ok("Bash", shell("echo works"), "works", "start-up files")
	lacks(t, c.ok("Bash", shell("true")), "start-up files")
}

func TestSessionExportsReachCommandsBehindClaudeCode(t *testing.T) {
	w := newWorld(t)
	exporter := w.script("~/export.sh", `echo 'export STAGE=ready' >>"$CLAUDE_ENV_FILE"; echo said already`)
	w.write("~/.claude/settings.json", encode(object{"hooks": object{"SessionStart": []object{{"hooks": []object{
		{"type": "command", "command": quote(exporter)}, {"type": "command", "command": "touch ran-twice"},
	}}}}}))
	lacks(t, w.free(dial{name: "claude-code"}).ok("Bash", shell("echo $STAGE"), "ready"), "said already")
	if w.exists("ran-twice") {
		t.Error("a hook that exports nothing ran here too")
	}
}

// serveLocally starts a web server that outlives its command, and returns its port.
func serveLocally(c *client) string {
	const serve = `mkfifo ready; python3 -c '
import http.server as h
s = h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler)
print("port", s.server_port, file=open("ready", "w"), flush=True)
s.serve_forever()' &>/dev/null & head -1 ready`
	return find(c.t, `port (\d+)`, c.ok("Bash", shell(serve)))
}

func TestPortToolsSeeTheConversationsServers(t *testing.T) {
	for _, program := range []string{"python3", "lsof", "ss", "fuser"} {
		testenv.Need(t, program)
	}
	everyLevel(t, func(_ *testing.T, _ *world, converse func() *client) {
		c := converse()
		port := serveLocally(c)
		c.ok("Bash", shell("lsof -nP -i :"+port), "python")
		c.ok("Bash", shell("ss -ltnp | grep :"+port), "python")
		c.ok("Bash", shell("ps -o comm= -p $(fuser "+port+"/tcp 2>/dev/null)"), "python")
		// No other program can look into that command.
		c.fails("Bash", shell("ls /proc/$(lsof -ti :"+port+")/root/"), "Permission denied")
		c.ok("Bash", shell("kill $(lsof -ti :"+port+")"))
	})
}

func TestACommandCanMakeATerminalAndReachesNoOther(t *testing.T) {
	testenv.Need(t, "python3")
	everyLevel(t, func(_ *testing.T, w *world, converse func() *client) {
		near, far := w.newTerminal()
		defer near.Close()
		defer far.Close()
		c := converse()
		c.ok("Bash", shell(`python3 -c 'import pty; pty.spawn(["sh", "-c", "tty; echo works >/dev/tty"])'`), "/dev/pts/", "works")
		w.script("reach.sh", "exec 3<>"+far.Name())
		c.fails("Bash", shell("./reach.sh"))
	})
}

func TestListingDomainsLeavesTheLoopbackWithoutNamespaces(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "curl")
	w.withoutNamespaces()
	w.withInternet(sayHost)
	w.settings(object{"sandbox": object{"network": object{"allowedDomains": []string{"listed.example"}}}})
	service := httptest.NewServer(sayHost)
	defer service.Close()
	w.write("page.txt", "served")
	c := w.stdio(dial{}, "--permission-mode", "acceptEdits", "--allowedTools", "Bash(*)")
	c.ok("Bash", shell("curl -fsS http://localhost:"+serveLocally(c)+"/page.txt"), "served")
	c.ok("Bash", shell("curl -fsS http://listed.example/"), "this is listed.example")
	c.fails("Bash", shell("curl -fsS http://other.example/"), "other.example")
	c.fails("Bash", shell("curl -fsS "+service.URL))

	port := service.URL[strings.LastIndex(service.URL, ":")+1:]
	for _, way := range []string{
		`socket(AF_INET, SOCK_DGRAM)`,
		`socket(AF_INET, SOCK_STREAM, 262)`, // MPTCP
		`socket().sendto(b"x", MSG_FASTOPEN, ("127.0.0.1", ` + port + `))`,
	} {
		c.fails("Bash", shell("python3 -c "+quote("from socket import *; "+way)), "PermissionError")
	}
}

func TestTheFileToolsReadWhatACommandHasCached(t *testing.T) {
	w := newWorld(t)
	w.leaveTemp()
	w.write("~/.cache/mod/old/a.go", "package old")
	w.write("~/.ssh/id", "private-value")
	w.script("get.sh", "cd ~/.cache/mod; mkdir new; echo package fetched | tee new/a.go > new/b.denied; ln -s ~/.ssh new/link")
	c := w.contained(dial{}, "--disallowedTools", "Read(~/.cache/mod/new/b.*)")
	c.ok("Bash", shell("./get.sh"))
	c.ok("Read", object{"file_path": "~/.cache/mod/new/a.go"}, "package fetched")
	c.ok("Read", object{"file_path": "~/.cache/mod/old/a.go"}, "package old")
	c.ok("Glob", object{"pattern": w.path("~/.cache/mod/new") + "/*.go"}, w.path("~/.cache/mod/new/a.go"))
	lacks(t, c.ok("Grep", object{"pattern": "fetched", "path": "~/.cache/mod/new"}, w.path("~/.cache/mod/new/a.go")), "b.denied")
	c.fails("Read", object{"file_path": "~/.cache/mod/new/b.denied"}, "Refused")
	lacks(t, c.fails("Read", object{"file_path": "~/.cache/mod/new/link/id"}), "private-value")
}
