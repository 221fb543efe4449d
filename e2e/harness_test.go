//go:build linux

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/tool/tooltest"
)

const (
	legacy = "2025-11-25"
	modern = "2026-07-28"
	token  = "a-token-for-tests"
	// patience bounds every wait, so that a fault fails a test and does not hang it.
	patience = 60 * time.Second
)

// object is JSON written in a test.
type object = map[string]any

// world is a user with a scratch home, a project, and nothing else in the environment.
type world struct {
	t         *testing.T
	home, dir string
	// env is added to the environment of each command.
	env []string
	// program is the toolgate that is run.
	program string
	// wrapper is a command through which toolgate is started.
	wrapper []string
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	dependOnSources()
	root := tooltest.TempDir(t)
	w := &world{t: t, program: binary, home: filepath.Join(root, "home"), dir: filepath.Join(root, "project")}
	for _, dir := range []string{w.home, w.dir} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return w
}

// path is a name in the project, or with "~/" in the home.
func (w *world) path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(w.home, rest)
	}
	return filepath.Join(w.dir, name)
}

func (w *world) write(name, content string) string {
	w.t.Helper()
	return tooltest.WriteFile(w.t, w.path(name), content)
}

// script writes an executable shell script.
func (w *world) script(name, body string) string {
	w.t.Helper()
	path := w.write(name, "#!/bin/sh\n"+body+"\n")
	if err := os.Chmod(path, 0o755); err != nil {
		w.t.Fatal(err)
	}
	return path
}

// read returns a file's content, or "" if there is none.
func (w *world) read(name string) string {
	data, _ := os.ReadFile(w.path(name))
	return string(data)
}

func (w *world) exists(name string) bool {
	_, err := os.Lstat(w.path(name))
	return err == nil
}

// settings writes the user's own settings, which need no trust.
func (w *world) settings(settings object) {
	w.t.Helper()
	w.write("~/.config/toolgate/settings.json", encode(settings))
}

// servers writes the user's own list of servers.
func (w *world) servers(servers object) {
	w.t.Helper()
	w.write("~/.config/toolgate/mcp.json", encode(object{"mcpServers": servers}))
}

var quote = tooltest.Quote

func encode[T any](value T) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// command prepares toolgate to run in the project, with no controlling terminal.
func (w *world) command(args ...string) *exec.Cmd {
	argv := slices.Concat(w.wrapper, []string{w.program}, args)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = w.dir
	cmd.Env = slices.Concat([]string{"HOME=" + w.home, "PATH=" + os.Getenv("PATH"), "USER=tester"}, instrumentEnv(), w.env)
	detach(cmd)
	return cmd
}

// outcome is a finished command.
type outcome struct {
	stdout, stderr string
	status         int
}

// all is everything that the command printed.
func (o outcome) all() string { return o.stdout + o.stderr }

func (w *world) run(args ...string) outcome {
	w.t.Helper()
	return w.finish(w.command(args...))
}

func (w *world) finish(cmd *exec.Cmd) outcome {
	w.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		w.t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// must runs a command that has to succeed, and returns its stdout.
func (w *world) must(args ...string) string {
	w.t.Helper()
	result := w.run(args...)
	if result.status != 0 {
		w.t.Fatalf("toolgate %s: status %d\n%s", strings.Join(args, " "), result.status, result.all())
	}
	return result.stdout
}

// client is the SDK's client, connected to toolgate.
type client struct {
	*mcp.ClientSession
	t *testing.T
}

// dial says how a client behaves. The zero value speaks the legacy protocol and can be asked nothing.
type dial struct {
	version string
	name    string
	options mcp.ClientOptions
	roots   []*mcp.Root
}

// answering returns a dial whose person gives each elicitation the same form.
func answering(version string, form object) dial {
	return dial{version: version, options: mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		return &mcp.ElicitResult{Action: "accept", Content: form}, nil
	}}}
}

// stdio connects a client to `toolgate serve ARGS`.
func (w *world) stdio(d dial, args ...string) *client {
	w.t.Helper()
	cmd := w.command(append([]string{"serve"}, args...)...)
	cmd.Stderr = w.log()
	return w.connect(d, &mcp.CommandTransport{Command: cmd})
}

func (w *world) connect(d dial, transport mcp.Transport) *client {
	w.t.Helper()
	if d.version == "" {
		d.version = legacy
	}
	if d.name == "" {
		d.name = "test"
	}
	sdk := mcp.NewClient(&mcp.Implementation{Name: d.name, Version: "1"}, &d.options)
	sdk.AddRoots(d.roots...)
	session, err := sdk.Connect(context.Background(), transport, &mcp.ClientSessionOptions{ProtocolVersion: d.version})
	if err != nil {
		w.t.Fatalf("connecting: %v", err)
	}
	w.t.Cleanup(func() { session.Close() })
	return &client{session, w.t}
}

// reply is a tool's result, or a protocol error's text.
type reply struct {
	*mcp.CallToolResult
	text   string
	failed bool
}

func (c *client) call(name string, input object) reply {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	result, err := c.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: input})
	if err != nil {
		return reply{text: err.Error(), failed: true}
	}
	var texts []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	return reply{result, strings.Join(texts, "\n"), result.IsError}
}

