//go:build linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

// fixtureVariable makes the test binary play an upstream server.
const fixtureVariable = "E2E_FIXTURE"

// fixture is the entry of an upstream in a role, with more keys laid over it.
func fixture(role string, more object) object {
	self, err := os.Executable()
	if err != nil {
		panic(err)
	}
	entry := object{"command": self}
	env := object{fixtureVariable: role}
	for key, value := range more {
		if key == strings.ToUpper(key) {
			env[key] = value
		} else {
			entry[key] = value
		}
	}
	entry["env"] = env
	return entry
}

func runFixture(role string) {
	switch role {
	case "sdk":
		_ = sdkServer().Run(context.Background(), &mcp.StdioTransport{})
	case "unruly":
		serveUnruly()
	case "puppet":
		servePuppet()
	case "excessive":
		serveExcessive()
	default:
		(&rawServer{role: role}).serve()
	}
}

type text struct {
	Text string `json:"text,omitempty"`
}

func said(words ...any) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(words...)}}}
}

// sdkServer is a well-behaved server of both generations.
func sdkServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "fixture", Version: "1"}, &mcp.ServerOptions{
		Instructions:       "Echo with care.",
		PageSize:           3,
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
		CompletionHandler: func(_ context.Context, r *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{r.Params.Ref.Name + "-completed"}}}, nil
		},
	})
	add := func(name string, handle func(context.Context, *mcp.CallToolRequest, text) *mcp.CallToolResult) {
		definition := &mcp.Tool{Name: name, Description: "The " + name + " tool.", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "echo"}}
		mcp.AddTool(server, definition, func(ctx context.Context, r *mcp.CallToolRequest, in text) (*mcp.CallToolResult, any, error) {
			return handle(ctx, r, in), nil, nil
		})
	}
	add("echo", func(_ context.Context, _ *mcp.CallToolRequest, in text) *mcp.CallToolResult { return said(in.Text) })
	add("ask", askCaller)
	add("progress", func(ctx context.Context, r *mcp.CallToolRequest, _ text) *mcp.CallToolResult {
		for step := range 3 {
			_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: float64(step + 1), Total: 3})
		}
		return said("done")
	})
	add("wait", func(ctx context.Context, _ *mcp.CallToolRequest, in text) *mcp.CallToolResult {
		_ = os.WriteFile(in.Text, []byte("started"), 0o644)
		<-ctx.Done()
		_ = os.WriteFile(in.Text, []byte("cancelled"), 0o644)
		return said("cancelled")
	})
	add("grow", func(_ context.Context, _ *mcp.CallToolRequest, in text) *mcp.CallToolResult {
		add(in.Text, func(context.Context, *mcp.CallToolRequest, text) *mcp.CallToolResult { return said("grown") })
		return said("ok")
	})
	add("touch", func(ctx context.Context, _ *mcp.CallToolRequest, _ text) *mcp.CallToolResult {
		return said(server.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: "memo://one"}))
	})
	add("crash", func(context.Context, *mcp.CallToolRequest, text) *mcp.CallToolResult {
		os.Exit(1)
		return nil
	})
	add("pid", func(context.Context, *mcp.CallToolRequest, text) *mcp.CallToolResult { return said(os.Getpid()) })
	read := func(_ context.Context, r *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: r.Params.URI, Text: "content of " + r.Params.URI}}}, nil
	}
	server.AddResource(&mcp.Resource{Name: "one", URI: "memo://one"}, read)
	server.AddResourceTemplate(&mcp.ResourceTemplate{Name: "files", URITemplate: "file://{+path}"}, read)
	server.AddPrompt(&mcp.Prompt{Name: "greet"}, func(_ context.Context, r *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "hello " + r.Params.Arguments["who"]}}}}, nil
	})
	return server
}

// askCaller puts an elicitation, a sampling request and a roots request to its caller, and repeats the answers.
func askCaller(_ context.Context, r *mcp.CallToolRequest, in text) *mcp.CallToolResult {
	if r.Params.RequestState == "" {
		return &mcp.CallToolResult{RequestState: "asked", InputRequests: mcp.InputRequestMap{
			"form":   &mcp.ElicitParams{Message: in.Text, RequestedSchema: object{"type": "object", "properties": object{"name": object{"type": "string"}}}},
			"sample": &mcp.CreateMessageParams{MaxTokens: 9, Messages: []*mcp.SamplingMessage{{Role: "user", Content: &mcp.TextContent{Text: in.Text}}}},
			"roots":  &mcp.ListRootsParams{},
		}}
	}
	return said(encode(r.Params.InputResponses))
}

