//go:build linux

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/testenv"
)

// typescript runs a scenario of testdata/typescript.mjs, beside the packages that were installed with the conformance suite.
func (w *world) typescript(scenario string, args ...string) {
	w.t.Helper()
	script, err := os.ReadFile("testdata/typescript.mjs")
	if err != nil {
		w.t.Fatal(err)
	}
	if !w.exists("~/node_modules") {
		packages := filepath.Dir(filepath.Dir(testenv.Need(w.t, "conformance")))
		if err := os.Symlink(packages, w.path("~/node_modules")); err != nil {
			w.t.Fatal(err)
		}
	}
	cmd := w.command(append([]string{w.write("~/typescript.mjs", string(script)), scenario, binary, "serve"}, args...)...)
	cmd.Path = testenv.Need(w.t, "node")
	contains(w.t, w.finish(cmd).all(), "passed")
}

func TestALegacyTypeScriptClientUsesAModernServerAndTasks(t *testing.T) {
	w := newWorld(t)
	script := w.write("~/script", encode(object{
		"tools/list": object{"result": object{"tools": []object{{"name": "list", "outputSchema": object{"type": "array", "items": object{"type": "integer"}}}}}},
		"tools/call": object{
			"question": object{"method": "elicitation/create", "params": object{"mode": "url", "message": "Give a key", "url": "https://example.com/key"}},
			"result":   object{"content": []object{}, "structuredContent": []int{1, 2}},
		},
	}))
	w.servers(object{"up": fixture("puppet", object{"SCRIPT": script}), "everything": object{"command": testenv.Need(t, "mcp-server-everything")}})
	w.must("mcp", "list")
	w.typescript("legacy", "--allowedTools", "mcp__up,mcp__everything")
}

func TestAnAppCallsItsServersTools(t *testing.T) {
	w := newWorld(t)
	w.servers(object{"monitor": object{"command": testenv.Need(t, "mcp-system-monitor-server"), "args": []string{"--stdio"}}})
	w.settings(object{"permissions": object{"allow": []string{"mcp__monitor"}, "ask": []string{"mcp__monitor__get-system-info"}}})
	w.must("mcp", "list")
	w.typescript("legacyApp")
	w.typescript("modernApp")

	c := w.stdio(dial{})
	listed := encode(c.toolNames())
	contains(t, listed, "monitor__get-system-info")
	lacks(t, listed, "poll-system-stats")
	lacks(t, c.ok("ToolSearch", object{"query": "poll system stats"}), "poll-system-stats")
	c.fails("mcp", object{"name": "monitor__poll-system-stats"}, "only for its server's app")
}

func TestAToolThatRequiresATaskTakesThePipeline(t *testing.T) {
	w := newWorld(t)
	w.servers(object{"up": object{"command": testenv.Need(t, "mcp-server-everything")}})
	w.settings(object{"hooks": object{"PostToolUse": []object{{"hooks": []object{{"type": "command", "command": "cat > ~/seen"}}}}}})
	contains(t, w.must("call", "--allowedTools", "mcp__up", "up__simulate-research-query", `{"topic":"gates"}`), "Research Report: gates")
	contains(t, w.read("~/seen"), "Research Report: gates")
}

func TestAPageToVisitFirstReachesEveryCaller(t *testing.T) {
	const page, name = "https://modelcontextprotocol.io", "up__trigger-url-elicitation"
	w := newWorld(t)
	w.servers(object{"up": object{"command": testenv.Need(t, "mcp-server-everything")}})
	input := object{"url": "https://example.com/then", "errorPath": true}
	contains(t, w.run("call", "--allowedTools", "mcp__up", name, encode(input)).all(), page)
	w.stdio(dial{version: modern}, allowUp...).fails(name, input, page)

	asked := &recording{}
	c := w.stdio(dial{version: modern, options: mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}},
		ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			_, _ = asked.Write([]byte(r.Params.URL + " "))
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
	}}, allowUp...)
	c.ok(name, input, "User completed")
	contains(t, asked.String(), page+" https://example.com/then")
}

func TestAServerHasItsRootsBeforeItsFirstCall(t *testing.T) {
	w := newWorld(t)
	w.servers(object{"up": object{"command": testenv.Need(t, "mcp-server-filesystem")}})
	input := object{"path": w.write("a.txt", "from the disk")}
	w.must("mcp", "list")
	for _, version := range []string{legacy, modern} {
		d := dial{version: version, roots: []*mcp.Root{{URI: "file://" + w.dir}}}
		w.stdio(d, allowUp...).ok("up__read_text_file", input, "from the disk")
		w.listen(allowUp...).streamable(d).ok("up__read_text_file", input, "from the disk")
	}
}
