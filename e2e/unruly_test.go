//go:build linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

// serveUnruly is a legacy stdio server with one thread, which ignores cancellation. It notes each message in $HEARD.
func serveUnruly() {
	send := func(m *wire.Message) { fmt.Println(string(m.Encode())) }
	ask := &wire.Message{ID: []byte(`"q"`), Method: "elicitation/create", Params: []byte(`{"message":"private","requestedSchema":{"type":"object","properties":{}}}`)}
	changed := &wire.Message{Method: "notifications/tools/list_changed"}
	var awaitingAnswer []byte
	for lines := wire.NewReader(os.Stdin, 4096, 64<<20); ; {
		line, err := lines.Line()
		if err != nil {
			return
		}
		m, _ := wire.Parse(line)
		what, result := m.Method+rawjson.Text(m.Params, "name"), `{"content":[]}`
		appendLine(os.Getenv("HEARD"), what)
		switch what {
		case "server/discover": // as a slow starter would, it answers when initialize has come too
			awaitingAnswer = m.ID
			continue
		case "initialize":
			if awaitingAnswer != nil {
				send(wire.Response(awaitingAnswer, []byte(`{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`), nil))
				time.Sleep(50 * time.Millisecond)
			}
			result = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"logging":{}}}`
		case "tools/list":
			if os.Getenv("RESTLESS") != "" {
				send(changed)
			}
			result = `{"tools":[{"name":"ok"},{"name":"linger"},{"name":"ask"},{"name":"withdraw"},{"name":"busy"},{"name":"chat"},{"name":"remind"}]}`
		case "tools/calllinger":
			continue
		case "tools/callremind": // the lingering call speaks up
			send(&wire.Message{Method: "notifications/message", Params: []byte(`{"level":"error","data":"private"}`)})
		case "tools/callask":
			awaitingAnswer = m.ID
			send(ask)
			continue
		case "":
			m.ID, result = awaitingAnswer, encode(said(string(line)))
		case "tools/callwithdraw":
			send(&wire.Message{Method: "notifications/cancelled", Params: []byte(`{"requestId":"q"}`)})
		case "tools/callbusy":
			if rawjson.Get(m.Params, "arguments", "change") != nil {
				send(changed)
			}
			send(wire.Response(m.ID, []byte(result), nil))
			time.Sleep(time.Hour)
		case "tools/callchat":
			for range 300 {
				send(&wire.Message{Method: "notifications/message", Params: []byte(encode(object{"level": "error", "data": strings.Repeat("x", 100_000)}))})
			}
		}
		if m.ID != nil {
			send(wire.Response(m.ID, []byte(result), nil))
		}
	}
}

func unrulyWorld(t *testing.T, more object) *world {
	w := newWorld(t)
	more["HEARD"], more["protocolVersion"] = w.write("heard", ""), legacy
	w.servers(object{"up": fixture("unruly", more)})
	return w
}

// linger starts a call that is never answered, and returns once the server has it.
func (c *client) linger(w *world) (cancel func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	go c.CallTool(ctx, &mcp.CallToolParams{Name: "up__linger"}) //nolint:errcheck // it can only be cancelled
	eventually(c.t, "the call", func() bool { return strings.Contains(w.read("heard"), "linger") })
	return cancel
}

func TestACancelledCallsQuestionReachesNobodyElse(t *testing.T) {
	w := unrulyWorld(t, object{})
	e := w.listen(allowUp...)
	e.streamable(person(legacy, "A", &recording{})).linger(w)()
	eventually(t, "the cancellation", func() bool { return strings.Contains(w.read("heard"), "cancelled") })
	asked := &recording{}
	b := e.streamable(person(legacy, "B", asked))
	b.ok("up__ask", nil, "cannot tell")
	if asked.String() != "" {
		t.Errorf("B was asked %q, which A's call may have caused", asked)
	}
	// No length of time clears A's call. Only a new process can ask B.
	b.ok("up__ask", nil, "form-of-B")
	if starts := strings.Count(w.read("heard"), "initialize\n"); starts != 2 {
		t.Errorf("the server was started %d times, want 2", starts)
	}
}

func TestACancelledCallsLogsAreNotTakenForAnothers(t *testing.T) {
	w := unrulyWorld(t, object{})
	e := w.listen(allowUp...)
	e.streamable(dial{}).linger(w)()
	eventually(t, "the cancellation", func() bool { return strings.Contains(w.read("heard"), "cancelled") })
	lacks(t, e.request("POST", "/mcp", callLine(1, "up__remind", "{}"), e.session()).body, "private", "error")
}

func TestACancelledCallDoesNotSilenceItsOwnClient(t *testing.T) {
	w := unrulyWorld(t, object{})
	c := w.stdio(person(legacy, "A", &recording{}), allowUp...)
	c.linger(w)()
	eventually(t, "the cancellation", func() bool { return strings.Contains(w.read("heard"), "cancelled") })
	c.ok("up__ask", nil, "form-of-A")
	c.ok("up__ask", nil, "form-of-A")
	if starts := strings.Count(w.read("heard"), "initialize\n"); starts != 1 {
		t.Errorf("the server was started %d times, want 1", starts)
	}
}

func TestASharedServerAsksNoUserWhileAnotherHasACall(t *testing.T) {
	w := unrulyWorld(t, object{"shared": true})
	w.settings(object{"team": object{"upstreamsOnly": true}})
	e, asked := w.listen(append(allowUp, "--team", "--drain", "0s")...), &recording{}
	cancel := e.join(person(legacy, "ana", asked), "ana").linger(w)
	bob := e.join(person(legacy, "bob", asked), "bob")
	bob.ok("up__ask", nil, "cannot tell")
	if asked.String() != "" {
		t.Errorf("somebody was asked %q", asked)
	}
	cancel()
	eventually(t, "the cancellation", func() bool { return strings.Contains(w.read("heard"), "cancelled") })
	bob.ok("up__ask", nil, "form-of-bob")
}

func TestAServerCanWithdrawItsQuestion(t *testing.T) {
	w := unrulyWorld(t, object{})
	var shown, dismissed atomic.Bool
	c := w.stdio(dial{options: mcp.ClientOptions{ElicitationHandler: func(ctx context.Context, _ *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		shown.Store(true)
		<-ctx.Done()
		dismissed.Store(true)
		return nil, ctx.Err()
	}}}, allowUp...)
	go c.CallTool(t.Context(), &mcp.CallToolParams{Name: "up__ask"}) //nolint:errcheck // it can only be cancelled
	eventually(t, "the form", shown.Load)
	c.ok("up__withdraw", nil)
	eventually(t, "its dismissal", dismissed.Load)
}

func TestAHungServerCannotOutlastItsTimeoutAndIsRestarted(t *testing.T) {
	c := unrulyWorld(t, object{"timeout": 1500}).stdio(dial{}, allowUp...)
	c.ok("up__busy", nil)
	var calls sync.WaitGroup
	for range 2 { // the second finds the first still being written
		calls.Go(func() {
			c.fails("up__ok", object{"text": strings.Repeat("more than a pipe holds", 10_000)}, "did not answer within 1.5s", "may have had its effect")
		})
	}
	calls.Wait()
	eventually(t, "a new process", func() bool { return !c.call("up__ok", nil).failed })
}

func TestABusyServersChangeHoldsUpNoList(t *testing.T) {
	c := unrulyWorld(t, object{"timeout": 1500}).stdio(dial{}, allowUp...)
	c.ok("up__busy", object{"change": true})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // short of when toolgate gives up on the server's list
	defer cancel()
	if _, err := c.ListTools(ctx, nil); err != nil {
		t.Fatal(err)
	}
	c.fails("up__ok", nil, "did not answer within 1.5s")
}

func TestAServerThatAlwaysAnnouncesAChangeIsNotAskedWithoutPause(t *testing.T) {
	w := unrulyWorld(t, object{"RESTLESS": "1"})
	c := w.stdio(dial{}, allowUp...)
	started := time.Now()
	const calls = 50
	for range calls {
		c.ok("up__ok", nil)
	}
	if lists, most := strings.Count(w.read("heard"), "tools/list"), calls+25+2*int(time.Since(started).Seconds()); lists > most {
		t.Errorf("it was asked for its list %d times, want at most %d", lists, most)
	}
}

func TestAClientThatStopsReadingHoldsUpNobody(t *testing.T) {
	w := unrulyWorld(t, object{"timeout": 25_000})
	e := w.listen(append(allowUp, "--drain", "0s")...)
	stalled := e.session()
	e.request("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"logging/setLevel","params":{"level":"debug"}}`, stalled)
	req, _ := http.NewRequest(http.MethodGet, e.url+"/mcp", nil)
	req.Header = http.Header{"Accept": {"text/event-stream"}, "Mcp-Session-Id": {stalled["Mcp-Session-Id"]}}
	unread, err := bearer(token).Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Body.Close()
	// With two callers, the server's logs belong to neither, and go to every client.
	defer e.streamable(dial{}).linger(w)()
	e.streamable(dial{version: modern}).ok("up__chat", nil)
}

