package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/aymanbagabas/go-udiff"
	"github.com/gofrs/flock"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

// A tool's contract is the part of its definition that tells a model, and the policy, what it does. It is
// pinned when first seen. Clients are shown the pinned one, and a call asks a person, until a change is accepted.

const pinVersion = 1

// contractKeys are the members of a definition that are pinned, beside the annotation readOnlyHint.
var contractKeys = [...]string{"description", "inputSchema", "outputSchema"}

// pinFile holds the contract of each of a server's tools, as first seen or last accepted.
type pinFile struct {
	Version int                        `json:"version"`
	Server  string                     `json:"server"`
	Tools   map[string]json.RawMessage `json:"tools"`
}

// pins is a server's pinFile as last read.
type pins struct {
	mu   sync.Mutex // held while the file is read or written
	last atomic.Pointer[pinned]
}

// pinned holds contracts by their tools' names, or why they could not be read. It is replaced, never changed.
type pinned struct {
	contracts map[string]string
	err       error
}

// contractOf returns a definition's contract as canonical JSON.
func contractOf(definition []byte) string {
	var contract rawjson.Object
	for _, key := range contractKeys {
		contract = contract.Add(key, rawjson.Get(definition, key))
	}
	contract = contract.Add("readOnlyHint", rawjson.Get(definition, "annotations", "readOnlyHint"))
	return rawjson.Canonical(contract.Bytes())
}

// withContract returns a definition that has this contract in the place of its own.
func withContract(definition []byte, contract string) []byte {
	for _, key := range contractKeys {
		definition = rawjson.Set(definition, key, rawjson.Get([]byte(contract), key))
	}
	annotations := rawjson.Get(definition, "annotations")
	readOnly := rawjson.Get([]byte(contract), "readOnlyHint")
	if annotations == nil && readOnly == nil {
		return definition
	}
	return rawjson.Set(definition, "annotations", rawjson.Set(annotations, "readOnlyHint", readOnly))
}

// sameContract compares a pin with a canonical contract. A pin is nearly always canonical too.
func sameContract(pin, contract string) bool {
	return pin == contract || pin != "" && rawjson.Canonical([]byte(pin)) == contract
}

// contracts returns the contract of each tool in the listing, by the server's own name for it.
func (l *listing) contracts() map[string]string {
	contracts := map[string]string{}
	for name, definition := range l.named(toolList) {
		contracts[name] = contractOf(withObjectSchema(definition))
	}
	return contracts
}

// pinPath stays the same when the command or URL changes: an update is what pins are for.
func (s *server) pinPath() string {
	owner := s.config.Source
	if s.config.Scope == config.ScopeFlag {
		owner += "\x00" + s.config.Cwd
	}
	return filepath.Join(s.hub.StateDir, "pins", rawjson.Digest(owner, s.config.Name)[:32]+".json")
}

// loadPins reads the file, and reports whether it says something new. The caller holds s.pins.mu, or is alone.
func (s *server) loadPins() (changed bool) {
	next := &pinned{}
	if s.hub.StateDir != "" {
		next.contracts, next.err = s.readPins()
	}
	last := s.pins.last.Swap(next)
	return !maps.Equal(last.contracts, next.contracts) || (last.err == nil) != (next.err == nil)
}

func (s *server) readPins() (map[string]string, error) {
	path := s.pinPath()
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var file pinFile
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err != nil {
		return nil, fmt.Errorf("the pins in %s cannot be read; delete the file to pin the tools anew: %w", path, err)
	}
	if file.Version != pinVersion {
		return nil, fmt.Errorf("%s has format version %d; upgrade toolgate to read it", path, file.Version)
	}
	contracts := make(map[string]string, len(file.Tools))
	for name, contract := range file.Tools {
		contracts[name] = string(s.masker.JSON(bytes.TrimSpace(contract)))
	}
	return contracts, nil
}

// What storePins does with a tool that is already pinned.
const (
	keepPin    = false
	replacePin = true
)

// storePins records contracts, and takes in what other processes have recorded. It reports whether the pins now say something new.
func (s *server) storePins(contracts map[string]string, replace bool) (changed bool, err error) {
	s.pins.mu.Lock()
	defer s.pins.mu.Unlock()
	if s.hub.StateDir == "" {
		return false, config.ErrNoStateDir
	}
	path := s.pinPath()
	lock := flock.New(filepath.Join(filepath.Dir(path), "lock"))
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), lock.Lock()); err != nil {
		return s.loadPins(), fmt.Errorf("pinning the server's tools (--state-dir chooses where): %w", err)
	}
	defer lock.Close()
	changed = s.loadPins()
	stored := s.pins.last.Load()
	if stored.err != nil {
		return changed, stored.err
	}
	next := map[string]string{}
	maps.Copy(next, stored.contracts)
	for name, contract := range contracts {
		if replace || next[name] == "" {
			next[name] = contract
		}
	}
	if maps.Equal(stored.contracts, next) {
		return changed, nil
	}
	file := pinFile{Version: pinVersion, Server: s.config.Name, Tools: map[string]json.RawMessage{}}
	for name, contract := range next {
		file.Tools[name] = json.RawMessage(contract)
	}
	if err := atomicfile.Write(path, tool.JSON(file), 0o600); err != nil {
		return changed, fmt.Errorf("pinning the server's tools: %w", err)
	}
	s.pins.last.Store(&pinned{contracts: next})
	return true, nil
}

// pin is storePins, after which the tools are listed as the pins now say.
func (s *server) pin(contracts map[string]string, replace bool) error {
	changed, err := s.storePins(contracts, replace)
	if changed {
		s.hub.Reindex()
		s.hub.announce(toolList.changedMethod())
	}
	return err
}

// pinOf returns the contract that a tool is held to now. Another process may have accepted a change since it was listed.
func (s *server) pinOf(e *entry) (string, error) {
	if e.isAsPinned {
		return e.contract, nil
	}
	if err := s.pin(map[string]string{e.name: e.contract}, keepPin); err != nil {
		return "", err
	}
	pin := s.pins.last.Load().contracts[e.name]
	return rawjson.Canonical([]byte(pin)), nil
}

// changes pins those of the contracts that are new, and returns how each of the others differs from its pin.
func (s *server) changes(contracts map[string]string) (differences map[string]string, err error) {
	if err := s.pin(contracts, keepPin); err != nil {
		return nil, err
	}
	pins := s.pins.last.Load().contracts
	differences = map[string]string{}
	for name, contract := range contracts {
		if !sameContract(pins[name], contract) {
			differences[name] = difference(name, pins[name], contract)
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
		return nil, s.wrapError(err)
	}
	contracts := s.listing.Load().contracts()
	differences, err = s.changes(contracts)
	if err != nil {
		return nil, err
	}
	return differences, s.pin(contracts, replacePin)
}

func difference(name, before, after string) string {
	indent := func(contract string) string {
		text, _ := json.MarshalIndent(json.RawMessage(contract), "", "  ") // a contract is valid JSON
		return string(text) + "\n"
	}
	return udiff.Unified(name+" as allowed", name+" now", indent(before), indent(after))
}
