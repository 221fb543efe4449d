package console

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/toolgate/toolgate/internal/atomicfile"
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

// Announce lets [Sites] find the site until withdraw is called or the process ends. A file lock shows that the
// process still runs. Trying the port would not: another program may have it by now, and must not be sent a link.
func Announce(stateDir, name string, site Site) (withdraw func(), err error) {
	if stateDir == "" {
		return nil, errors.New("there is no state folder")
	}
	dir := filepath.Join(stateDir, sitesFolder)
	path := filepath.Join(dir, name)
	lock := flock.New(path + ".lock")
	if err := errors.Join(os.MkdirAll(dir, 0o700), lock.Lock()); err != nil {
		return nil, err
	}
	site.Version = siteVersion
	if err := atomicfile.Write(path+".json", tool.JSON(site), 0o600); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return func() { removeSite(path, lock) }, nil
}

// Sites lists the consoles announced in a state folder that are still served.
func Sites(stateDir string) (sites []Site) {
	if stateDir == "" {
		return nil
	}
	dir := filepath.Join(stateDir, sitesFolder)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path, ok := strings.CutSuffix(filepath.Join(dir, entry.Name()), ".json")
		if !ok {
			continue
		}
		lock := flock.New(path + ".lock")
		if ended, err := lock.TryRLock(); ended || err != nil {
			removeSite(path, lock)
			continue
		}
		var site Site
		data, _ := os.ReadFile(path + ".json") // what cannot be read does not decode
		if json.Unmarshal(data, &site) == nil && site.Version == siteVersion {
			sites = append(sites, site)
		}
	}
	return sites
}

// removeSite can fail without harm: the next reader tries again.
func removeSite(path string, lock *flock.Flock) {
	_ = errors.Join(os.Remove(path+".json"), lock.Close(), os.Remove(path+".lock"))
}
