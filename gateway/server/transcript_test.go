package server

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/gateway/conversation"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/internal/wire/wiretest"
	"github.com/toolgate/toolgate/tool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// TestTranscripts plays the clients' side of testdata/*.txtar. In a step, $NAME stands for the archive's file NAME.
// Each random value that the server makes is shown, and can be sent back, as @1, @2 and so on.
func TestTranscripts(t *testing.T) {
	wiretest.Run(t, "testdata/*.txtar", func(t *testing.T, files map[string]string) wiretest.Player {
		p := &player{t: t, files: files, services: newServices(t), workspace: t.TempDir()}
		p.server = New(Options{
			Gateway: p.services.gateway, Version: "1.0", Log: slog.New(slog.DiscardHandler),
			Relay: func(*tool.Account) Relay { return p.services },
		})
		t.Cleanup(p.close)
		return p.step
	})
}

type player struct {
	t         *testing.T
	files     map[string]string
	services  *services
	server    *Server
	workspace string

	stdin     *io.PipeWriter
	stdout    output
	responses []*response
	// random holds the values shown as @1, @2 and so on.
	random []string
}

func (p *player) account(name string) *tool.Account {
	return &tool.Account{Name: name, Workspace: p.workspace}
}

func (p *player) step(verb, argument string) []string {
	argument = p.expand(argument)
	switch verb {
	case "stdin":
		p.writeLine(argument)
	case "GET", "POST", "DELETE":
		p.request(verb, argument)
	case "hang-up":
		number, _ := strconv.Atoi(argument)
		p.responses[number-1].hangUp()
	case "release":
		p.services.release <- struct{}{}
	case "broadcast":
		parts := append(strings.SplitN(argument, " ", 3), "")
		p.server.Broadcast(parts[0], parts[1], []byte(parts[2]))
	case "remove-account":
		p.server.RemoveAccount(argument)
	case "shutdown":
		go p.shutdown(p.duration(argument))
	case "wait":
		time.Sleep(p.duration(argument))
	default:
		p.t.Fatalf("there is no step %q", verb)
	}
	synctest.Wait()
	lines := p.services.takeEvents()
	lines = append(lines, p.stdout.take("stdout ")...)
	for i, r := range p.responses {
		lines = append(lines, r.take(fmt.Sprintf("#%d ", i+1))...)
	}
	for i, line := range lines {
		lines[i] = p.abbreviate(line)
	}
	return lines
}

func (p *player) duration(text string) time.Duration {
	duration, err := time.ParseDuration(text)
	if err != nil {
		p.t.Fatal(err)
	}
	return duration
}

var (
	shorthand   = regexp.MustCompile(`\$\w+|@\d+`)
	randomValue = regexp.MustCompile(`toolgate\.[A-Z2-7]{26}\.\w{8}|\b[A-Z2-7]{26}\b`)
)

func (p *player) expand(text string) string {
	return shorthand.ReplaceAllStringFunc(text, func(name string) string {
		if name[0] == '$' {
			return strings.TrimSpace(p.files[name[1:]])
		}
		number, _ := strconv.Atoi(name[1:])
		return p.random[number-1]
	})
}

func (p *player) abbreviate(text string) string {
	return randomValue.ReplaceAllStringFunc(text, func(value string) string {
		if !slices.Contains(p.random, value) {
			p.random = append(p.random, value)
		}
		return fmt.Sprint("@", slices.Index(p.random, value)+1)
	})
}

func (p *player) writeLine(line string) {
	if p.stdin == nil {
		var in *io.PipeReader
		in, p.stdin = io.Pipe()
		go func() {
			if err := p.server.ServeStdio(context.Background(), p.account("ana"), in, &p.stdout); err != nil {
				p.t.Error(err)
			}
		}()
	}
	fmt.Fprintln(p.stdin, line)
}

// request reads "ACCOUNT PATH Header:value... BODY", where the body is JSON.
func (p *player) request(method, text string) {
	head, body := text, ""
	if at := strings.IndexAny(text, "{["); at >= 0 {
		head, body = text[:at], text[at:]
	}
	fields := strings.Fields(head)
	ctx, hangUp := context.WithCancel(p.server.lifetime)
	req := httptest.NewRequestWithContext(ctx, method, fields[1], strings.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	for _, field := range fields[2:] {
		name, value, _ := strings.Cut(field, ":")
		req.Header.Set(name, value)
	}
	serve := p.server.ServeMCP
	if req.URL.Path == "/sse" {
		serve = p.server.ServeSSE
	}
	r := &response{header: http.Header{}, hangUp: hangUp}
	p.responses = append(p.responses, r)
	go func() {
		defer hangUp()
		serve(r, req, p.account(fields[0]))
		fmt.Fprint(&r.output, "\nend\n")
	}()
}

func (p *player) shutdown(grace time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	p.server.Shutdown(ctx)
}

func (p *player) close() {
	if p.stdin != nil {
		p.stdin.Close()
	}
	p.shutdown(0)
	time.Sleep(conversation.IdleLimit) // for the timers of goroutines that are ending
}

// output collects what is written to a client.
type output struct {
	mu   sync.Mutex // guards text
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

// take returns the new lines, less those that only frame a server-sent message.
func (o *output) take(prefix string) (lines []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for line := range strings.SplitSeq(o.text.String(), "\n") {
		if line != "" && line != "event: message" {
			lines = append(lines, prefix+line)
		}
	}
	o.text.Reset()
	return lines
}

// response is an HTTP response that can be read while it is being written.
type response struct {
	output
	header http.Header
	begun  sync.Once
	hangUp context.CancelFunc
}

func (r *response) Header() http.Header { return r.header }
func (r *response) Flush()              { r.WriteHeader(http.StatusOK) }

func (r *response) WriteHeader(status int) {
	r.begun.Do(func() {
		line := fmt.Sprint(status, " ", r.header.Get("Content-Type"), " ", r.header.Get(wire.HeaderSession))
		fmt.Fprintln(&r.output, strings.TrimSpace(line))
	})
}

func (r *response) Write(data []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	return r.output.Write(data)
}
