package upstream

import (
	"bytes"
	"encoding/json"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

const (
	listingVersion = 1
	// listingLifetime is how long a remembered list is served without starting the server to check it.
	listingLifetime = 24 * time.Hour
)

// listing is all that a server lists, as it listed it. It is replaced, never changed.
type listing struct {
	Version      int             `json:"version"`
	Listed       time.Time       `json:"listed"`
	Protocol     string          `json:"protocol"`
	Capabilities json.RawMessage `json:"capabilities,omitempty"`
	Instructions string          `json:"instructions,omitempty"`
	// Lists holds each kind's entries under the key that its result has.
	Lists map[string][]json.RawMessage `json:"lists"`
}

// listKind is one of the lists that a server can have.
type listKind struct {
	method, key, capability string
}

var (
	toolList     = &listKind{"tools/list", "tools", "tools"}
	promptList   = &listKind{"prompts/list", "prompts", "prompts"}
	resourceList = &listKind{"resources/list", "resources", "resources"}
	templateList = &listKind{"resources/templates/list", "resourceTemplates", "resources"}
)

func listKinds() []*listKind {
	return []*listKind{toolList, promptList, resourceList, templateList}
}

func (k *listKind) changedMethod() string {
	return "notifications/" + k.capability + "/list_changed"
}

func (l *listing) entries(kind *listKind) []json.RawMessage {
	if l == nil {
		return nil
	}
	return l.Lists[kind.key]
}

// named yields the tools or prompts that have a name, each name once.
func (l *listing) named(kind *listKind) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		seen := map[string]bool{}
		for _, definition := range l.entries(kind) {
			name := rawjson.Text(definition, "name")
			if name == "" || seen[name] {
				continue
			}
			seen[name] = true
			if !yield(name, definition) {
				return
			}
		}
	}
}

// cachePath is named for everything that decides what the server is.
func (s *server) cachePath() string {
	if s.hub.StateDir == "" {
		return ""
	}
	return filepath.Join(s.hub.StateDir, "lists", rawjson.Digest(s.config.Name, string(tool.JSON(s.config)))[:32]+".json")
}

// readCachedListing returns the listing of an earlier run. It is only a cache, so one that cannot be read is none.
func (s *server) readCachedListing() *listing {
	var remembered listing
	data, err := os.ReadFile(s.cachePath())
	if err != nil || rawjson.Check(data) != nil {
		return nil
	}
	err = json.Unmarshal(s.masker.JSON(bytes.TrimSpace(data)), &remembered)
	if err != nil || remembered.Version != listingVersion {
		return nil
	}
	return &remembered
}

func (s *server) cacheListing(l *listing) {
	path := s.cachePath()
	if path == "" {
		return
	}
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = atomicfile.Write(path, tool.JSON(l), 0o600)
	}
	if err != nil {
		s.hub.Log.Warn("a server's lists could not be remembered", "server", s.config.Name, "error", err)
	}
}
