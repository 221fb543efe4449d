package server

import (
	"context"
	"slices"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

func (s *Server) listTools(ctx context.Context, r *request) ([]byte, error) {
	tools, err := s.Gateway.Tools(ctx, r.account)
	if err != nil {
		return nil, err
	}
	definitions := make([][]byte, 0, len(tools))
	if wire.HasExtension(r.capabilities, wire.ExtensionApps) && slices.ContainsFunc(tools, hasApp) {
		definitions = definitionsWithApps(tools)
	} else {
		for _, t := range tools {
			if t.Listed() {
				definitions = append(definitions, t.Definition())
			}
		}
	}
	return rawjson.Object{}.Add("tools", rawjson.Array(definitions)).Bytes(), nil
}

func hasApp(t *tool.Tool) bool { return t.Upstream != nil && t.Upstream.HasApp }

// definitionsWithApps is the list for a client that shows MCP Apps. Such a client lets an app call the tools of its own
// server, which to the client is all of toolgate. So every tool is listed for the model alone, and those
// of a server with apps once more, for apps alone, under the names that they know.
func definitionsWithApps(tools []*tool.Tool) (definitions [][]byte) {
	taken := map[string]bool{}
	for _, t := range tools {
		taken[t.Name] = true
	}
	for _, t := range tools {
		var appName string
		if t.Upstream != nil {
			appName = t.Upstream.AppName
		}
		// A client shows an app only for a tool that it has listed, so that one is not left to ToolSearch.
		isForModel := t.Listed() || hasApp(t) && !t.AppOnly()
		if isForModel && appName == t.Name {
			definitions = append(definitions, t.Definition())
			continue
		}
		if isForModel {
			definitions = append(definitions, visibleTo("model", t.Definition()))
		}
		if appName == t.Name || appName != "" && !taken[appName] {
			taken[appName] = true
			definitions = append(definitions, visibleTo("app", rawjson.Set(t.Definition(), "name", rawjson.String(appName))))
		}
	}
	return definitions
}

func visibleTo(caller string, definition []byte) []byte {
	meta := rawjson.Get(definition, "_meta")
	ui := rawjson.Set(rawjson.Get(meta, "ui"), "visibility", tool.JSON([]string{caller}))
	return rawjson.Set(definition, "_meta", rawjson.Set(meta, "ui", ui))
}
