package clients

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

const desktopFile = "claude_desktop_config.json"

// desktopFolder allows for the Windows package, whose own copy of the folder hides the files of the usual one.
func desktopFolder() string {
	usual := appFolder("Claude")
	packaged := filepath.Join(os.Getenv("LOCALAPPDATA"), "Packages", "Claude_pzs8sxrjxfjjc", "LocalCache", "Roaming", "Claude")
	isPackaged := filepath.IsAbs(packaged) && exists(packaged)
	onlyUsualHasFile := exists(filepath.Join(usual, desktopFile)) && !exists(filepath.Join(packaged, desktopFile))
	if isPackaged && !onlyUsualHasFile {
		return packaged
	}
	return usual
}

func claudeDesktop() *Client {
	return &Client{
		Name: "claude-desktop", Title: "Claude Desktop", program: "claude-desktop", global: true, stripsEnv: true,
		folder: func(config.Places) string { return desktopFolder() },
		files: func(config.Places) []string {
			return []string{filepath.Join(desktopFolder(), desktopFile)}
		},
		register: func(p *Plan, launch Launch) {
			if launch.URL != "" {
				p.keepError(errors.New("no file of Claude Desktop's takes a URL; add it under Settings, Connectors"))
			}
			e := launch.entry(nil)
			e.Type = ""
			p.set(p.file(0), rawjson.Encode(e), "mcpServers", serverName)
			p.note("Choose \"Always allow\" for toolgate's tools in Claude Desktop, and answer toolgate's own questions with `toolgate approvals --watch`.")
			p.note("Outside the rules stay Claude Desktop's extensions and connectors.")
		},
		moveServers: func(p *Plan) {
			read := func(written json.RawMessage) (config.Server, error) { return readCommon(escapeVariables(written)) }
			p.move(source{file: p.file(0), key: []string{"mcpServers"}, origin: everywhere, read: read})
		},
	}
}
