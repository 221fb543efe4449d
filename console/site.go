package console

import (
	"path/filepath"
	"slices"

	"github.com/toolgate/toolgate/internal/announce"

	"github.com/toolgate/toolgate/tool"
)

const (
	siteVersion = 1
	sitesFolder = "consoles"
)

// Site is a console that is being served.
type Site struct {
	Version   int    `json:"version"`
	URL       string `json:"url"`
	Scope     string `json:"scope"`
	Workspace string `json:"workspace,omitempty"`
}

// Announce lets [Sites] find the site until withdraw is called or the process ends.
// Trying the port would not do: another program may have it by now, and must not be sent a link.
func Announce(stateDir, name string, site Site) (withdraw func(), err error) {
	post, err := announce.Open(sitesDir(stateDir), name)
	if err != nil {
		return nil, err
	}
	site.Version = siteVersion
	if err := post.Write(tool.JSON(site)); err != nil {
		post.Withdraw()
		return nil, err
	}
	return post.Withdraw, nil
}

// Sites lists the consoles announced in a state folder that are still served.
func Sites(stateDir string) []Site {
	return slices.DeleteFunc(announce.List[Site](sitesDir(stateDir)), func(site Site) bool { return site.Version != siteVersion })
}

func sitesDir(stateDir string) string {
	if stateDir == "" {
		return ""
	}
	return filepath.Join(stateDir, sitesFolder)
}
