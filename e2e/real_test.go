//go:build linux

package e2e

import (
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
)

// inspect runs the MCP Inspector's command line client.
func (w *world) inspect(args ...string) string {
	cmd := w.command(append([]string{"--cli"}, args...)...)
	cmd.Path = testenv.Need(w.t, "mcp-inspector")
	return w.finish(cmd).all()
}

func TestTheInspectorReachesRealServers(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "mcp-inspector", "mcp-server-everything", "mcp-server-filesystem", "mcp-server-memory")
	w.write("a.txt", "from the disk")
	w.write(".env", "KEY=1")
	w.servers(object{
		"everything": object{"command": "mcp-server-everything"},
		"fs":         object{"command": "mcp-server-filesystem", "args": []string{w.dir}},
		"memory":     object{"command": "mcp-server-memory", "env": object{"MEMORY_FILE_PATH": w.path("~/memory.jsonl")}},
	})
	w.settings(object{"permissions": object{"allow": []string{"mcp__everything", "mcp__fs", "mcp__memory"}, "deny": []string{"Read(./.env)"}}})
	w.must("mcp", "list")
	e := w.listen()
	overStdio := []string{binary, "serve"}
	overHTTP := []string{e.url + "/mcp", "--header", "Authorization: Bearer " + token}
	overSSE := []string{e.url + "/sse", "--header", "Authorization: Bearer " + token}
	calling := func(target []string, name string, arguments ...string) string {
		return w.inspect(append(append(target, "--method", "tools/call", "--tool-name", name, "--tool-arg"), arguments...)...)
	}
	contains(t, w.inspect(append(overStdio, "--method", "tools/list")...), `"Grep"`, `"everything__get-sum"`, `"fs__read_text_file"`)
	contains(t, calling(overStdio, "Read", "file_path=a.txt"), "from the disk")
	contains(t, calling(overHTTP, "everything__get-sum", "a=2", "b=40"), "42")
	contains(t, calling(overSSE, "fs__read_text_file", "path="+w.path("a.txt")), "from the disk")
	contains(t, calling(overHTTP, "fs__read_text_file", "path="+w.path(".env")), "Read(./.env)")
	contains(t, w.inspect(append(overHTTP, "--method", "prompts/get", "--prompt-name", "everything__simple-prompt")...), `"messages"`)

	c := e.streamable(person(modern, "A", &recording{}))
	c.ok("memory__create_entities", object{"entities": []object{{"name": "gate", "entityType": "thing", "observations": []string{"is shut"}}}})
	c.ok("memory__search_nodes", object{"query": "gate"}, "is shut")
	c.ok("everything__trigger-sampling-request", object{"prompt": "hi"}, "sample-of-A")
	contains(t, encode(c.call("everything__get-tiny-image", nil).CallToolResult), `"type":"image"`)
}

func TestPlaywrightDrivesABrowserBehindTheGate(t *testing.T) {
	w := newWorld(t)
	args := []string{"--headless", "--isolated", "--executable-path", testenv.Need(t, "chromium", "playwright-mcp")}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	url := w.remoteFixture(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(rw, "<html><title>Gatehouse</title><button>Open</button></html>")
	}))
	w.servers(object{"up": object{"command": "playwright-mcp", "args": args}})
	c := w.stdio(dial{version: modern}, allowUp...)
	c.ok("up__browser_navigate", object{"url": url}, "Gatehouse")
	c.ok("up__browser_snapshot", nil, `button "Open"`)
	contains(t, encode(c.call("up__browser_take_screenshot", object{"type": "png", "scale": "css"}).CallToolResult), `"type":"image"`)
}
