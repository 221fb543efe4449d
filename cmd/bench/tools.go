package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// toolCase is one tool's call, which can be made again and again.
type toolCase struct {
	tool, what string
	// input is given a number that goes up by one with each call.
	input func(n int) object
	// before and after, if set, are untimed calls around it that need the same conversation.
	before, after *toolCase
	// noPeer is set where the call makes sense for toolgate only.
	noPeer bool
	// slow is set where three runs must do.
	slow bool
}

// needsConversation reports whether the call relies on an earlier one, and so cannot be made by `toolgate call`.
func (u toolCase) needsConversation() bool {
	hasSetup := u.before != nil || u.after != nil
	return (u.noPeer && hasSetup) || u.tool == "NotebookEdit"
}

func fixed(input object) func(int) object { return func(int) object { return input } }

// flipping replaces one word with the other, and back on the next call.
func flipping(path, even, odd string) func(int) object {
	return func(n int) object {
		words := []string{even, odd}
		return object{"file_path": path, "old_string": words[n%2], "new_string": words[1-n%2]}
	}
}

func fileCases(s fixture) []toolCase {
	small, edited, notebook := s.write("small.go", sourceFile(40)), s.write("edited.go", sourceFile(40)), s.write("book.ipynb", sampleNotebook)
	log, large := filepath.Join(s.dir, "data", "huge.log"), filepath.Join(s.dir, "data", "large.txt")
	pdf, picture := s.write("data/long.pdf", samplePDF(200)), s.write("data/screen.png", samplePNG(3840, 2160))
	writeLog(log, 10_000_000)
	writeLog(large, 500_000)
	reading := func(path string) *toolCase { return &toolCase{tool: "Read", input: fixed(object{"file_path": path})} }
	return []toolCase{
		{tool: "Read", what: "200 lines", input: func(n int) object { return object{"file_path": s.write(fmt.Sprintf("read/%d.go", n), sourceFile(40))} }},
		{tool: "Read", what: "100 lines near the end of 1 GB", slow: true, input: func(n int) object { return object{"file_path": log, "offset": 9_000_000 + 1000*n, "limit": 100} }},
		{tool: "Read", what: "20 pages of a 200-page PDF", slow: true, input: fixed(object{"file_path": pdf, "pages": "101-120"})},
		{tool: "Read", what: "a 4K screenshot", slow: true, input: fixed(object{"file_path": picture})},
		{tool: "Write", what: "a new file of 200 lines", input: func(n int) object {
			return object{"file_path": filepath.Join(s.dir, "written", fmt.Sprint(n)), "content": sourceFile(40)}
		}},
		{tool: "Edit", what: "in 200 lines", before: reading(edited), input: flipping(edited, `"even"`, `"odd"`)},
		{tool: "Edit", what: "in 50 MB", slow: true, input: flipping(large, "line 000400000", "LINE 000400000"),
			before: &toolCase{tool: "Read", input: fixed(object{"file_path": large, "limit": 5})}},
		{tool: "NotebookEdit", what: "one cell", before: reading(notebook), input: func(n int) object {
			return object{"notebook_path": notebook, "cell_id": "a", "new_source": fmt.Sprint("x = ", n)}
		}},
		{tool: "Glob", what: "a small tree", input: fixed(object{"pattern": "**/*.go"})},
		{tool: "Grep", what: "one file", input: fixed(object{"pattern": "Step3", "path": small, "output_mode": "content"})},
		{tool: "Bash", what: "`echo hi`", input: fixed(object{"command": "echo hi"})},
		{tool: "Bash", what: "200 MB of output", slow: true, input: fixed(object{"command": "head -c 200000000 data/huge.log"})},
		{tool: "LSP", what: "a file's symbols", noPeer: true, input: fixed(object{"operation": "documentSymbol", "filePath": small})},
	}
}

