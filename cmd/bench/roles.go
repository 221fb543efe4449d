package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

// roleVariable makes this program play a server.
const roleVariable = "BENCH_ROLE"

func playRole(role string) error {
	switch role {
	case "echo":
		return echoServer().Run(context.Background(), &mcp.StdioTransport{})
	case "proxy-stdio":
		return plainProxy().Run(context.Background(), &mcp.StdioTransport{})
	default:
		return servePlainProxy()
	}
}

func (b *suite) role(s fixture, role string) *exec.Cmd {
	cmd := s.command(b.self)
	cmd.Env = append(cmd.Env, roleVariable+"="+role)
	return cmd
}

// echoEntry is the echo server as an entry of mcpServers.
func (b *suite) echoEntry() object {
	return object{"command": b.self, "env": object{roleVariable: "echo"}}
}

func echoServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "echo", Version: "1"}, nil)
	add := func(name string, answer func(arguments []byte) string) {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: object{"type": "object"}}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: answer(r.Params.Arguments)}}}, nil
		})
	}
	add("echo", func(arguments []byte) string { return rawjson.Text(arguments, "text") })
	add("pid", func([]byte) string { return strconv.Itoa(os.Getpid()) })
	add("log", func(arguments []byte) string {
		file := must(os.OpenFile(rawjson.Text(arguments, "file"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644))
		defer file.Close()
		must(file.WriteString(rawjson.Text(arguments, "text") + "\n"))
		return rawjson.Text(arguments, "text")
	})
	return server
}

// plainProxy is the baseline: the SDK's server in front of its client, with no token, rules or audit.
func plainProxy() *mcp.Server {
	ctx := context.Background()
	echo := exec.Command(must(os.Executable()))
	echo.Env = []string{roleVariable + "=echo"}
	upstream := must(mcp.NewClient(&mcp.Implementation{Name: "proxy", Version: "1"}, nil).Connect(ctx, &mcp.CommandTransport{Command: echo}, nil))
	server := mcp.NewServer(&mcp.Implementation{Name: "proxy", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{Name: "up__echo", InputSchema: object{"type": "object"}}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		result, err := upstream.CallTool(ctx, &mcp.CallToolParams{Name: "echo", Arguments: r.Params.Arguments})
		if err != nil {
			return nil, err
		}
		return &mcp.CallToolResult{Content: result.Content, IsError: result.IsError}, nil
	})
	return server
}

func servePlainProxy() error {
	proxy := plainProxy()
	server := func(*http.Request) *mcp.Server { return proxy }
	stateful, stateless := mcp.NewStreamableHTTPHandler(server, nil), mcp.NewStreamableHTTPHandler(server, &mcp.StreamableHTTPOptions{Stateless: true})
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Fprintf(os.Stderr, "listening on http://%s/mcp\n", listener.Addr())
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get(wire.HeaderVersion) >= wire.Modern {
			stateless.ServeHTTP(w, req)
		} else {
			stateful.ServeHTTP(w, req)
		}
	}))
}
