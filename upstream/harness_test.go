package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// world is a hub with one server, "up", whose processes the test plays. It runs in a synctest bubble:
// each of its steps returns once everything has come to rest, and time passes only in wait.
type world struct {
	t     *testing.T
	hub   *Hub
	entry config.Server
	// answers has, by method, the results that a process gives by itself. The test answers the rest.
	answers map[string]string
	// startError, if set, is why no process starts.
	startError error

	mu        sync.Mutex // guards the fields below, and those of the processes and clients
	processes []*process
	starts    []time.Time
	// broadcast is the notifications that went to all of the account's clients.
	broadcast []string
}

const (
	modernHandshake = `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`
	legacyHandshake = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`
	someTools       = `{"tools":[{"name":"work","inputSchema":{"type":"object"}},{"name":"ask","inputSchema":{"type":"object"}}]}`
)

// inWorld runs a test in a new world.
func inWorld(t *testing.T, adjust func(*config.Server, *Options), test func(w *world)) {
	synctest.Test(t, func(t *testing.T) { test(newWorld(t, adjust)) })
}

// newWorld has a legacy stdio server, unless adjust changes that.
func newWorld(t *testing.T, adjust func(*config.Server, *Options)) *world {
	w := &world{t: t, entry: config.Server{Name: "up", Type: "stdio", ProtocolVersion: wire.Legacy}}
	w.answers = map[string]string{"initialize": legacyHandshake, "tools/list": someTools}
	options := Options{
		StateDir: t.TempDir(), Version: "1.0", Log: slog.New(slog.DiscardHandler),
		Roots:  func(context.Context) ([]byte, error) { return nil, errors.New("no client with roots") },
		Permit: func(*config.Server, string) error { return nil },
		Notify: func(method string, params []byte) {
			w.note(&w.broadcast, strings.TrimSpace(method+" "+string(params)))
		},
	}
	if adjust != nil {
		adjust(&w.entry, &options)
	}
	w.hub = w.newHub(options)
	return w
}

func (w *world) newHub(options Options) *Hub {
	hub := New(options)
	hub.openTransport = w.startProcess
	hub.Configure([]config.Server{w.entry}, nil, nil)
	w.t.Cleanup(func() {
		hub.Close()
		w.wait(time.Minute) // for the timers of goroutines that are ending
	})
	return hub
}

// restart stands for a new run of toolgate on the same state.
func (w *world) restart() {
	w.hub.Close()
	w.hub = w.newHub(w.hub.Options)
}

func (w *world) wait(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func (w *world) note(list *[]string, line string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	*list = append(*list, line)
}

// take empties a list of notes, and returns them.
func (w *world) take(list *[]string) []string {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	notes := *list
	*list = nil
	return notes
}

// process is one run of the server. It implements transport.
type process struct {
	w    *world
	conn *conn
	// received is every message that it was sent, and calls the ids of the tool calls that it has not answered.
	received, calls []string
	// frozen keeps it from answering anything by itself, and sendError from being sent anything.
	frozen    bool
	sendError error
	closed    bool
}

func (w *world) startProcess(_ context.Context, c *conn) (transport, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.starts = append(w.starts, time.Now())
	if w.startError != nil {
		return nil, w.startError
	}
	p := &process{w: w, conn: c}
	w.processes = append(w.processes, p)
	return p, nil
}

// process returns the run with this number, counting from 1.
func (w *world) process(number int) *process {
	w.t.Helper()
	if len(w.processes) < number {
		w.t.Fatalf("the server was started %d times, want %d", len(w.processes), number)
	}
	return w.processes[number-1]
}

func (w *world) wantStarts(want int) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.starts) != want {
		w.t.Fatalf("the server was started %d times, want %d", len(w.starts), want)
	}
}

func (p *process) send(_ context.Context, m *wire.Message, _ *call) error {
	if p.sendError != nil {
		return p.sendError
	}
	p.w.note(&p.received, string(m.Encode()))
	if m.Method == "tools/call" {
		p.w.note(&p.calls, string(m.ID))
	}
	if result, known := p.w.answers[m.Method]; known && !p.frozen {
		p.conn.receive(wire.Response(m.ID, []byte(result), nil).Encode(), nil)
	}
	return nil
}

func (*process) ready(string) {}

func (p *process) close() { p.closed = true }

// say has the process write a line.
func (p *process) say(line string) {
	p.conn.receive([]byte(line), nil)
	synctest.Wait()
}

// finish answers the oldest tool call that the process has not answered.
func (p *process) finish(text string) {
	p.w.t.Helper()
	if len(p.calls) == 0 {
		p.w.t.Fatal("the process has no call to answer")
	}
	id := p.calls[0]
	p.calls = p.calls[1:]
	p.say(`{"jsonrpc":"2.0","id":` + id + `,"result":{"content":[{"type":"text","text":"` + text + `"}]}}`)
}

// ask has the process put a question that names no call.
func (p *process) ask(message string) {
	p.say(`{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"` + message + `"}}`)
}

func (p *process) exit() {
	p.conn.fail(errors.New("it exited with status 1"))
	synctest.Wait()
}

// wantReceived checks the last message that the process was sent.
func (p *process) wantReceived(parts ...string) {
	p.w.t.Helper()
	wantIn(p.w.t, p.received[len(p.received)-1], parts...)
}

// client is one session of an account. It implements tool.Client, and accepts every question in its own name.
type client struct {
	w                *world
	account, session string
	params           string
	// heard is the questions and notifications that it was sent.
	heard []string
}

func (w *world) client(account, session string) *client {
	return &client{w: w, account: account, session: session, params: "{}"}
}

func (c *client) Capabilities() json.RawMessage { return []byte(`{"elicitation":{}}`) }
func (c *client) Params() json.RawMessage       { return []byte(c.params) }
func (c *client) Repeats() bool                 { return false }
func (c *client) TakesTask() bool               { return rawjson.Get(c.Params(), "task") != nil }
func (c *client) Session() string               { return c.session }
func (c *client) Patience() time.Duration       { return 0 }
func (c *client) LogLevel() string              { return "" }

func (c *client) Notify(_ context.Context, method string, params json.RawMessage) {
	c.w.note(&c.heard, method+" "+string(params))
}

func (c *client) Request(_ context.Context, requests map[string]tool.ClientRequest) (map[string]json.RawMessage, error) {
	answers := map[string]json.RawMessage{}
	for key, request := range requests {
		c.w.note(&c.heard, request.Method+" "+string(request.Params))
		answers[key] = fmt.Appendf(nil, `{"action":"accept","content":{"from":%q}}`, c.account)
	}
	return answers, nil
}

func (c *client) wantHeard(want ...string) {
	c.w.t.Helper()
	heard := c.w.take(&c.heard)
	if !slices.EqualFunc(heard, want, strings.Contains) {
		c.w.t.Errorf("%s heard %q, want %q", c.session, heard, want)
	}
}

func (c *client) toolCall(input string) *tool.Call {
	return &tool.Call{Input: []byte(input), Client: c, Conversation: tool.NewConversation(&tool.Account{Name: c.account})}
}

// pending is work in the background. Its outcome is "" until it has ended.
type pending struct {
	t       *testing.T
	stop    context.CancelFunc
	outcome string
}

func (w *world) begin(work func(context.Context) ([]byte, error)) *pending {
	ctx, cancel := context.WithCancel(w.t.Context())
	p := &pending{t: w.t, stop: cancel}
	go func() {
		result, err := work(ctx)
		w.mu.Lock()
		defer w.mu.Unlock()
		p.outcome = string(result)
		if err != nil {
			p.outcome = "error: " + err.Error()
		}
	}()
	synctest.Wait()
	return p
}

// call starts a call of one of the server's tools, as the pipeline would once it has allowed it.
func (c *client) call(name string) *pending { return c.callWith(name, "{}") }

func (c *client) callWith(name, input string) *pending {
	return c.w.begin(func(ctx context.Context) ([]byte, error) {
		found, err := c.w.hub.Lookup(ctx, "up__"+name)
		if found == nil {
			return nil, cmp.Or(err, errors.New("no such tool"))
		}
		plan, err := found.Prepare(ctx, c.toolCall(input))
		if err != nil {
			return nil, err
		}
		result, err := plan.Run(ctx)
		switch {
		case err != nil:
			return nil, err
		case result.ProtocolError != nil:
			return rawjson.Object{}.Add("error", result.ProtocolError).Bytes(), nil
		}
		return result.Raw, nil
	})
}

func (p *pending) cancel() {
	p.stop()
	synctest.Wait()
}

func (p *pending) want(parts ...string) {
	p.t.Helper()
	wantIn(p.t, p.outcome, parts...)
}

func (p *pending) wantRunning() {
	p.t.Helper()
	if p.outcome != "" {
		p.t.Fatalf("it has already ended: %s", p.outcome)
	}
}

// listed is the definitions of the tools that a client is shown.
func (w *world) listed() string {
	defer synctest.Wait()
	return string(w.listTools(w.t.Context()))
}

func (w *world) listTools(ctx context.Context) []byte {
	var definitions []json.RawMessage
	for _, t := range w.hub.Tools(ctx) {
		if t.Listed() {
			definitions = append(definitions, t.Definition())
		}
	}
	return rawjson.Array(definitions)
}

func (w *world) status() Status {
	statuses, err := w.hub.Statuses(w.t.Context(), false)
	if err != nil {
		w.t.Fatal(err)
	}
	return statuses[0]
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in %q", part, text)
		}
	}
}

func wantNotIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("%q is in %q", part, text)
		}
	}
}
