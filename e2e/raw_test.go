//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
)

const initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-03-26","capabilities":{},"clientInfo":{"name":"raw","version":"1"}}}`

// pipe is `toolgate serve` spoken to in lines, for what no SDK would send or keep.
type pipe struct {
	t     *testing.T
	cmd   *exec.Cmd
	in    io.WriteCloser
	lines *bufio.Reader
}

func (w *world) pipe(args ...string) *pipe {
	w.t.Helper()
	p := &pipe{t: w.t, cmd: w.command(append([]string{"serve"}, args...)...)}
	p.cmd.Stderr = w.log()
	p.in, _ = p.cmd.StdinPipe()
	out, _ := p.cmd.StdoutPipe()
	p.lines = bufio.NewReader(out)
	if err := p.cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	limit := time.AfterFunc(patience, func() { _ = p.cmd.Process.Kill() })
	w.t.Cleanup(func() {
		p.in.Close()
		_ = p.cmd.Wait()
		limit.Stop()
	})
	return p
}

func (p *pipe) send(line string) { fmt.Fprintln(p.in, line) }

// exchange sends a line and returns the next response.
func (p *pipe) exchange(line string) string {
	p.t.Helper()
	p.send(line)
	return p.response()
}

func (p *pipe) response() string {
	p.t.Helper()
	for {
		line, err := p.lines.ReadBytes('\n')
		if err != nil || rawjson.Check(line) != nil {
			p.t.Fatalf("stdout gave %.300q, %v", line, err)
		}
		if rawjson.Get(line, "method") == nil {
			return string(line)
		}
	}
}

func callLine(id int, name, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, name, arguments)
}

// modernCall is a call from a modern client that can elicit. more is further members of params.
func modernCall(id int, name, arguments, more string) string {
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`
	return strings.TrimSuffix(callLine(id, name, arguments), "}}") + "," + meta + more + "}}"
}

// answer is an HTTP response, read.
type answer struct {
	status int
	header http.Header
	body   string
}

// request sends what an MCP client would, with the test token, under more headers. An empty value removes one.
func (e *endpoint) request(method, path, body string, more headers) answer {
	e.w.t.Helper()
	req, err := http.NewRequest(method, e.url+path, strings.NewReader(body))
	if err != nil {
		e.w.t.Fatal(err)
	}
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for name, value := range more {
		req.Header.Set(name, value)
		if value == "" {
			req.Header.Del(name)
		}
	}
	if host := more["Host"]; host != "" {
		req.Host = host
	}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		e.w.t.Fatal(err)
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(data)}
}

// session shakes hands, and returns the headers of later requests.
func (e *endpoint) session() headers {
	e.w.t.Helper()
	id := e.request("POST", "/mcp", initialize, nil).header.Get("Mcp-Session-Id")
	if id == "" {
		e.w.t.Fatal("initialize gave no session")
	}
	return headers{"Mcp-Session-Id": id}
}

// isRunning reports whether a process exists and is no zombie.
func isRunning(pid string) bool {
	if _, err := strconv.Atoi(pid); err != nil {
		panic("not a process id: " + pid)
	}
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}