func otherCases(s fixture, web string) []toolCase {
	s.write(".claude/skills/greet/SKILL.md", "---\ndescription: Greets\n---\nGreet $ARGUMENTS.\n")
	check(s.command("sh", "-c", "git init -q && git -c user.name=bench -c user.email=bench@example.com commit -q --allow-empty -m start").Run())
	none := fixed(object{})
	job := &toolCase{tool: "Bash", input: fixed(object{"command": "sleep 60", "run_in_background": true})}
	enter, leave := &toolCase{tool: "EnterWorktree", input: none}, &toolCase{tool: "ExitWorktree", input: fixed(object{"action": "remove"})}
	cases := []toolCase{
		{tool: "TaskOutput", before: job},
		{tool: "TaskStop", before: job},
		{tool: "Monitor", input: fixed(object{"command": "echo event", "description": "x", "timeout_ms": 1000})},
		{tool: "Sleep", what: "1 ms", input: fixed(object{"duration_ms": 1})},
		{tool: "PowerShell", what: "`Write-Output hi`", slow: true, input: fixed(object{"command": "Write-Output hi"})},
		{tool: "WebFetch", what: "a 100 KB page on loopback", input: func(n int) object { return object{"url": fmt.Sprint(web, "/page/", n)} }},
		{tool: "WebSearch", what: "a SearXNG stand-in on loopback", input: fixed(object{"query": "go modules"})},
		{tool: "TodoWrite", input: fixed(object{"todos": []object{{"content": "Test", "status": "pending", "activeForm": "Testing"}}})},
		{tool: "TodoRead", input: none},
		{tool: "TaskCreate", input: fixed(object{"subject": "Test", "description": "Run the tests"})},
		{tool: "TaskGet", input: fixed(object{"taskId": "1"})},
		{tool: "TaskList", input: none},
		{tool: "TaskUpdate", input: func(n int) object { return object{"taskId": "1", "subject": fmt.Sprint("Test ", n)} }},
		{tool: "EnterWorktree", slow: true, input: none, after: leave},
		{tool: "ExitWorktree", slow: true, input: leave.input, before: enter},
		{tool: "Skill", input: fixed(object{"skill": "greet", "args": "you"})},
		{tool: "REPL", what: "`1 + 1`", input: fixed(object{"code": "1 + 1"})},
		{tool: "Brief", input: none},
		{tool: "ToolSearch", input: fixed(object{"query": "edit a notebook"})},
		{tool: "mcp", input: fixed(object{"name": "up__echo", "arguments": object{"text": "hi"}})},
		{tool: "ListMcpResourcesTool", input: none},
		{tool: "AskUserQuestion", what: "with nobody to ask", input: fixed(object{"questions": []object{{
			"question": "Which?", "header": "Pick", "multiSelect": false, "options": []object{{"label": "A", "description": "a"}, {"label": "B", "description": "b"}},
		}}})},
		{tool: "EnterPlanMode", input: none},
	}
	for i := range cases {
		cases[i].noPeer = true
	}
	return cases
}

// outcome is a toolCase's cost through one transport.
type outcome struct {
	first, typical time.Duration
	bytes          int
	failure        string
}

func (o outcome) String() string {
	switch {
	case o.failure != "":
		return "fails"
	case o.typical == 0:
		return ""
	default:
		return ms(o.typical)
	}
}

func (u toolCase) measure(c caller, counter *int) (o outcome) {
	runs := 15
	if u.slow {
		runs = 3
	}
	var taken []time.Duration
	for range runs + 1 {
		var started wire.Message
		if u.before != nil {
			started = c.request("tools/call", callParams(u.before.tool, u.before.input(0)))
		}
		var input object
		if strings.HasPrefix(u.tool, "Task") && u.before != nil {
			input = object{"task_id": jobID(started)}
			if u.tool == "TaskOutput" {
				input["block"] = false
			}
		} else {
			input = u.input(*counter)
		}
		params := callParams(u.tool, input)
		var m wire.Message
		taken = append(taken, timed(func() { m = c.request("tools/call", params) }))
		if failed(m) {
			return outcome{failure: fmt.Sprintf("%.200s%.200s", m.Error, textOf(m.Result))}
		}
		*counter++
		o.bytes = len(m.Result)
		if u.after != nil {
			call(c, u.after.tool, u.after.input(0))
		}
	}
	o.first, o.typical = taken[0], median(taken[1:])
	return o
}

