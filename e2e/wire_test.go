//go:build linux

package e2e

import (
	"context"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestBadInputGetsAnErrorAndTheServerGoesOn(t *testing.T) {
	cases := []struct{ line, want string }{
		{`{"jsonrpc":"2.0","id":1,"method":`, `"code":-32700`},
		{`hello`, `"code":-32700`},
		{`[]`, `"code":-32600`},
		{`[` + strings.Repeat(`{},`, 1024) + `{}]`, `1 to 1024 messages`},
		{`{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":"` + strings.Repeat("x", 256<<10) + `"}}`, `limit of 256 KiB`},
		{`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"cursor":"made-up"}}`, `"code":-32602`},
		{callLine(1, "ToolSearch", `{"query":"`+strings.Repeat("x", 5000)+`"}`), `limit of 4096 bytes`},
		{`{"id":1,"method":"tools/list"}`, `jsonrpc`},
		{`{"jsonrpc":"2.0","id":{},"method":"tools/list"}`, `its id must be`},
		{`{"jsonrpc":"2.0","id":1,"method":"tools/list","method":"ping"}`, `twice`},
		{`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":[1]}`, `params must be an object`},
		{`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":7}}`, `needs a name`},
		{`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"Glob","name":"Bash"}}`, `twice`},
		{`{"jsonrpc":"2.0","id":1,"method":"no/such"}`, `no/such`},
		{callLine(1, "Raed", `{}`), `did you mean Read?`},
		{callLine(1, "Read", `"x"`), `must be a JSON object`},
		{callLine(1, "Read", `{"file_path":7}`), `file_path must be of type string, not integer`},
		{callLine(1, "Read", `{"File_path":"x"}`), `unknown parameter`},
		{callLine(1, "Read", `{"file_path":"a","file_\u0070ath":"b"}`), `appears twice`},
		{callLine(1, "Read", `{}`), `file_path is required`},
		{callLine(1, "Read", `{"x":`+strings.Repeat("[", 100_000)+strings.Repeat("]", 100_000)+`}`), `"id":1,"error":{"code":-32700,"message":"the message is nested deeper`},
		{callLine(1, "Write", `{"content":"`+strings.Repeat("x", 17<<20)+`"}`), `larger than the limit of 16 MiB`},
	}
	w := newWorld(t)
	w.write("a.txt", "still here")
	p, e := w.pipe(), w.listen()
	contains(t, p.exchange(callLine(1, "Read", `{}`)), "send initialize before")
	p.exchange(initialize)
	session := e.session()
	for _, c := range cases {
		contains(t, p.exchange(c.line), c.want)
		contains(t, e.request("POST", "/mcp", c.line, session).body, c.want)
	}
	p.send(`{"jsonrpc":"2.0","method":"notifications/initialized","params":[]}`) // a notification is never answered
	read := callLine(2, "Read", `{"file_path":"a.txt"}`)
	contains(t, p.exchange(read+"\r"), "still here")
	contains(t, e.request("POST", "/mcp", read, session).body, "still here")

	batch := `[` + read + `,{"jsonrpc":"2.0","id":3,"method":"ping"}]`
	contains(t, p.exchange(batch), `[{"jsonrpc":"2.0","id":2,`, `still here`, `"id":3`)
	contains(t, e.request("POST", "/mcp", batch, session).body, `[{"jsonrpc":"2.0","id":2,`, `"id":3`)
}

func TestHTTPChecks(t *testing.T) {
	w := newWorld(t)
	e := w.listen("--allow-origin", "https://app.example", "--allow-host", "gate.example")
	for _, c := range []struct {
		method, path string
		headers      headers
		want         int
	}{
		{"POST", "/mcp", nil, http.StatusOK},
		{"POST", "/mcp", headers{"Authorization": ""}, http.StatusUnauthorized},
		{"POST", "/mcp", headers{"Authorization": "Bearer wrong"}, http.StatusUnauthorized},
		{"GET", "/sse", headers{"Authorization": ""}, http.StatusUnauthorized},
		{"GET", "/metrics", headers{"Authorization": ""}, http.StatusUnauthorized},
		{"POST", "/mcp", headers{"Host": "rebound.example"}, http.StatusForbidden},
		{"POST", "/mcp", headers{"Host": "gate.example"}, http.StatusOK},
		{"POST", "/mcp", headers{"Origin": "https://other.example"}, http.StatusForbidden},
		{"GET", "/sse", headers{"Origin": "null"}, http.StatusForbidden},
		{"POST", "/mcp", headers{"Origin": "https://app.example"}, http.StatusOK},
		{"POST", "/mcp", headers{"Content-Type": "text/plain"}, http.StatusUnsupportedMediaType},
		{"POST", "/mcp", headers{"Mcp-Session-Id": "made-up"}, http.StatusNotFound},
		{"POST", "/sse?sessionid=made-up", nil, http.StatusNotFound},
		{"GET", "/healthz", headers{"Authorization": ""}, http.StatusOK},
		{"GET", "/readyz", headers{"Authorization": ""}, http.StatusOK},
	} {
		if got := e.request(c.method, c.path, initialize, c.headers); got.status != c.want {
			t.Errorf("%s %s %v: %d %s, want %d", c.method, c.path, c.headers, got.status, got.body, c.want)
		}
	}
	e.streamable(dial{}).ok("Glob", object{"pattern": "*"})
	contains(t, e.request("GET", "/metrics", "", nil).body, `toolgate_calls_total{decision="allow",outcome="ok",tool="Glob"} 1`)

	mismatched := e.request("POST", "/mcp", modernCall(1, "Bash", `{"command":"true"}`, ""), headers{"Mcp-Protocol-Version": modern, "Mcp-Method": "tools/call", "Mcp-Name": "Glob"})
	contains(t, mismatched.body, `"code":-32020`)
	contains(t, w.run("serve", "--http", "0.0.0.0:0", "--no-auth").stderr, "loopback")
}

func TestAStoredTokenIsMadeOnce(t *testing.T) {
	w := newWorld(t)
	w.env = []string{"TOOLGATE_TOKEN="}
	first, second := w.listen(), w.listen()
	stored := strings.TrimSpace(w.read("~/.local/state/toolgate/token"))
	for _, e := range []*endpoint{first, second} {
		if got := e.request("POST", "/mcp", initialize, headers{"Authorization": "Bearer " + stored}); got.status != http.StatusOK {
			t.Errorf("the stored token got %d", got.status)
		}
		if got := e.request("POST", "/mcp", initialize, headers{"Authorization": "Bearer "}); got.status != http.StatusUnauthorized {
			t.Errorf("an empty token got %d", got.status)
		}
	}
	for _, name := range []string{"~/.local/state/toolgate", "~/.local/state/toolgate/token"} {
		if info, err := os.Stat(w.path(name)); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", name, info.Mode(), err)
		}
	}
}