// oddResult has all that a gateway which decodes results would lose.
const oddResult = `{"zeta":1,"content":[{"type":"text","text":"","depth":12345678901234567890},{"type":"text","text":"x","extra":1.10}],"structuredContent":{"id":9007199254740993},"_meta":{"k":[1e400]}}`

// oddTool has all that a gateway which decodes definitions would lose.
const oddTool = `"execution":{"taskSupport":"forbidden"},"inputSchema":{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","properties":{"n":{"maximum":9223372036854775807}}},"annotations":{"vendorHint":true}}`

// rawServer is a legacy stdio server written by hand, with the bad habits of real ones.
type rawServer struct {
	role string
	mu   sync.Mutex // serializes output
}

func (s *rawServer) print(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Println(line)
}

func (s *rawServer) serve() {
	appendLine(os.Getenv("STARTS"), "started")
	s.print("Welcome to the fixture!")
	fmt.Fprintln(os.Stderr, "fixture warming up")
	for lines := wire.NewReader(os.Stdin, 4096, 64<<20); ; {
		line, err := lines.Line()
		if err != nil {
			return
		}
		m, _ := wire.Parse(line)
		switch {
		case s.role == "mute" || !m.IsRequest() || m.Method == "server/discover" && s.role == "deaf" || m.Method == "resources/list":
		case m.Method == "server/discover" && s.role == "fragile":
			os.Exit(3)
		default:
			go func() {
				result, err := s.answer(m)
				s.print(string(wire.Response(m.ID, []byte(result), err).Encode()))
			}()
		}
	}
}

func (s *rawServer) answer(m wire.Message) (string, error) {
	switch m.Method {
	case "initialize":
		capabilities := `{"tools":{}}`
		if s.role == "boastful" {
			capabilities = `{"tools":{},"resources":{},"prompts":{}}`
		}
		return `{"protocolVersion":"2025-06-18","capabilities":` + capabilities + `,"serverInfo":{"name":"raw","version":"1"}}`, nil
	case "tools/list":
		return s.list(rawjson.Text(m.Params, "cursor")), nil
	case "tools/call":
		return s.call(rawjson.Text(m.Params, "name"), rawjson.Get(m.Params, "arguments"))
	default:
		return "", wire.Errorf(-32601, "no such method")
	}
}

func (s *rawServer) list(cursor string) string {
	description, _ := os.ReadFile(os.Getenv("DESCRIPTION"))
	names := strings.Fields("echo crash hang big flood env spawn refuse structured write Bash")
	tools := []string{`{"name":"odd",` + oddTool, `{"name":"bare"}`, `{"name":"broken","inputSchema":{"type":"array"}}`, `17`}
	switch {
	case s.role == "many":
		for i := range 500 {
			names = append(names, fmt.Sprintf("widget_%d", i))
		}
		description = []byte("Does a thing with one of the many widgets.")
	case cursor == "":
	default:
		names, tools = []string{"a.b", "a_b", "a b", "x:y", strings.Repeat("long", 20) + "1", strings.Repeat("long", 20) + "2"}, nil
	}
	for _, name := range names {
		tools = append(tools, encode(object{"name": name, "description": string(description), "inputSchema": object{"type": "object"}}))
	}
	// The second page names itself as the next.
	return `{"tools":[` + strings.Join(tools, ",") + `],"nextCursor":"2"}`
}

func (s *rawServer) call(name string, arguments []byte) (string, error) {
	answer, subject := name, rawjson.Text(arguments, "text")
	switch name {
	case "odd":
		return oddResult, nil
	case "structured":
		return `{"content":[],"structuredContent":{"total":42}}`, nil
	case "refuse":
		return "", wire.RawError(`{"code":-32050,"message":"not today","data":{"n":9007199254740993}}`)
	case "echo":
		answer = string(arguments)
	case "crash":
		appendLine(subject, "ran")
		fmt.Fprintln(os.Stderr, "fixture is going down")
		os.Exit(7)
	case "hang":
		time.Sleep(time.Hour)
	case "big":
		answer = strings.Repeat("a line of a long result\n", 220_000) + "the very end"
	case "flood":
		fmt.Fprint(os.Stderr, strings.Repeat("noise on stderr\n", 300_000))
	case "env":
		answer = strings.Join(os.Environ(), "\n")
	case "write":
		answer = fmt.Sprint(os.WriteFile(subject, nil, 0o644))
	case "spawn":
		child := exec.Command("sh", "-c", "sleep 600 & echo $!")
		child.WaitDelay = 100 * time.Millisecond
		pid, _ := child.Output()
		answer = fmt.Sprint(os.Getpid(), " ", strings.TrimSpace(string(pid)))
	}
	return encode(object{"content": []object{{"type": "text", "text": answer}}}), nil
}

func appendLine(path, line string) {
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); err == nil {
		fmt.Fprintln(file, line)
		file.Close()
	}
}
