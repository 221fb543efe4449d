package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/tooltest"
)

type object = map[string]any

func TestMain(m *testing.M) {
	runHelper()
	if os.Getenv("PLAY_UPSTREAM") != "" {
		_ = testUpstream().Run(context.Background(), &mcp.StdioTransport{})
		return
	}
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/toolgate/toolgate/internal/proc.(*reaperLink).start.func1")) // the reaper lasts as long as the process
}

func testUpstream() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "up", Version: "1"}, nil)
	add := func(name string, work func(context.Context)) {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: object{"type": "object"}}, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			work(ctx)
			return &mcp.CallToolResult{}, nil
		})
	}
	add("quick", func(context.Context) {})
	add("hang", func(ctx context.Context) { <-ctx.Done() })
	return server
}

// The whole program runs in this process, so that TestMain sees any goroutine that outlives it.
func TestServingLeavesNothingRunning(t *testing.T) {
	home, project := tooltest.TempDir(t), tooltest.TempDir(t)
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "CLAUDE_CONFIG_DIR"} {
		t.Setenv(name, home)
	}
	tooltest.WriteFile(t, filepath.Join(project, "a.txt"), "one\n")
	upstreamOf := func(*http.Request) *mcp.Server { return testUpstream() }
	streamable := httptest.NewServer(mcp.NewStreamableHTTPHandler(upstreamOf, nil))
	defer streamable.Close()
	sse := httptest.NewServer(mcp.NewSSEHandler(upstreamOf, nil))
	defer sse.Close()
	self, _ := os.Executable()
	servers := object{"mcpServers": object{
		"stdio": object{"command": "env", "args": []string{"PLAY_UPSTREAM=1", self}},
		"http":  object{"type": "http", "url": streamable.URL},
		"sse":   object{"type": "sse", "url": sse.URL},
	}}

	address := tooltest.FreeAddress(t)
	root := rootCommand()
	root.SetArgs([]string{"serve", "-C", project, "--http", address, "--no-auth", "--dangerously-skip-permissions", "--mcp-config", string(tool.JSON(servers))})
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- root.ExecuteContext(ctx) }()
	web := &http.Client{Transport: &http.Transport{}}
	defer web.CloseIdleConnections()
	for url := "http://" + address + "/healthz"; !answers(web, url); time.Sleep(10 * time.Millisecond) {
		if len(ended) > 0 {
			t.Fatal(<-ended)
		}
	}

	// The sessions are still open when the server stops.
	for _, way := range []struct {
		version   string
		transport mcp.Transport
	}{
		{wire.Legacy, &mcp.StreamableClientTransport{Endpoint: "http://" + address + "/mcp", HTTPClient: web, MaxRetries: -1}},
		{wire.Modern, &mcp.StreamableClientTransport{Endpoint: "http://" + address + "/mcp", HTTPClient: web, MaxRetries: -1}},
		{wire.Legacy, &mcp.SSEClientTransport{Endpoint: "http://" + address + "/sse", HTTPClient: web}},
	} {
		client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
		session, err := client.Connect(t.Context(), way.transport, &mcp.ClientSessionOptions{ProtocolVersion: way.version})
		if err != nil {
			t.Fatal(err)
		}
		defer session.Close()
		useEverything(t, session)
	}
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

func useEverything(t *testing.T, session *mcp.ClientSession) {
	for name, input := range map[string]object{
		"Read": {"file_path": "a.txt"}, "Grep": {"pattern": "one"}, "Glob": {"pattern": "*"}, "Write": {"file_path": "new.txt", "content": ""},
		"Bash": {"command": "sleep 600", "run_in_background": true}, "REPL": {"code": "1"}, "TaskCreate": {"subject": "s", "description": "d"},
		"stdio__quick": {}, "http__quick": {}, "sse__quick": {},
	} {
		if result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: input}); err != nil || result.IsError {
			t.Errorf("%s: %s, %v", name, tool.JSON(result), err)
		}
	}
	for _, name := range []string{"stdio__hang", "http__hang", "sse__hang"} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if _, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name}); err == nil {
			t.Errorf("%s returned", name)
		}
		cancel()
	}
}

func answers(web *http.Client, url string) bool {
	response, err := web.Get(url)
	if err == nil {
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
	return err == nil
}
