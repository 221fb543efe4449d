//go:build linux

package e2e

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/tool/tooltest"
)

func TestTokens(t *testing.T) {
	w := newWorld(t)
	e := w.listen("--team")
	status := func(token string) int {
		status, _ := callOnce(e.url, token, "TodoRead", object{}, nil)
		return status
	}
	first, second := w.newToken("ana", "--group", "dev,ops", "--admin"), w.newToken("ana", "--expires", "90d")
	if status(first) != 200 || status(second) != 200 || status(token) != 401 || status("") != 401 || status("tg_guess") != 401 {
		t.Error("the wrong tokens are accepted")
	}
	var listed []struct {
		ID, Expires string
		Groups      []string
		Admin       bool
	}
	if err := json.Unmarshal([]byte(w.must("token", "list", "--json")), &listed); err != nil || len(listed) != 2 ||
		listed[1].Expires == "" || !listed[1].Admin || !slices.Equal(listed[1].Groups, []string{"dev", "ops"}) {
		t.Fatalf("%+v %v", listed, err)
	}
	lacks(t, w.read("~/.local/state/toolgate/toolgate.db")+w.read("~/.local/state/toolgate/toolgate.db-wal"), first, second)
	for holder, want := range map[string]int{first: 200, w.newToken("bob"): 403} {
		if got, _ := statusAndBody(bearer(holder).Get(e.url + "/metrics")); got != want {
			t.Errorf("/metrics gave %d, not %d", got, want)
		}
	}

	w.must("token", "revoke", listed[0].ID)
	eventually(t, "the token is refused", func() bool { return status(first) == 401 })
	if status(second) != 200 {
		t.Error("her other token went too")
	}
	brief := w.newToken("cy", "--expires", "1s")
	eventually(t, "the token expires", func() bool { return status(brief) == 401 })

	contains(t, w.run("token", "revoke", "nobody").stderr, "no user or token")
	contains(t, w.run("token", "create", "a b").stderr, "cannot be a user's name")
	contains(t, w.run("token", "create", "x", "--expires", "soon").stderr, "90d")
	contains(t, w.run("serve", "--team").stderr, "--http")
	contains(t, w.run("serve", "--team", "--http", ":0", "--no-auth").stderr, "--no-auth")
	contains(t, w.run("token", "list", "--database", "mysql://x").stderr, "postgres://")
}

func TestOddNamesGetFoldersOfTheirOwn(t *testing.T) {
	w := newWorld(t)
	e := w.listen("--team", "--allowedTools", "Edit")
	names := []string{"ana", "Bea", "ea", "../ana", ".servers", "..", "a/na", "tester"}
	for _, name := range names {
		e.as(dial{}, w.newToken(name)).ok("Write", object{"file_path": "mine", "content": name})
	}
	if files, _ := filepath.Glob(w.path("~/.local/state/toolgate/users/[a-z+]*/work/mine")); len(files) != len(names) {
		t.Errorf("%q", files)
	}
}

func TestRevokingEndsStreamsCallsAndJobs(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	e := w.listen("--team", "--permission-mode", "bypassPermissions")
	ana := e.join(dial{}, "ana")
	stream, err := bearer(ana.token).Get(e.url + "/sse")
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()
	ana.sh("mkfifo alive")
	running := make(chan reply)
	go func() { running <- ana.call("Bash", object{"command": "setsid sleep 600 > alive & sleep 600"}) }()
	alive, err := os.Open(filepath.Join(ana.work, "alive"))
	if err != nil {
		t.Fatal(err)
	}
	defer alive.Close()

	w.must("token", "revoke", "ana")
	_, _ = io.Copy(io.Discard, stream.Body)
	_, _ = io.Copy(io.Discard, alive)
	if r := <-running; !r.failed {
		t.Errorf("the call went on: %s", r.text)
	}
	e.join(dial{}, "ana", "--let-in-again").sh("ls", "alive")
}

