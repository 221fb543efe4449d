package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/aymanbagabas/go-udiff"
	"github.com/gofrs/flock"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

const pinVersion = 1

// pinFile holds the terms on which each of a server's tools was first seen, or last accepted.
type pinFile struct {
	Version int                        `json:"version"`
	Server  string                     `json:"server"`
	Tools   map[string]json.RawMessage `json:"tools"`
}

// pins is a server's pinFile as last read.
type pins struct {
	mu    sync.Mutex // guards terms, and is held while the file is read or written
	terms map[string]string
}

// termsOf is the part of a definition that tells a model, and the policy, what the tool does.
func termsOf(up *tool.Upstream) string {
	var terms rawjson.Object
	for _, key := range []string{"description", "inputSchema", "outputSchema"} {
		terms = terms.Add(key, rawjson.Get(up.Definition, key))
	}
	return rawjson.Canonical(terms.Add("readOnlyHint", rawjson.Get(up.Definition, "annotations", "readOnlyHint")).Bytes())
}

// pinPath stays the same when the command or URL changes: an update is what pins are for.
func (s *server) pinPath() string {
	owner := s.config.Source
	if s.config.Scope == config.ScopeFlag {
		owner += "\x00" + s.config.Cwd
	}
	return filepath.Join(s.hub.StateDir, "pins", rawjson.Digest(owner, s.config.Name)[:32]+".json")
}

// pinned returns the terms that a tool is held to. One not seen before is held to those that it has now.
func (s *server) pinned(name, now string) (string, error) {
	s.pins.mu.Lock()
	known := s.pins.terms[name]
	s.pins.mu.Unlock()
	if known == now {
		return now, nil
	}
	// Another process may have accepted the change.
	if err := s.pin(map[string]string{name: now}, false); err != nil {
		return "", err
	}
	s.pins.mu.Lock()
	defer s.pins.mu.Unlock()
	return s.pins.terms[name], nil
}

// pin records terms: for tools that have none, and with replace for the others too.
func (s *server) pin(terms map[string]string, replace bool) error {
	s.pins.mu.Lock()
	defer s.pins.mu.Unlock()
	if s.hub.StateDir == "" {
		return config.ErrNoStateDir
	}
	path := s.pinPath()
	lock := flock.New(filepath.Join(filepath.Dir(path), "lock"))
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), lock.Lock()); err != nil {
		return fmt.Errorf("pinning the server's tools (--state-dir chooses where): %w", err)
	}
	defer lock.Close()
	stored, err := readPins(path)
	if err != nil {
		return err
	}
	next := maps.Clone(stored)
	for name, now := range terms {
		if replace || next[name] == "" {
			next[name] = now
		}
	}
	if !maps.Equal(stored, next) {
		file := pinFile{Version: pinVersion, Server: s.config.Name, Tools: map[string]json.RawMessage{}}
		for name, text := range next {
			file.Tools[name] = json.RawMessage(text)
		}
		if err := atomicfile.Write(path, tool.JSON(file), 0o600); err != nil {
			return fmt.Errorf("pinning the server's tools: %w", err)
		}
	}
	s.pins.terms = next
	return nil
}

func readPins(path string) (map[string]string, error) {
	file := pinFile{Version: pinVersion}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the pins in %s cannot be read; delete the file to pin the tools anew: %w", path, err)
	case file.Version != pinVersion:
		return nil, fmt.Errorf("%s has format version %d; upgrade toolgate to read it", path, file.Version)
	}
	terms := make(map[string]string, len(file.Tools))
	for name, raw := range file.Tools {
		terms[name] = rawjson.Canonical(raw)
	}
	return terms, nil
}

// currentTerms returns the terms of each tool that the server now lists.
func (s *server) currentTerms() map[string]string {
	terms := map[string]string{}
	for _, t := range s.hub.index.Load().tools {
		if t.Upstream.Server == s.config.Name {
			terms[t.Upstream.Name] = termsOf(t.Upstream)
		}
	}
	return terms
}

// changes pins the tools not seen before, and returns how each of the others differs from its pin.
func (s *server) changes() (differences map[string]string, err error) {
	terms := s.currentTerms()
	if err := s.pin(terms, false); err != nil {
		return nil, err
	}
	s.pins.mu.Lock()
	defer s.pins.mu.Unlock()
	differences = map[string]string{}
	for name, now := range terms {
		if pinned := s.pins.terms[name]; pinned != now {
			differences[name] = difference(name, pinned, now)
		}
	}
	return differences, nil
}

// Accept pins a server's tools as they now are, and returns how each had changed.
func (h *Hub) Accept(ctx context.Context, name string) (differences map[string]string, err error) {
	s, err := h.server(name)
	if err != nil {
		return nil, err
	}
	if _, err := s.connect(ctx); err != nil {
		return nil, s.explain(err)
	}
	terms := s.currentTerms()
	if differences, err = s.changes(); err != nil {
		return nil, err
	}
	return differences, s.pin(terms, true)
}

func difference(name, before, after string) string {
	indent := func(terms string) string {
		text, _ := json.MarshalIndent(json.RawMessage(terms), "", "  ") // terms are valid JSON
		return string(text) + "\n"
	}
	return udiff.Unified(name+" as allowed", name+" now", indent(before), indent(after))
}
