//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/tool/tooltest"
)

// contained connects a client in mode contained.
func (w *world) contained(d dial, args ...string) *client {
	w.t.Helper()
	needSandbox(w)
	return w.stdio(d, append([]string{"--permission-mode", "contained"}, args...)...)
}

// internet stands in for every host. toolgate reaches it as its own proxy, so no name is looked up.
type internet struct {
	// requests counts those that have arrived.
	requests atomic.Int64
}

func (w *world) withInternet(handler http.Handler) *internet {
	site := httptest.NewServer(handler)
	w.t.Cleanup(site.Close)
	return w.withSite(site)
}

func (w *world) withSite(site *httptest.Server) *internet {
	n := &internet{}
	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		n.requests.Add(1)
		if r.Method != http.MethodConnect {
			site.Config.Handler.ServeHTTP(out, r)
			return
		}
		client, buffered, _ := http.NewResponseController(out).Hijack()
		defer client.Close()
		server, err := net.Dial("tcp", site.Listener.Addr().String())
		if err != nil {
			return
		}
		defer server.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(server, buffered)
			server.Close()
		}()
		_, _ = io.Copy(client, server)
	}))
	w.t.Cleanup(proxy.Close)
	w.env = append(w.env, "HTTP_PROXY="+proxy.URL, "HTTPS_PROXY="+proxy.URL)
	return n
}

var sayHost = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "this is ", r.Host) })

func TestLocalWorkRunsUnaskedWhenContained(t *testing.T) {
	w := newWorld(t)
	w.write(".env", "KEY=private-value")
	w.write("~/.ssh/id", "private-value")
	w.write("~/other/readme", "plain words")
	w.repository()
	p := &answerer{decision: "once"}
	c := w.contained(p.dial(legacy), "--disallowedTools", "Read(.env)")
	c.ok("Write", object{"file_path": "run.sh", "content": "echo built > out"})
	c.ok("Bash", shell(`sh run.sh && X=$(echo git) && $X add run.sh && git commit -qm run && cat ~/other/readme`), "plain words")
	c.ok("Read", object{"file_path": "~/other/readme"}, "plain words")
	lacks(t, c.ok("Grep", object{"pattern": "words|private", "path": w.home, "output_mode": "content"}, "plain words"), "private-value")
	c.fails("Read", object{"file_path": ".env"}, "Refused")
	p.wasAsked(t)

	c.ok("Read", object{"file_path": "~/.ssh/id"})
	p.wasAsked(t, ".ssh/id")
	c.ok("Bash", shell("echo x > ~/other/new"))
	p.wasAsked(t, "other/new")
	c.ok("Write", object{"file_path": ".vscode/tasks.json", "content": "{}"})
	p.wasAsked(t, "protected")
}

func TestWithNoSandboxContainedAsksAndSaysWhy(t *testing.T) {
	w := newWorld(t)
	c := w.stdio(dial{}, "--permission-mode", "contained", "--no-sandbox")
	c.ok("Write", object{"file_path": "run.sh", "content": "true"})
	c.fails("Bash", shell("sh run.sh"), "Approval needed", "the sandbox is switched off")
	contains(t, w.run("doctor", "--permission-mode", "contained", "--no-sandbox").stdout, "asks as acceptEdits")
}

func TestTheFirstConnectionToAHostAsks(t *testing.T) {
	testenv.Need(t, "curl")
	for name, curl := range map[string]string{"proxy": "curl -fsS ", "tunnel": "curl -fsSp ", "no proxy": "curl -fsS --noproxy '*' "} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.withInternet(sayHost)
			p := &answerer{decision: "once"}
			c := w.contained(p.dial(legacy))
			for range 2 {
				c.ok("Bash", shell(curl+"http://a.example/ && "+curl+"http://a.example/"), "this is a.examplethis is a.example")
				p.wasAsked(t, "Connect to a.example", "curl")
			}
			p.decision = "session"
			c.ok("Bash", shell(curl+"http://a.example/"))
			p.wasAsked(t, "WebFetch(domain:a.example)")
			c.ok("Bash", shell(curl+"http://a.example/other"))
			p.wasAsked(t)
			contains(t, w.must("audit", "--json"), `"a.example"`)

			p.decision = "always"
			c.ok("Bash", shell(curl+"http://b.example/"))
			p.wasAsked(t, "all your projects")
			elsewhere := []string{"-C", tooltest.TempDir(t), "--permission-mode", "contained"}
			w.stdio(dial{}, elsewhere...).ok("Bash", shell(curl+"http://b.example/"), "this is b.example")
			contains(t, w.must(append(elsewhere, "check", "WebFetch", `{"url": "https://b.example/"}`)...), "allow")
		})
	}
}

