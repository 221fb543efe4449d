package server

import (
	"context"
	"errors"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

const rootsTimeout = 5 * time.Second

var errNoRoots = errors.New("no client with roots is connected")

// Roots asks the account's client for its roots, outside any call. That takes a single legacy client on a stream.
func (s *Server) Roots(ctx context.Context, account *tool.Account) ([]byte, error) {
	sessions := s.stateOf(account).allSessions()
	if len(sessions) != 1 {
		return nil, errNoRoots
	}
	only := sessions[0]
	if only.stream == nil || !wire.Supports(only.clientInfo().capabilities, "roots/list", nil) {
		return nil, errNoRoots
	}
	return only.request(ctx, only.stream, tool.ClientRequest{Method: "roots/list"})
}

// adoptRoot takes the client's first root as the workspace, where toolgate was started with none.
func (s *Server) adoptRoot(ctx context.Context, e *exchange) error {
	r := e.current()
	needsRoot := s.AdoptRoot != nil && r.account.Workspace == ""
	onStream := r.header == nil
	if !needsRoot || !onStream || !wire.Supports(r.capabilities, "roots/list", nil) {
		return nil
	}
	if r.session.account.Load().Workspace == "" {
		asking, cancel := context.WithTimeout(ctx, rootsTimeout)
		defer cancel()
		answers, _ := e.Request(asking, map[string]tool.ClientRequest{"toolgate": {Method: "roots/list"}}) // with no answer there is no root
		if dir := firstRoot(answers["toolgate"]); dir != "" {
			account, err := s.AdoptRoot(dir)
			if err != nil {
				return err
			}
			r.session.account.Store(account)
		}
	}
	e.current().account = r.session.account.Load()
	return nil
}

// firstRoot returns the first folder in a result of roots/list, or "".
func firstRoot(result []byte) string {
	for root := range rawjson.Elements(rawjson.Get(result, "roots")) {
		uri, err := url.Parse(rawjson.Text(root, "uri"))
		if err != nil || uri.Scheme != "file" {
			continue
		}
		windowsPath := filepath.FromSlash(strings.TrimPrefix(uri.Path, "/"))
		if filepath.VolumeName(windowsPath) != "" {
			return windowsPath
		}
		return uri.Path
	}
	return ""
}
