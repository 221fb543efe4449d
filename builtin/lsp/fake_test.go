//go:build linux

package lsp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
)

const fakeVariable = "FAKE_LANGUAGE_SERVER"

// runFake is a language server that behaves as it is told. It never returns.
func runFake(behaviour string) {
	send := func(format string, args ...any) {
		content := fmt.Sprintf(format, args...) + "\n"
		fmt.Printf("content-length:%d\r\nContent-Type: application/vscode-jsonrpc; charset=utf8\r\n\r\n%s", len(content), content)
	}
	fmt.Print("Starting the server.\n\n")
	open := 0
	for input := newStream(os.Stdin, os.Stdout); ; {
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct{ TextDocument documentID }
		}
		if input.ReadObject(&m) != nil {
			os.Exit(1)
		}
		reply := func(result string) { send(`{"id":%s,"result":%s}`, m.ID, result) }
		document := m.Params.TextDocument
		switch m.Method {
		case "initialize":
			reply(`{"capabilities":{"diagnosticProvider":null}}`)
		case "initialized":
			switch behaviour {
			case "huge":
				fmt.Print("Content-Length: 4000000000\r\n\r\n")
			case "babble":
				fmt.Print(strings.Repeat("x", 1<<20))
			case "deaf":
				time.Sleep(time.Hour)
			case "flood":
				for id := 0; ; id++ {
					send(`{"method":"$/progress","params":{"token":%d}}`, id)
					send(`{"id":%d,"method":"workspace/workspaceFolders"}`, id)
				}
			}
		case "textDocument/didOpen":
			open++
			send(`{"method":"textDocument/publishDiagnostics","params":{"uri":%q,"version":%d,"diagnostics":[{"message":"%d open"}]}}`, document.URI, document.Version, open)
		case "textDocument/didClose":
			open--
		case "textDocument/documentSymbol":
			reply("[" + strings.Repeat(`{"name":"x"},`, maxResults+4) + "{}]")
		case "shutdown":
			reply("null")
		case "exit":
			_ = os.WriteFile("exited", nil, 0o600)
			os.Exit(0)
		}
	}
}

func fakeProject(t *testing.T, behaviour string) *project {
	p := newProject(t, os.Args[0], map[string]string{"a.x": "text"})
	program, _ := filepath.Abs(os.Args[0])
	p.config.LanguageServers = map[string]config.LanguageServer{
		"fake": {Command: program, Env: map[string]string{fakeVariable: behaviour}, ExtensionToLanguage: map[string]string{".x": "x"}},
	}
	return p
}

func TestLooseFramingAndLimits(t *testing.T) {
	p := fakeProject(t, "well")
	p.named("diagnostics", "a.x", "", "error: 1 open")
	p.named("documentSymbol", "a.x", "", "[5 more are left out")
	for i := range 3 * maxOpen {
		p.named("diagnostics", p.WriteFile(fmt.Sprint(i, ".x"), ""), "", fmt.Sprintf("error: %d open", min(i+2, maxOpen)))
	}
}

func TestAServerIsAskedToExit(t *testing.T) {
	p := fakeProject(t, "well")
	p.named("diagnostics", "a.x", "", "1 open")
	p.slot().server.shutDown(t.Context())
	if _, err := os.Stat(filepath.Join(p.Dir, "exited")); err != nil {
		t.Error(err)
	}
}

func TestServersThatMisbehave(t *testing.T) {
	for behaviour, want := range map[string]string{"huge": "the limit is 16 MB", "babble": "where a header belongs", "flood": "does not read"} {
		t.Run(behaviour, func(t *testing.T) {
			fakeProject(t, behaviour).named("diagnostics", "a.x", "", "fake was stopped", want)
		})
	}
}

func TestAServerThatDoesNotReadHoldsNoCall(t *testing.T) {
	p := fakeProject(t, "deaf")
	path := p.WriteFile("a.x", strings.Repeat("more than a pipe holds\n", 50_000))
	call := p.Template
	call.Guard = p.Guard
	err := p.lsp.with(t.Context(), &call, fspath.Path{Given: path, Real: path}, true, func(_ context.Context, s *server) error {
		_, err := s.open(fspath.Path{Given: path, Real: path})
		return err
	})
	if err != nil || !p.slot().server.alive() {
		t.Errorf("the write waited for the server, or ended it: %v", err)
	}
}

func TestManyOldErrorsHideNoNewOne(t *testing.T) {
	var before, after []problem
	for i := range 20_000 {
		before = append(before, problem{message: "old", line: fmt.Sprint("was ", i)})
		after = append(after, problem{message: "old", line: fmt.Sprint("is ", i)})
	}
	after = append(after, problem{message: "new", show: func() string { return "the new one" }})
	if got := describeNew(before, after); got != "New errors after this change:\nthe new one" {
		t.Errorf("got %q", got)
	}
}

func FuzzStream(f *testing.F) {
	for _, content := range []string{`{"contents":["a",{"value":"b"}]}`, `{"places":{"uri":"file:///a%20b","range":{"start":{"line":-1}}}}`, `{"symbols":[{"kind":99,"children":[{}]}]}`} {
		f.Add(fmt.Appendf(nil, "Content-Length: %d\r\n\r\n%s", len(content), content))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, to := io.Pipe()
		s := newStream(io.NopCloser(bytes.NewReader(data)), to)
		defer s.Close()
		var m struct {
			Contents oneOrMany[markup]
			Places   oneOrMany[location]
			Symbols  []symbol
		}
		for s.ReadObject(&m) == nil {
			matching(m.Symbols, nil, []string{"x"})
			for _, l := range m.Places {
				if path := pathOf(l.URI); filepath.IsAbs(path) && pathOf(uriOf(path)) != path {
					t.Errorf("%q does not survive as a URI", path)
				}
				source{"a😀"}.label(l.Range.Start)
			}
		}
	})
}