func TestNothingLeavesUnasked(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "curl", "python3")
	outside := w.withInternet(sayHost)
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer udp.Close()
	c := w.contained(dial{}, "--allowedTools", "Bash", "--disallowedTools", "WebFetch(domain:never.example)")

	refusal := c.fails("Bash", shell("curl -fsS http://a.example/"), "Approval needed", "a.example")
	c.fails("Bash", shell("curl -fsS --noproxy '*' http://c.example/"), "Approval needed", "c.example")
	c.fails("Bash", shell("curl -fsS --noproxy '*' http://192.0.2.7/"), "Approval needed", "192.0.2.7")
	c.fails("Bash", shell("curl -fsS http://never.example/"), "WebFetch(domain:never.example)")
	c.ok("Bash", shell(`python3 -c 'import socket; print(socket.gethostbyname("data.a.example"))'`), "198.18.")
	c.ok("Bash", shell("echo leak > /dev/udp/"+strings.Replace(udp.LocalAddr().String(), ":", "/", 1)))
	if outside.requests.Load() != 0 {
		t.Error("a request got out")
	}
	_, _ = udp.WriteTo([]byte("last"), udp.LocalAddr())
	packet := make([]byte, 4)
	_, _, _ = udp.ReadFrom(packet)
	if string(packet) != "last" {
		t.Errorf("a datagram got out: %q", packet)
	}

	w.confirm("approve", approvalID(t, refusal))
	c.ok("Bash", shell("curl -fsS http://a.example/"), "this is a.example")
}

func TestAServiceOnTheHostAsksByPort(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "curl")
	service, other := httptest.NewServer(sayHost), httptest.NewServer(sayHost)
	defer service.Close()
	defer other.Close()
	name := strings.Replace(service.URL, "http://127.0.0.1", "localhost", 1)
	p := &answerer{decision: "session"}
	c := w.contained(p.dial(legacy), "--allowedTools", "WebFetch")

	c.fails("Bash", shell("curl -fsS http://"+tooltest.FreeAddress(t)))
	p.wasAsked(t)
	c.ok("Bash", shell("curl -fsS "+service.URL), "this is")
	p.wasAsked(t, name)
	c.ok("Bash", shell("curl -fsS http://"+name), "this is")
	c.ok("WebFetch", object{"url": service.URL}, "this is")
	p.wasAsked(t)
	c.ok("WebFetch", object{"url": other.URL}, "this is")
	p.wasAsked(t, "localhost:")
}

func TestTheConversationsOwnServerNeedsNoQuestion(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "curl", "python3")
	w.write("index.html", "<p>under development")
	address := tooltest.FreeAddress(t)
	_, port, _ := strings.Cut(address, ":")
	c := w.contained(dial{})
	c.ok("Bash", object{"command": "python3 -m http.server " + port, "run_in_background": true})
	c.ok("Bash", shell("curl -fsS --retry 50 --retry-connrefused --retry-delay 1 http://localhost:"+port), "under development")
	c.ok("Bash", shell("for host in $(uname -n) $(hostname -I | grep -oE '([0-9]+\\.){3}[0-9]+'); do curl -fsS $host:"+port+" || exit; done"), "under development")
	c.ok("WebFetch", object{"url": "http://localhost:" + port}, "under development")
	contains(t, w.sh("curl -fsS http://"+address), "under development")

	c.ok("TaskStop", object{"task_id": "bash-1"})
	eventually(t, "the port is given back", func() bool {
		listener, err := net.Listen("tcp", address)
		return err == nil && listener.Close() == nil
	})
}

func TestAStrictListIsNotOpenedByAnAnswer(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "curl")
	w.withInternet(sayHost)
	w.settings(object{"sandbox": object{"network": object{"allowedDomains": []string{"a.example"}, "strictAllowlist": true}}})
	p := &answerer{decision: "once"}
	c := w.contained(p.dial(legacy))
	c.ok("Bash", shell("curl -fsS http://a.example/; curl -fsS --noproxy '*' http://a.example/"), "this is a.examplethis is a.example")
	c.fails("Bash", shell("curl -fsS http://b.example/"), "allowedDomains")
	p.wasAsked(t)
}