// ok makes a call that has to succeed and say all of wants, and returns its text.
func (c *client) ok(name string, input object, wants ...string) string {
	c.t.Helper()
	r := c.call(name, input)
	if r.failed {
		c.t.Fatalf("%s %s failed: %s", name, encode(input), r.text)
	}
	contains(c.t, r.text, wants...)
	return r.text
}

// fails makes a call that has to fail and say all of wants, and returns its text.
func (c *client) fails(name string, input object, wants ...string) string {
	c.t.Helper()
	r := c.call(name, input)
	if !r.failed {
		c.t.Fatalf("%s %s did not fail: %s", name, encode(input), r.text)
	}
	contains(c.t, r.text, wants...)
	return r.text
}

func (c *client) toolNames() (names []string) {
	c.t.Helper()
	for listed, err := range c.Tools(c.t.Context(), nil) {
		if err != nil {
			c.t.Fatal(err)
		}
		names = append(names, listed.Name)
	}
	return names
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Fatalf("%q is not in:\n%.3000s", want, text)
		}
	}
}

// lacks fails for a masked secret too, so that masking cannot pass for a guard that keeps it from being read.
func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	doesNotShow(t, text, append(unwanted, "[secret:")...)
}

func doesNotShow(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, word := range unwanted {
		if strings.Contains(text, word) {
			t.Fatalf("%q is in:\n%.3000s", word, text)
		}
	}
}

// eventually waits for a condition that another process brings about.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// endpoint is a running `toolgate serve --http`.
type endpoint struct {
	w   *world
	url string
	cmd *exec.Cmd
	// exited is closed when the process has ended.
	exited chan struct{}
}

// listen starts an HTTP server on a free loopback port, with the test token.
func (w *world) listen(args ...string) *endpoint {
	w.t.Helper()
	cmd := w.command(append([]string{"serve", "--http", ":0"}, args...)...)
	cmd.Env = append([]string{"TOOLGATE_TOKEN=" + token}, cmd.Env...)
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		w.t.Fatal(err)
	}
	e, log, address := &endpoint{w: w, cmd: cmd, exited: make(chan struct{})}, w.log(), make(chan string, 1)
	go func() {
		defer close(e.exited)
		defer close(address)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			fmt.Fprintln(log, lines.Text())
			if _, url, ok := strings.Cut(lines.Text(), "listening on "); ok {
				address <- strings.TrimSuffix(url, "/mcp")
			}
		}
		_ = cmd.Wait()
	}()
	w.t.Cleanup(e.stop)
	e.url = <-address
	if e.url == "" {
		w.t.Fatal("the server did not start")
	}
	return e
}

func (e *endpoint) stop() {
	_ = e.cmd.Process.Signal(os.Interrupt)
	<-e.exited
}

// headers adds headers to each request.
type headers map[string]string

func (h headers) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, value := range h {
		req.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(req)
}

func bearer(token string) *http.Client {
	return &http.Client{Transport: headers{"Authorization": "Bearer " + token}}
}

func (e *endpoint) streamable(d dial) *client {
	e.w.t.Helper()
	return e.w.connect(d, &mcp.StreamableClientTransport{Endpoint: e.url + "/mcp", HTTPClient: bearer(token)})
}

func (e *endpoint) sse(d dial) *client {
	e.w.t.Helper()
	return e.w.connect(d, &mcp.SSEClientTransport{Endpoint: e.url + "/sse", HTTPClient: bearer(token)})
}

// everyTransport runs a test over each transport, in each protocol generation that it has.
func everyTransport(t *testing.T, test func(t *testing.T, w *world, open func(dial, ...string) *client)) {
	t.Parallel()
	for _, way := range []struct{ transport, version string }{{"stdio", legacy}, {"stdio", modern}, {"http", legacy}, {"http", modern}, {"sse", legacy}} {
		t.Run(way.transport+"-"+way.version, func(t *testing.T) {
			w := newWorld(t)
			test(t, w, func(d dial, args ...string) *client {
				d.version = way.version
				switch way.transport {
				case "stdio":
					return w.stdio(d, args...)
				case "http":
					return w.listen(args...).streamable(d)
				default:
					return w.listen(args...).sse(d)
				}
			})
		})
	}
}

// recording is text written by another goroutine or process.
type recording struct {
	mu   sync.Mutex
	text strings.Builder
}

func (r *recording) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.Write(p)
}

func (r *recording) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.String()
}

// log returns a writer whose text is shown if the test fails.
func (w *world) log() *recording {
	r := &recording{}
	w.t.Cleanup(func() {
		if w.t.Failed() && r.String() != "" {
			w.t.Logf("stderr:\n%.6000s", r.String())
		}
	})
	return r
}

// approvalID finds the id in a refusal.
func approvalID(t *testing.T, refusal string) string {
	t.Helper()
	_, rest, found := strings.Cut(refusal, "toolgate approve ")
	if !found {
		_, rest, found = strings.Cut(refusal, "/approvals/")
	}
	if !found {
		t.Fatalf("no approval id in:\n%s", refusal)
	}
	return strings.FieldsFunc(rest, func(r rune) bool { return strings.ContainsRune(" `,;", r) })[0]
}