func jobID(started wire.Message) string {
	_, rest, _ := strings.Cut(textOf(started.Result), "ID: ")
	return strings.Trim(strings.Fields(rest + " ?")[0], `.,:;"`)
}

// oneShot makes each call with `toolgate call`.
type oneShot struct {
	run func(name string, input []byte) ([]byte, error)
}

func (c oneShot) request(_ string, params []byte) wire.Message {
	result, _ := c.run(rawjson.Text(params, "name"), rawjson.Get(params, "arguments")) // the result says if it failed
	if rawjson.Check(result) != nil {
		return wire.Message{}
	}
	return wire.Message{Result: bytes.TrimSpace(result)}
}

func benchTools(b *suite) error {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/search" {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"results":[{"title":"Modules","url":"https://example.com/","content":"About modules."}]}`)
			return
		}
		_, _ = io.WriteString(w, samplePage(1000))
	}))
	defer web.Close()
	s := b.newFixture()
	s.write("go.mod", "module sample\n")
	cases := append(fileCases(s), otherCases(s, web.URL)...)
	flags := []string{
		"--permission-mode", "bypassPermissions", "--allow-private-host", "127.0.0.1",
		"--settings", string(tool.JSON(object{"env": object{"SEARXNG_URL": web.URL}})),
		"--mcp-config", string(tool.JSON(object{"mcpServers": object{"up": b.echoEntry()}})),
	}
	stdio, server := startStdio(s.command(b.toolgate, append(flags, "serve")...)), startHTTP(s.command(b.toolgate, append(flags, "serve", "--http", ":0")...))
	defer stdio.stop()
	defer server.stop()
	overHTTP := server.connect(benchToken, false)
	command := oneShot{func(name string, input []byte) ([]byte, error) {
		return s.command(b.toolgate, append(slices.Clip(flags), "call", "--json", name, string(input))...).Output()
	}}
	var peer *stdioClient
	if onPath("claude") {
		peer = startStdio(s.command("claude", "mcp", "serve"))
		defer peer.stop()
	}
	printHeader("Tool", "Input", "First call", "stdio", "HTTP", "`call`", "`claude mcp serve`", "Ratio", "Result bytes: ours, theirs")
	for _, u := range cases {
		if !offers(stdio, u.tool) {
			continue
		}
		var counter int
		var theirs, once outcome
		ours, remote := u.measure(stdio, &counter), u.measure(overHTTP, &counter)
		if ours.failure != "" {
			return fmt.Errorf("%s: %s", u.tool, ours.failure)
		}
		if !u.needsConversation() {
			once = u.measure(command, &counter)
		}
		speedup, sizes := "", fmt.Sprint(ours.bytes)
		if peer != nil && !u.noPeer && offers(peer, u.tool) {
			theirs = u.measure(peer, &counter)
			if theirs.failure == "" {
				speedup, sizes = ratio(theirs.typical, ours.typical), fmt.Sprint(ours.bytes, ", ", theirs.bytes)
			}
		}
		printRow(u.tool, u.what, ms(ours.first), ours.String(), remote.String(), once.String(), theirs.String(), speedup, sizes)
	}
	return nil
}

func offers(c caller, name string) bool {
	listed := rawjson.Get(succeeded(c.request("tools/list", []byte("{}"))), "tools")
	return slices.ContainsFunc(slices.Collect(rawjson.Elements(listed)), func(t []byte) bool { return rawjson.Text(t, "name") == name })
}
