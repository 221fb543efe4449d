//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/testenv"
)

// teammate is a user of a team's server, connected.
type teammate struct {
	*client
	name, token string
	// work is their workspace, and folder what holds it.
	work, folder string
}

// needsNamespaces skips a test where a team's server would offer no shell.
func (w *world) needsNamespaces() {
	w.t.Helper()
	if err := exec.Command(testenv.Need(w.t, "unshare"), "--user", "--map-root-user", "--mount", "--net", "--pid", "--fork", "--mount-proc", "true").Run(); err != nil {
		w.t.Skip("user namespaces are not usable:", err)
	}
}

func (w *world) newToken(name string, flags ...string) string {
	w.t.Helper()
	return strings.TrimSpace(w.must(append([]string{"token", "create", name}, flags...)...))
}

// join gives a user a token and connects them.
func (e *endpoint) join(d dial, name string, flags ...string) *teammate {
	e.w.t.Helper()
	m := &teammate{name: name, token: e.w.newToken(name, flags...), folder: e.w.path("~/.local/state/toolgate/users/" + name)}
	m.client, m.work = e.as(d, m.token), filepath.Join(m.folder, "work")
	return m
}

func (e *endpoint) as(d dial, token string) *client {
	e.w.t.Helper()
	return e.w.connect(d, &mcp.StreamableClientTransport{Endpoint: e.url + "/mcp", HTTPClient: bearer(token), MaxRetries: -1})
}

// sh runs a command that has to succeed.
func (m *teammate) sh(command string, wants ...string) string {
	m.t.Helper()
	return m.ok("Bash", object{"command": command}, wants...)
}

// callOnce makes a call that stands alone, and returns the status, or 0 with no answer, and the body.
func callOnce(url, token, name string, input object, meta object) (int, string) {
	all := object{"io.modelcontextprotocol/protocolVersion": modern, "io.modelcontextprotocol/clientCapabilities": object{}}
	for key, value := range meta {
		all[key] = value
	}
	body := encode(object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{"name": name, "arguments": input, "_meta": all}})
	web := &http.Client{Timeout: patience, Transport: headers{
		"Authorization": "Bearer " + token, "Accept": "application/json, text/event-stream", "Mcp-Protocol-Version": modern, "Mcp-Method": "tools/call", "Mcp-Name": name,
	}}
	return statusAndBody(web.Post(url+"/mcp", "application/json", strings.NewReader(body)))
}

func statusAndBody(response *http.Response, err error) (int, string) {
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

// statusOf is that of a harmless call with the token.
func (e *endpoint) statusOf(token string) int {
	status, _ := callOnce(e.url, token, "TodoRead", object{}, nil)
	return status
}

func (e *endpoint) awaitStatus(token string, want int) {
	e.w.t.Helper()
	eventually(e.w.t, fmt.Sprint("the token gets status ", want), func() bool { return e.statusOf(token) == want })
}
