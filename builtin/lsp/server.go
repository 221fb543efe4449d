package lsp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"path/filepath"
	"slices"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
)

const (
	// indexWait is how long a call waits for a server to load the project.
	indexWait = 20 * time.Second
	// exitWait is how long a server gets to remove its temporary files and locks.
	exitWait = 200 * time.Millisecond
)

// The errors by which a server asks to be asked again.
const (
	codeContentModified = -32801
	codeServerCancelled = -32802
)

var errRefusedStart = errors.New("the language server refused to start")

// server is a running language server. Only its inbox is safe for concurrent use.
type server struct {
	*process
	definition definition
	root       string
	profile    *confine.Profile
	options    json.RawMessage
	stream     *stream
	conn       *jsonrpc2.Conn
	inbox      *inbox
	lastID     uint64

	// handshakeDone gets the outcome of the handshake, which outlives a call that is cancelled while it waits.
	handshakeDone chan error
	initialized   bool
	capabilities  struct {
		DiagnosticProvider     json.RawMessage
		ExecuteCommandProvider struct{ Commands []string }
	}

	files     *files
	documents []*document // the open ones, least recently used first
	// unloaded holds a new file for each folder that the server may not have looked at.
	unloaded map[string]string
	// slow is set once the server has kept a call waiting while it indexed.
	slow bool
	// version grows with each change that the server is told of.
	version int
}

type folder struct {
	URI  string `json:"uri"`
	Name string `json:"name"`
}

func startServer(d definition, root string, call *tool.Call) (*server, error) {
	env := call.Env
	for name, value := range d.Env {
		env = env.With(name + "=" + value)
	}
	options, err := d.options(env)
	if err != nil {
		return nil, err
	}
	s := &server{definition: d, root: root, profile: call.Guard.Profile(), options: options, files: watchFiles(root, d), unloaded: map[string]string{}}
	profile := *s.profile
	// Nobody was asked before this server started, so it may not change the project.
	if !d.configured {
		profile.ReadOnly = slices.Concat(profile.ReadOnly, profile.Workdirs)
	}
	s.process, err = startProcess(&profile, sandbox.Command{Argv: append([]string{d.Command}, d.Args...), Env: env, OwnEnv: d.Env, Dir: root})
	if err != nil {
		s.files.watcher.Close()
		return nil, err
	}
	folders := []folder{{uriOf(root), filepath.Base(root)}}
	s.inbox = newInbox(folders, d.name == rustAnalyzer)
	s.stream = newStream(s.stdout, s.stdin)
	s.conn = jsonrpc2.NewConn(context.Background(), s.stream, s.inbox, jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	s.handshakeDone = make(chan error, 1)
	go func() { s.handshakeDone <- s.handshake(folders) }()
	return s, nil
}

func (s *server) handshake(folders []folder) error {
	var result struct{ Capabilities json.RawMessage }
	err := s.call(context.Background(), "initialize", struct {
		// Our process id would mean nothing in the sandbox, and a server exits when it cannot find the process.
		ProcessID    *int            `json:"processId"`
		RootURI      string          `json:"rootUri"`
		Folders      []folder        `json:"workspaceFolders"`
		Capabilities json.RawMessage `json:"capabilities"`
		Options      json.RawMessage `json:"initializationOptions,omitempty"`
	}{nil, folders[0].URI, folders, json.RawMessage(clientCapabilities), s.options}, &result)
	if err == nil {
		err = json.Unmarshal(result.Capabilities, &s.capabilities)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errRefusedStart, err)
	}
	s.notify("initialized", struct{}{})
	return nil
}

// initialize waits for the handshake to end.
func (s *server) initialize(ctx context.Context) error {
	if s.initialized {
		return nil
	}
	select {
	case err := <-s.handshakeDone:
		s.initialized = err == nil
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *server) alive() bool {
	select {
	case <-s.conn.DisconnectNotify():
		return false
	default:
		return true
	}
}

// exitError says why a server is no longer alive.
func (s *server) exitError() error {
	if fault := s.stream.fault.Load(); fault != nil {
		return fmt.Errorf("%s was stopped, since %w; use Grep", s.definition.name, *fault)
	}
	return fmt.Errorf("%s stopped unexpectedly; check that it is installed properly, or use Grep. %s", s.definition.name, s.stderrTail())
}

func (s *server) shutDown(ctx context.Context) {
	if !s.initialized || s.call(ctx, "shutdown", nil, nil) != nil {
		return
	}
	s.notify("exit", nil)
	select {
	case <-s.conn.DisconnectNotify():
	case <-ctx.Done():
	}
}

// stop asks the server to exit, and kills what is left of it.
func (s *server) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), exitWait)
	defer cancel()
	s.shutDown(ctx)
	s.kill()
	s.conn.Close()
	s.files.watcher.Close()
}

// notify has no error: a failed write ends the connection, which the next request reports.
func (s *server) notify(method string, params any) {
	if s.conn.Notify(context.Background(), method, params) != nil {
		s.conn.Close()
	}
}

func (s *server) call(ctx context.Context, method string, params, result any) error {
	for {
		s.lastID++
		id := jsonrpc2.ID{Num: s.lastID}
		err := s.conn.Call(ctx, method, params, result, jsonrpc2.PickID(id))
		refusal, refused := errors.AsType[*jsonrpc2.Error](err)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			s.notify("$/cancelRequest", struct {
				ID jsonrpc2.ID `json:"id"`
			}{id})
			return context.Cause(ctx)
		case errors.Is(err, io.ErrClosedPipe), errors.Is(err, jsonrpc2.ErrClosed):
			s.conn.Close()
			return err
		case !refused:
			return fmt.Errorf("%s: %w", s.definition.name, err)
		case refusal.Code == jsonrpc2.CodeMethodNotFound:
			return fmt.Errorf("%s does not offer this operation; try findReferences or Grep", s.definition.name)
		case refusal.Code != codeContentModified && refusal.Code != codeServerCancelled:
			return fmt.Errorf("%s: %.500s", s.definition.name, refusal.Message)
		}
		if pause.For(ctx, 100*time.Millisecond) != nil {
			return context.Cause(ctx)
		}
	}
}

// load waits for the server to take in the project, and reports whether it has.
func (s *server) load(ctx context.Context) (loaded bool, err error) {
	// gopls loads a new package only when it is asked something about it. The answer does not matter.
	for dir, uri := range s.unloaded {
		var ignored json.RawMessage
		err := s.call(ctx, "textDocument/definition", positionParams{TextDocument: documentID{URI: uri}}, &ignored)
		if ctx.Err() != nil {
			return false, err
		}
		delete(s.unloaded, dir)
	}
	limit := indexWait
	if s.slow {
		limit /= 10
	}
	loaded, err = s.await(ctx, limit, func() bool { return len(s.inbox.working) == 0 })
	if err == nil {
		s.slow = !loaded
	}
	return loaded, err
}

// await waits until holds, which runs under the inbox's lock, is true. It returns false after limit.
func (s *server) await(ctx context.Context, limit time.Duration, holds func() bool) (bool, error) {
	timeout := time.After(limit)
	for {
		s.inbox.mu.Lock()
		held := holds()
		s.inbox.mu.Unlock()
		if held {
			return true, nil
		}
		select {
		case <-s.inbox.changed:
		case <-timeout:
			return false, nil
		case <-s.conn.DisconnectNotify():
			return false, jsonrpc2.ErrClosed
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}