func TestDoctorAndSuggestSayWhatContainedWouldSave(t *testing.T) {
	w := newWorld(t)
	needSandbox(w)
	c := w.stdio(dial{})
	for _, command := range []string{"make", "make", "npm test", "echo x > ~/elsewhere"} {
		c.fails("Bash", shell(command), "Approval needed")
	}
	contains(t, w.must("audit", "suggest"), "saved 2 of 3 prompts")
	contains(t, w.run("doctor").stdout, "saved 2 of 3 prompts")
}

func TestAnEditsApprovalCanCoverAllEdits(t *testing.T) {
	w := newWorld(t)
	p := &answerer{decision: "edits"}
	c := w.stdio(p.dial(legacy))
	c.ok("Write", object{"file_path": "a", "content": "1"})
	p.wasAsked(t, "all edits in the workspace")
	c.ok("Write", object{"file_path": "deep/b", "content": "2"})
	p.wasAsked(t)
	p.decision = "once"
	c.ok("Write", object{"file_path": ".vscode/tasks.json", "content": "{}"})
	p.wasAsked(t, "protected")
}

func TestNodeFetchesWithNoWarning(t *testing.T) {
	testenv.Need(t, "node")
	w := newWorld(t)
	w.withInternet(sayHost)
	p := &answerer{decision: "once"}
	fetch := shell(`node -e 'fetch("http://a.example/").then(r => r.text()).then(console.log)'`)
	lacks(t, w.contained(p.dial(legacy)).ok("Bash", fetch, "this is a.example"), "Warning")
	p.wasAsked(t, "Connect to a.example")
}

func TestACommandInTheBackgroundAsksThroughALaterCall(t *testing.T) {
	testenv.Need(t, "curl")
	service := httptest.NewServer(sayHost)
	defer service.Close()
	connect := "until test -e go; do sleep 0.02; done; curl -sS " + service.URL + " > reply 2>&1; touch done"
	const await = "touch go; until test -e done; do sleep 0.02; done; cat reply; rm go done"
	w := newWorld(t)
	for _, version := range []string{legacy, modern} {
		p := &answerer{decision: "once"}
		c := w.contained(p.dial(version))
		c.ok("Bash", shell("("+connect+") &"))
		c.ok("Bash", shell(await), "this is")
		p.wasAsked(t, "Connect to localhost:")

		// Now no call is open when it connects.
		c.ok("Bash", object{"command": connect, "run_in_background": true})
		w.write("go", "")
		eventually(t, "it waits", func() bool { return strings.Contains(w.must("approvals"), "localhost:") })
		c.ok("Bash", shell(await), "this is")
		p.wasAsked(t, "Connect to localhost:")
	}

	alone := w.contained(dial{})
	alone.ok("Bash", shell("("+connect+") &"))
	alone.ok("Bash", shell(await), "could not do this: Connect to localhost:", "toolgate approve")
}

func TestACopyLeavesADeniedFileOut(t *testing.T) {
	w := newWorld(t)
	w.write(".env", "KEY=private-value")
	w.write("a.txt", "plain words")
	c := w.contained(dial{}, "--disallowedTools", "Read(.env)")
	c.fails("Bash", shell(`cp -r . "$TMPDIR/copy"`), ".env': Permission denied", "the sandbox hides the original")
	lacks(t, c.ok("Bash", shell(`ls -A "$TMPDIR/copy"`), "a.txt"), ".env")
	lacks(t, c.ok("Bash", shell(`tar cf "$TMPDIR/all.tar" . 2>/dev/null && tar tf "$TMPDIR/all.tar"`), "a.txt"), ".env")
	// Loaders of .env look before they read, and fail if it is a file that they cannot.
	w.script("load.sh", "if [ -f .env ]; then . ./.env; fi")
	c.ok("Bash", shell("./load.sh"))
}

func TestACdThatMayFailIsNoReasonToAsk(t *testing.T) {
	w := newWorld(t)
	w.write("../out", "kept")
	c := w.contained(dial{})
	c.ok("Bash", shell("mkdir build && cd build && touch a; cd ..; rm -r build; echo done > log"))
	w.holds("log", "done\n")
	c.fails("Bash", shell("mkdir log && cd log; cd ..; echo lost > out"), "The sandbox refused")
	w.holds("../out", "kept")
}
