package clients

import (
	"cmp"
	"errors"
	"path/filepath"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

func claudeDesktop() *Client {
	return &Client{
		Name: "claude-desktop", Title: "Claude Desktop", program: "claude-desktop", global: true, stripsEnv: true,
		folder: func(config.Places) string { return appFolder("Claude") },
		files: func(config.Places) []string {
			return []string{filepath.Join(appFolder("Claude"), "claude_desktop_config.json")}
		},
		register: func(p *Plan, launch Launch) {
			if launch.URL != "" {
				p.err = cmp.Or(p.err, errors.New("no file of Claude Desktop's takes a URL; add it under Settings, Connectors"))
			}
			e := launch.entry(nil)
			e.Type = ""
			p.set(p.file(0), rawjson.Encode(e), "mcpServers", serverName)
			p.note("Choose \"Always allow\" for toolgate's tools in Claude Desktop, and answer toolgate's own questions with `toolgate approvals --watch`.")
			p.note("Outside the rules stay Claude Desktop's extensions and connectors.")
		},
		moveServers: func(p *Plan) {
			p.move(source{file: p.file(0), key: []string{"mcpServers"}, origin: everywhere, read: readCommon})
		},
	}
}
