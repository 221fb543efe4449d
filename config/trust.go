package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/toolgate/toolgate/internal/atomicfile"
)

const trustVersion = 1

// ErrNoStateDir is returned when something must be stored and there is nowhere to put it.
var ErrNoStateDir = errors.New("there is no home folder to keep state in; name a folder with --state-dir")

// Trust is what the user has said about one project. Each list holds entries' digests.
type Trust struct {
	Version   int    `json:"version"`
	Workspace string `json:"workspace"`
	// Trusted entries apply. The list is kept sorted.
	Trusted []string `json:"trusted"`
	// ClientOnly entries were written to switch off a client's own tools, and mean nothing to toolgate.
	ClientOnly []string `json:"clientOnly,omitempty"`
	// Mode is the one that init chose. It holds while no settings name a mode.
	Mode string `json:"mode,omitempty"`
	// Vanished are deny and ask rules that left the project's files while a
	// server ran. It keeps them until they are taken off this list.
	Vanished []Entry `json:"vanished,omitempty"`
}

// Trusts reports whether the entry has been trusted as it now is.
func (t *Trust) Trusts(entry Entry) bool {
	_, found := slices.BinarySearch(t.Trusted, entry.Digest())
	return found
}

// Add trusts entries.
func (t *Trust) Add(entries ...Entry) {
	for _, entry := range entries {
		t.Trusted = append(t.Trusted, entry.Digest())
	}
	slices.Sort(t.Trusted)
	t.Trusted = slices.Compact(t.Trusted)
}

func (p Places) trustFile() string {
	if p.Workspace == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(p.Workspace))
	return join(p.StateDir, "trust", hex.EncodeToString(sum[:16])+".json")
}

// ReadTrust returns the workspace's record, which is empty if none is stored.
func ReadTrust(places Places) (*Trust, error) {
	trust := &Trust{Version: trustVersion, Workspace: places.Workspace}
	path := places.trustFile()
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return trust, nil
	case err != nil:
		return nil, fmt.Errorf("reading what is trusted (--state-dir chooses where): %w", err)
	}
	if err := json.Unmarshal(data, trust); err != nil {
		return nil, fmt.Errorf("%s is damaged; delete it and run toolgate trust again: %w", path, err)
	}
	if trust.Version != trustVersion {
		return nil, fmt.Errorf("%s has format version %d; upgrade toolgate to read it", path, trust.Version)
	}
	slices.Sort(trust.Trusted)
	return trust, nil
}

// UpdateTrust changes the workspace's record, safely among processes.
func UpdateTrust(places Places, change func(*Trust)) error {
	return withLock(places, func() error {
		trust, err := ReadTrust(places)
		if err != nil {
			return err
		}
		change(trust)
		data, err := json.Marshal(trust)
		if err != nil {
			return err
		}
		return atomicfile.Write(places.trustFile(), data, 0o600)
	})
}
