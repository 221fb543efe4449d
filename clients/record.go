package clients

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
)

// Records and backups are kept with toolgate's state, since they can hold secrets.
const (
	// In recordVersion 2, Files can hold one of git's ignore files. In 3, it can hold scripts and lists of objects.
	recordVersion = 3
	backupVersion = 1
)

// Record is what init did for one client in one project.
type Record struct {
	Version int `json:"version"`
	// Client is its title.
	Client    string `json:"client"`
	Workspace string `json:"workspace"`
	Launch    Launch `json:"launch"`
	// Hook is the command line of the hook, if init installed one.
	Hook string `json:"hook,omitempty"`
	// Mode is the permission mode, if init chose one.
	Mode string `json:"mode,omitempty"`
	// Files holds the changes by path, with those that another record made first and this one relies on.
	Files map[string][]change `json:"files"`
	// ClientOnly are the digests that it added to [config.Trust.ClientOnly].
	ClientOnly []string `json:"clientOnly,omitempty"`
}

// backup is a file as it would be without init. There is one for each file, however many records have changed it.
type backup struct {
	Version int `json:"version"`
	// Text is nil if there would be no file. It is good for as long as the file has the digest After.
	Text  []byte `json:"text"`
	After string `json:"after"`
	// Folder is the outermost that was made for the file.
	Folder string `json:"folder,omitempty"`
	// Covered is a digest of the files that .toolgate/.gitignore covers.
	Covered string `json:"beside,omitempty"`
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// fileName is the name of what toolgate keeps for this client in this project.
func (c *Client) fileName(places config.Places) string {
	if c.global {
		return c.Name + ".json"
	}
	return c.Name + "-" + digest([]byte(places.Workspace)) + ".json"
}

func (c *Client) recordPath(places config.Places) string {
	return filepath.Join(places.StateDir, "clients", c.fileName(places))
}

func backupPath(places config.Places, path string) string {
	return filepath.Join(places.StateDir, "clients", "backups", digest([]byte(path))+".json")
}

// readStored returns nil if there is no file.
func readStored[T Record | backup](path string, newest int, version func(*T) int) (*T, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	stored := new(T)
	err = json.Unmarshal(data, stored)
	if version(stored) > newest {
		return nil, fmt.Errorf("%s has format version %d; upgrade toolgate to read it", path, version(stored))
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; delete it, and take out by hand what init then leaves in the client: %w", path, err)
	}
	return stored, nil
}

func readRecord(path string) (*Record, error) {
	return readStored(path, recordVersion, func(r *Record) int { return r.Version })
}

func readBackup(places config.Places, path string) (*backup, error) {
	return readStored(backupPath(places, path), backupVersion, func(b *backup) int { return b.Version })
}

// Record returns what init did for the client in this project, or nil.
func (c *Client) Record(places config.Places) (*Record, error) {
	if places.StateDir == "" {
		return nil, config.ErrNoStateDir
	}
	return readRecord(c.recordPath(places))
}

// otherRecords returns those of every other client and project.
func (c *Client) otherRecords(places config.Places) (records []*Record, err error) {
	dir, own := filepath.Split(c.recordPath(places))
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Name() == own || filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		record, err := readRecord(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		if record != nil {
			records = append(records, record)
		}
	}
	return records, nil
}

// paths lists the files that the record has changed. A nil record has none.
func (r *Record) paths() []string {
	if r == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(r.Files))
}

// summary is the same for two records that leave the same values behind.
func (r *Record) summary() string {
	lines := []string{r.Mode}
	for path, changes := range r.Files {
		for _, c := range changes {
			lines = append(lines, fmt.Sprintf("%s %q %q %s", path, c.Key, c.Items, c.New))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// Drift describes the changes that are no longer in the files.
func (r *Record) Drift() (drift []string) {
	for _, path := range r.paths() {
		data, err := readFile(path)
		if err != nil {
			drift = append(drift, err.Error())
			continue
		}
		doc, err := parse(path, data)
		if err != nil {
			drift = append(drift, path+": "+err.Error())
			continue
		}
		changes := r.Files[path]
		for i, c := range changes {
			changedLaterByInit := slices.ContainsFunc(changes[i+1:], c.encloses)
			if !c.isInPlace(doc.editor) && !changedLaterByInit {
				drift = append(drift, path+": "+c.name()+" is not as init left it")
			}
		}
	}
	return drift
}