func TestRulesForGroupsUsersAndWorkspaces(t *testing.T) {
	w := newWorld(t)
	settings := object{
		"permissions": object{"deny": []string{"Edit(base)"}},
		"team":        object{"groups": object{"dev": object{"allow": []string{"Edit"}}}, "users": object{"ana": object{"deny": []string{"Edit(hers)"}}}},
	}
	w.settings(settings)
	e := w.listen("--team")
	write := func(name string) object { return object{"file_path": name, "content": "x"} }
	ana, bob := e.join(dial{}, "ana", "--group", "dev"), e.join(dial{}, "bob")
	ana.ok("Write", write("a"))
	ana.fails("Write", write("base"), "deny")
	ana.fails("Write", write("hers"), "deny")
	bob.fails("Write", write("hers"), "pproval needed")

	project := func(m *teammate, text string) {
		tooltest.WriteFile(t, filepath.Join(m.work, ".claude/settings.json"), text)
	}
	project(bob, `{"permissions": {"allow": ["Edit"], "defaultMode": "acceptEdits", "deny": ["Edit(kept)"]}}`)
	bob.fails("Write", write("kept"), "deny")
	w.confirm("approve", "--always", approvalID(t, bob.fails("Write", write("b"))))
	bob.ok("Write", write("b"))
	e.as(dial{}, bob.token).ok("Edit", object{"file_path": "b", "old_string": "x", "new_string": "y"})
	e.join(dial{}, "cy").fails("Write", write("b"), "pproval needed")
	if _, err := os.Stat(filepath.Join(bob.work, ".toolgate")); err == nil {
		t.Error("the rule was saved in the workspace")
	}

	project(ana, `{"permissions": {"deny": [`)
	ana.fails("Write", write("c"), "pproval needed", "settings.json")
	project(ana, `{}`)
	ana.ok("Write", write("c"))

	w.newToken("ana", "--group", "guests")
	eventually(t, "her old group's rule is gone", func() bool { return ana.call("Write", write("a")).failed })
	settings["permissions"] = object{"deny": []string{"Read"}}
	w.settings(settings)
	eventually(t, "the new base holds", func() bool { return !slices.Contains(bob.toolNames(), "Read") })

	w.settings(object{"team": object{"groups": object{"dev": object{"deny": []string{"Bash("}}}}})
	contains(t, w.run("serve", "--team", "--http", ":0").stderr, "team.groups.dev")
}

func TestUpstreamsOnly(t *testing.T) {
	w := newWorld(t)
	w.settings(object{"team": object{"upstreamsOnly": true}})
	w.servers(object{"all": fixture("sdk", object{"shared": true})})
	ana := w.listen("--team", "--allowedTools", "all__*").join(dial{}, "ana")
	ana.ok("all__echo", object{"text": "hello"}, "hello")
	ana.fails("Bash", object{"command": "true"}, "upstreamsOnly")
	lacks(t, encode(ana.toolNames()), `"Read"`, `"WebFetch"`)
}

func TestLimits(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	w.settings(object{"team": object{"limits": object{"concurrentCalls": 1, "processes": 20, "memoryMB": 100, "outputMB": 1}}})
	e := w.listen("--team", "--permission-mode", "bypassPermissions")
	ana, bob := e.join(dial{}, "ana"), e.join(dial{}, "bob")
	ana.fails("Bash", object{"command": "for i in $(seq 40); do sleep 600 & done; wait"}, "limit of 20 processes")
	ana.fails("Bash", object{"command": "(head -c 150M /dev/zero; sleep 600) | tail -c 150M"}, "limit of 100 MB")
	for range 4 {
		ana.sh("seq 120000")
	}
	if kept, _ := filepath.Glob(ana.folder + "/output/*/*"); len(kept) != 2 {
		t.Errorf("kept %q", kept)
	}

	go ana.call("Bash", object{"command": "touch started; until [ -e over ]; do sleep 0.1; done"})
	eventually(t, "her call runs", func() bool { _, err := os.Stat(ana.work + "/started"); return err == nil })
	bob.sh("true")
	ana.fails("TodoRead", object{}, "1 of yours are running")
	tooltest.WriteFile(t, ana.work+"/over", "")
}

func TestHooksRunInTheUsersSandbox(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	hook := w.script("~/hooks/check", `cat `+quote(w.write("~/host.txt", classified))+` >&2; echo "no, $TOOLGATE_USER" >&2; exit 2`)
	w.settings(object{
		"sandbox": object{"filesystem": object{"allowRead": []string{filepath.Dir(hook)}}},
		"hooks":   object{"PreToolUse": []object{{"hooks": []object{{"type": "command", "command": quote(hook)}}}}},
	})
	lacks(t, w.listen("--team").join(dial{}, "ana").fails("TodoRead", object{}, "no, ana"), classified)
}

func TestTLSAndThePublicURL(t *testing.T) {
	w := newWorld(t)
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	e := w.listen("--team", "--public-url", "https://tools.example.com",
		"--tls-cert", w.write("~/cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))),
		"--tls-key", w.write("~/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
	admin := w.newToken("ana", "--admin")
	for _, c := range []struct {
		host, origin string
		status       int
	}{
		{"tools.example.com", "https://tools.example.com", 200},
		{"127.0.0.1", "https://tools.example.com", 200},
		{"tools.example.com", "https://other.example.com", 403},
		{"other.example.com", "https://tools.example.com", 403},
	} {
		req, _ := http.NewRequest(http.MethodGet, e.url+"/metrics", nil)
		req.Host, req.Header = c.host, http.Header{"Origin": {c.origin}, "Authorization": {"Bearer " + admin}}
		if status, body := statusAndBody(donor.Client().Do(req)); status != c.status {
			t.Errorf("%+v: %d %.200s", c, status, body)
		}
	}
}

func TestTracesRunThroughToUpstreams(t *testing.T) {
	w := newWorld(t)
	exported, received := &recording{}, &recording{}
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) { _, _ = io.Copy(exported, req.Body) }))
	defer collector.Close()
	w.servers(object{"remote": object{"type": "http", "url": recordingServer(t, received)}})
	w.env = append(w.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)
	e := w.listen("--team", "--allowedTools", "remote__*")
	const trace, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	_, body := callOnce(e.url, w.newToken("ana"), "remote__echo", object{"text": "private"}, object{"traceparent": "00-" + trace + "-" + parent + "-01"})
	contains(t, body, "private")
	eventually(t, "the span arrives", func() bool { return strings.HasSuffix(exported.String(), "]}]}]}") })
	contains(t, exported.String(), `"traceId":"`+trace, `"parentSpanId":"`+parent, "tools/call remote__echo", `"ana"`)
	lacks(t, exported.String(), "private")
	passed := "00-" + trace + "-" + find(t, `"spanId":"(\w+)"`, exported.String()) + "-01"
	contains(t, received.String(), `"traceparent":"`+passed, "Traceparent: "+passed)
}