func TestProgressAndCancellation(t *testing.T) {
	everyTransport(t, func(t *testing.T, w *world, open func(dial, ...string) *client) {
		progress := &recording{}
		c := open(dial{options: mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			_, _ = progress.Write([]byte(r.Params.Message))
		}}}, "--allowedTools", "Bash")
		ctx, cancel := context.WithCancel(t.Context())
		params := &mcp.CallToolParams{Name: "Bash", Arguments: object{"command": "echo early; sleep 600"}}
		params.SetProgressToken("p")
		go func() { _, _ = c.CallTool(ctx, params) }()
		eventually(t, "progress", func() bool { return strings.Contains(progress.String(), "early") })
		cancel()
		eventually(t, "cancellation", func() bool { return strings.Contains(w.must("audit"), "cancelled") })
		c.ok("Bash", object{"command": "echo next"}, "next")
	})
}

func TestShutdownDrainsCallsAndLeavesNoChild(t *testing.T) {
	w := newWorld(t)
	e := w.listen("--allowedTools", "Bash", "--no-sandbox")
	session := e.session()
	e.request("POST", "/mcp", callLine(1, "Bash", `{"command":"echo $$ > job; exec sleep 600","run_in_background":true}`), session)
	answered := make(chan answer)
	go func() {
		answered <- e.request("POST", "/mcp", callLine(2, "Bash", `{"command":"touch started; until [ -e go ]; do sleep 0.01; done; echo finished"}`), session)
	}()
	eventually(t, "the calls", func() bool { return w.exists("started") && w.read("job") != "" })
	_ = e.cmd.Process.Signal(syscall.SIGTERM)
	eventually(t, "draining", func() bool { return e.request("GET", "/readyz", "", nil).status == http.StatusServiceUnavailable })
	w.write("go", "")
	contains(t, (<-answered).body, "finished")
	<-e.exited
	if !e.cmd.ProcessState.Success() {
		t.Errorf("it ended with %v", e.cmd.ProcessState)
	}
	eventually(t, "the job's end", func() bool { return !isRunning(strings.TrimSpace(w.read("job"))) })
}

func TestPipedRequestsAreAnsweredBeforeExit(t *testing.T) {
	w := newWorld(t)
	cmd := w.command("serve")
	cmd.Stdin = strings.NewReader(initialize + "\n" + callLine(1, "Bash", `{"command":"echo piped"}`))
	contains(t, w.finish(cmd).stdout, `"serverInfo"`, `piped`)
}

func TestConversationsKeepTheirOwnDirectory(t *testing.T) {
	w := newWorld(t)
	w.write("sub/x", "")
	e := w.listen()
	named := func(name string) *client {
		return w.connect(dial{version: modern}, &mcp.StreamableClientTransport{
			Endpoint: e.url + "/mcp", HTTPClient: &http.Client{Transport: headers{"Authorization": "Bearer " + token, "Toolgate-Conversation": name}},
		})
	}
	session, pwd := e.streamable(dial{}), object{"command": "pwd"}
	named("a").ok("Bash", object{"command": "cd sub"})
	session.ok("Bash", object{"command": "cd sub"})
	named("a").ok("Bash", pwd, "/sub")
	session.ok("Bash", pwd, "/sub")
	lacks(t, named("b").ok("Bash", pwd)+e.streamable(dial{}).ok("Bash", pwd), "/sub")
}

func TestStartedAtHomeTheWorkspaceIsTheClientsRoot(t *testing.T) {
	for _, version := range []string{legacy, modern} {
		t.Run(version, func(t *testing.T) {
			w := newWorld(t)
			w.write("a.txt", "found")
			w.write("b.txt", "kept")
			w.write(".claude/settings.json", `{"permissions": {"deny": ["Read(./b.txt)"]}}`)
			start := func(roots ...*mcp.Root) *client {
				cmd := w.command("serve")
				cmd.Dir = w.home
				return w.connect(dial{version: version, roots: roots}, &mcp.CommandTransport{Command: cmd})
			}
			start().fails("Read", object{"file_path": w.path("a.txt")}, "no workspace", "-C")
			c := start(&mcp.Root{URI: "file://" + w.dir})
			c.ok("Read", object{"file_path": "a.txt"}, "found")
			c.fails("Read", object{"file_path": "b.txt"}, "Read(./b.txt)")
		})
	}
}
