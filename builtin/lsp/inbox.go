package lsp

import (
	"context"
	"encoding/json"
	"strings"
	"sync"

	"github.com/sourcegraph/jsonrpc2"
)

// inbox takes the notifications and requests that a server sends.
type inbox struct {
	folders []folder
	// changed signals a change to the fields below.
	changed chan struct{}

	mu sync.Mutex // guards the fields below
	// working holds the tokens of work in progress, such as indexing.
	working map[string]bool
	// published holds the last diagnostics pushed for each open document's path.
	published map[string]*publication
	// versioned is set once the server has shown that its diagnostics name the document's version.
	versioned bool
}

type publication struct {
	URI         string
	Version     *int
	Diagnostics []diagnostic
}

const (
	// statusToken stands for rust-analyzer's loading, during which it gives empty answers.
	statusToken = "status"
	// These bound what is kept of work that never ends.
	maxWorking = 1000
	maxToken   = 200
)

func newInbox(folders []folder, reportsStatus bool) *inbox {
	in := &inbox{folders: folders, changed: make(chan struct{}, 1), working: map[string]bool{}, published: map[string]*publication{}}
	in.setWorking(statusToken, reportsStatus)
	return in
}

func (in *inbox) setWorking(token string, working bool) {
	token = token[:min(len(token), maxToken)]
	switch {
	case !working:
		delete(in.working, token)
	case len(in.working) < maxWorking:
		in.working[strings.Clone(token)] = true
	}
}

// Handle implements [jsonrpc2.Handler].
func (in *inbox) Handle(ctx context.Context, conn *jsonrpc2.Conn, request *jsonrpc2.Request) {
	var params struct {
		publication
		Items     []struct{}
		Token     json.RawMessage
		Value     struct{ Kind string }
		Quiescent bool
	}
	if request.Params != nil {
		_ = json.Unmarshal(*request.Params, &params) // other messages have other shapes
	}
	if !request.Notif {
		in.reply(ctx, conn, request, len(params.Items))
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	switch request.Method {
	case "$/progress":
		in.setWorking(string(params.Token), params.Value.Kind != "end")
	case "experimental/serverStatus":
		in.setWorking(statusToken, !params.Quiescent)
	case "textDocument/publishDiagnostics":
		in.versioned = in.versioned || params.Version != nil
		path := pathOf(params.URI)
		_, isOpen := in.published[path]
		// From a server that gives versions, diagnostics with none are for a closed document.
		hasUsableVersion := params.Version != nil || !in.versioned
		if isOpen && hasUsableVersion {
			in.published[path] = &params.publication
		}
	}
	select {
	case in.changed <- struct{}{}:
	default:
	}
}

// reply ignores a failure to write, which ends the connection anyway.
func (in *inbox) reply(ctx context.Context, conn *jsonrpc2.Conn, request *jsonrpc2.Request, items int) {
	switch request.Method {
	case "workspace/configuration":
		_ = conn.Reply(ctx, request.ID, make([]*struct{}, items))
	case "workspace/workspaceFolders":
		_ = conn.Reply(ctx, request.ID, in.folders)
	case "client/registerCapability", "client/unregisterCapability", "window/workDoneProgress/create", "window/showMessageRequest", "workspace/diagnostic/refresh":
		_ = conn.Reply(ctx, request.ID, nil)
	default:
		_ = conn.ReplyWithError(ctx, request.ID, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: "not supported"})
	}
}

// expect forgets a path's diagnostics, and says whether to keep those that come.
func (in *inbox) expect(path string, wanted bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if wanted {
		in.published[path] = nil
	} else {
		delete(in.published, path)
	}
}