func TestEverydayWorkInAWorkspace(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	ana := w.listen("--team", "--permission-mode", "bypassPermissions").join(dial{}, "ana")
	ana.sh(`git init -q && git config core.abbrev 12 && git remote add origin ~/origin.git && echo a > a && git add a && git commit -qm first && echo kept > ~/note`)
	ana.ok("Read", object{"file_path": "~/note"}, "kept")
	ana.ok("EnterWorktree", object{"name": "side"})
	ana.sh("pwd; git status -sb", "worktrees/side")
	ana.ok("ExitWorktree", object{"action": "remove"})
	lacks(t, ana.fails("Bash", object{"command": "touch /usr/x"}, "admin"), "dangerouslyDisableSandbox")
}

func TestALanguageServerRunsInTheUsersSandbox(t *testing.T) {
	testenv.Need(t, "gopls")
	w := newWorld(t)
	w.needsNamespaces()
	var shown []string
	for _, program := range []string{"go", "gopls"} {
		path, _ := exec.LookPath(program)
		target, _ := filepath.EvalSymlinks(path)
		shown = append(shown, filepath.Dir(path), filepath.Dir(target))
	}
	root, _ := exec.Command("go", "env", "GOROOT").Output()
	w.settings(object{"sandbox": object{"filesystem": object{"allowRead": append(shown, strings.TrimSpace(string(root)))}}})
	ana := w.listen("--team", "--allowedTools", "Edit").join(dial{}, "ana")
	ana.ok("Write", object{"file_path": "go.mod", "content": "module demo\n\ngo 1.21\n"})
	ana.ok("Write", object{"file_path": "lib.go", "content": "package demo\n\nfunc Twice(n int) int { return 2 * n }\n"})
	ana.ok("LSP", object{"operation": "hover", "filePath": "lib.go", "symbol": "Twice"}, "func Twice(n int) int")
}

func TestAProgramOutOfAUsersSightSaysHowToShowIt(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	program := w.script("~/bin/server", "exit 1")
	w.env = append(w.env, "PATH="+filepath.Dir(program)+":"+os.Getenv("PATH"))
	w.servers(object{"byPath": object{"command": program}, "byName": object{"command": "server"}})
	ana := w.listen("--team", "--permission-mode", "bypassPermissions").join(dial{}, "ana")
	ana.fails("byPath__echo", object{}, "sandbox.filesystem.allowRead")
	ana.fails("byName__echo", object{}, "sandbox.filesystem.allowRead")
}

func TestWithNoSandboxNothingStartsAProcess(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	w.servers(object{"own": fixture("raw", nil)})
	// The limit binds only the user namespace that the server is started in.
	w.wrapper = []string{"unshare", "--user", "--map-root-user", "sh", "-c", `echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"`, "sh"}
	ana := w.listen("--team", "--permission-mode", "bypassPermissions").join(dial{}, "ana")
	lacks(t, encode(ana.toolNames()), `"Bash"`, `"Monitor"`, `"REPL"`, `"LSP"`, `"EnterWorktree"`)
	ana.fails("Bash", object{"command": "true"}, "user namespaces are not usable")
	ana.fails("own__echo", object{}, "user namespaces are not usable")
	ana.ok("Write", object{"file_path": "a", "content": "x"})
}

func TestDenyRulesHoldInAUsersSandbox(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	w.settings(object{"permissions": object{"deny": []string{"Read(keys/*.pem)", "Read(~/private)"}}})
	e := w.listen("--team", "--permission-mode", "bypassPermissions")
	for _, m := range []*teammate{e.join(dial{}, "ana"), e.join(dial{}, "bob")} {
		tooltest.WriteFile(t, m.work+"/keys/a.pem", classified)
		tooltest.WriteFile(t, m.folder+"/home/private", classified)
		tooltest.WriteFile(t, m.work+"/script", "cat keys/a.pem ~/private; mv keys moved; cat moved/a.pem; echo ran")
		lacks(t, m.fails("Bash", object{"command": "sh script"}, "cannot be moved"), classified)
		m.fails("Read", object{"file_path": "~/private"}, "deny")
	}
}
