package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

const (
	benchToken       = "bench-token"
	initializeParams = `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`
	modernMeta       = `{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/clientInfo":{"name":"bench","version":"1"}}`
)

// object is JSON written in a benchmark.
type object = map[string]any

// caller is an MCP client that does as little as it can, so as to leave the machine to the server.
type caller interface {
	request(method string, params []byte) wire.Message
}

func callParams(name string, input object) []byte {
	return rawjson.Object{}.AddText("name", name).Add("arguments", tool.JSON(input)).Bytes()
}

// call makes a call that has to succeed, and returns its result.
func call(c caller, name string, input object) []byte {
	return succeeded(c.request("tools/call", callParams(name, input)))
}

func succeeded(m wire.Message) []byte {
	if failed(m) {
		panic(fmt.Sprintf("a request failed: %.600s%.600s", m.Error, m.Result))
	}
	return m.Result
}

func failed(m wire.Message) bool {
	return m.Result == nil || string(rawjson.Get(m.Result, "isError")) == "true"
}

func textOf(result []byte) string { return (&tool.Result{Raw: result}).String() }

// process is a server under measurement.
type process struct{ cmd *exec.Cmd }

func (p process) pid() int { return p.cmd.Process.Pid }

func (p process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	_ = p.cmd.Wait()
}

// stdioClient is safe for concurrent use.
type stdioClient struct {
	process
	in io.Writer

	mu      sync.Mutex // guards the fields below, and serializes writes
	lastID  int
	waiting map[string]chan wire.Message
}

// startStdio starts a server and shakes hands with it.
func startStdio(cmd *exec.Cmd) *stdioClient {
	c := &stdioClient{process: process{cmd}, in: must(cmd.StdinPipe()), waiting: map[string]chan wire.Message{}}
	lines := wire.NewReader(must(cmd.StdoutPipe()), 64<<10, 1<<30)
	check(cmd.Start())
	go c.read(lines)
	succeeded(c.request("initialize", []byte(initializeParams)))
	must(io.WriteString(c.in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n"))
	return c
}

func (c *stdioClient) read(lines *wire.Reader) {
	for {
		line, err := lines.Line()
		m, _ := wire.Parse(line)
		c.mu.Lock()
		for id, waiter := range c.waiting {
			isItsResponse := m.Method == "" && id == string(m.ID)
			if err != nil || isItsResponse {
				delete(c.waiting, id)
				waiter <- m
			}
		}
		c.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (c *stdioClient) request(method string, params []byte) wire.Message {
	response := make(chan wire.Message, 1)
	c.mu.Lock()
	c.lastID++
	m := wire.Message{ID: strconv.AppendInt(nil, int64(c.lastID), 10), Method: method, Params: params}
	c.waiting[string(m.ID)] = response
	c.mu.Unlock()
	must(c.in.Write(append(m.Encode(), '\n')))
	return <-response
}

// httpServer is a started server that has said where it listens.
type httpServer struct {
	process
	url    string
	client *http.Client
}

func startHTTP(cmd *exec.Cmd) *httpServer {
	stderr := must(cmd.StderrPipe())
	check(cmd.Start())
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if _, url, ok := strings.Cut(lines.Text(), "listening on "); ok {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return &httpServer{process{cmd}, url, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2048}}}
		}
	}
	panic("the server did not start: " + cmd.String())
}

// httpClient is one client of an httpServer. With no session it speaks the modern protocol.
type httpClient struct {
	server         *httpServer
	token, session string
	lastID         atomic.Int64
}

func (s *httpServer) connect(token string, modern bool) *httpClient {
	c := &httpClient{server: s, token: token}
	if !modern {
		header, _ := c.post(&wire.Message{ID: []byte("0"), Method: "initialize", Params: []byte(initializeParams)}, http.Header{})
		c.session = header.Get(wire.HeaderSession)
		c.post(&wire.Message{Method: "notifications/initialized"}, http.Header{wire.HeaderSession: {c.session}})
	}
	return c
}

func (c *httpClient) request(method string, params []byte) wire.Message {
	header := http.Header{wire.HeaderSession: {c.session}, wire.HeaderVersion: {wire.Legacy}}
	if c.session == "" {
		header = http.Header{wire.HeaderVersion: {wire.Modern}, wire.HeaderMethod: {method}, wire.HeaderName: {rawjson.Text(params, "name")}}
		params = rawjson.Set(params, "_meta", []byte(modernMeta))
	}
	id := strconv.AppendInt(nil, c.lastID.Add(1), 10)
	_, body := c.post(&wire.Message{ID: id, Method: method, Params: params}, header)
	if at := bytes.LastIndex(body, []byte("\ndata: ")); at >= 0 {
		body = body[at+len("\ndata: "):]
	}
	m, problem := wire.Parse(body)
	if problem != nil || !bytes.Equal(m.ID, id) {
		m = wire.Message{Error: body}
	}
	return m
}

func (c *httpClient) post(m *wire.Message, header http.Header) (http.Header, []byte) {
	header["Content-Type"], header["Accept"] = []string{"application/json"}, []string{"application/json, text/event-stream"}
	return c.server.do(http.MethodPost, c.server.url, c.token, header, m.Encode())
}

func (s *httpServer) do(method, url, token string, header http.Header, body []byte) (http.Header, []byte) {
	request := must(http.NewRequest(method, url, bytes.NewReader(body)))
	header["Authorization"] = []string{"Bearer " + token}
	request.Header = header
	response := must(s.client.Do(request)) //nolint:bodyclose // it is, on the next line
	defer response.Body.Close()
	return response.Header, must(io.ReadAll(response.Body))
}

// metric reads one of the server's Prometheus metrics.
func (s *httpServer) metric(name string) string {
	_, page := s.do(http.MethodGet, strings.TrimSuffix(s.url, "/mcp")+"/metrics", benchToken, http.Header{}, nil)
	_, rest, _ := strings.Cut(string(page), "\n"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}