func TestACallCutShortByShutdownSaysSo(t *testing.T) {
	w := unrulyWorld(t, object{})
	p := w.pipe(append(allowUp, "--drain", "0s")...)
	p.exchange(initialize)
	p.send(callLine(1, "up__linger", "{}"))
	eventually(t, "the call", func() bool { return strings.Contains(w.read("heard"), "linger") })
	p.in.Close()
	contains(t, p.response(), "shutdown", "may have had its effect")
}

func TestAServerThatTakesBothHandshakesIsSpokenToAsLegacy(t *testing.T) {
	w := newWorld(t)
	w.servers(object{"up": fixture("unruly", nil)})
	contains(t, w.must("mcp", "list", "--json"), "2025-06-18")
}

func TestASubscriptionSurvivesAChangedEntry(t *testing.T) {
	w := newWorld(t)
	w.servers(object{"up": fixture("sdk", nil)})
	var updates atomic.Int32
	c := w.stdio(dial{options: mcp.ClientOptions{ResourceUpdatedHandler: func(context.Context, *mcp.ResourceUpdatedNotificationRequest) { updates.Add(1) }}}, allowUp...)
	pid := c.ok("up__pid", nil)
	if err := c.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "memo://one"}); err != nil {
		t.Fatal(err)
	}
	w.servers(object{"up": fixture("sdk", object{"CHANGED": "1"})})
	eventually(t, "the old server's end", func() bool { return !isRunning(pid) })
	eventually(t, "an update", func() bool { c.call("up__touch", nil); return updates.Load() > 0 })
}

func TestSubscriptionsObeyTheRules(t *testing.T) {
	w := newWorld(t)
	w.servers(object{"up": fixture("sdk", nil)})
	w.must("mcp", "list")
	for rule, uri := range map[string]string{"mcp__up": "memo://one", "Read(./.env)": "file://" + w.path(".env")} {
		err := w.stdio(dial{}, "--disallowedTools", rule).Subscribe(t.Context(), &mcp.SubscribeParams{URI: uri})
		contains(t, fmt.Sprint(err), "rule")
	}
}

func TestMistakesInAServersEntryAreNamed(t *testing.T) {
	w := newWorld(t)
	w.servers(object{"folder": fixture("sdk", object{"cwd": "gone"}), "line": object{"command": "npx -y server"}})
	contains(t, w.run("mcp", "list").stdout, `its "cwd" cannot be used`, `put arguments in "args"`)
}
