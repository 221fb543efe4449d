package clients

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

const recordVersion = 1

// Record is what init did for one client in one project. It is kept with toolgate's state, since backups can hold secrets.
type Record struct {
	Version int          `json:"version"`
	Launch  Launch       `json:"launch"`
	Files   []fileRecord `json:"files"`
	// ClientOnly are the digests that it added to [config.Trust.ClientOnly].
	ClientOnly []string `json:"clientOnly,omitempty"`
}

type fileRecord struct {
	Path    string   `json:"path"`
	Changes []change `json:"changes"`
	// Backup is the file before the changes, or nil if there was none. After is its digest after them.
	Backup []byte `json:"backup"`
	After  string `json:"after"`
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

// Record returns what init did for the client in this project, or nil.
func (c *Client) Record(places config.Places) (*Record, error) {
	if places.StateDir == "" {
		return nil, config.ErrNoStateDir
	}
	path := c.recordPath(places)
	if !exists(path) {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var record Record
	if err := json.Unmarshal(data, &record); err != nil {
		return nil, fmt.Errorf("%s is damaged; delete it, and take toolgate out of %s by hand: %w", path, c.Title, err)
	}
	if record.Version != recordVersion {
		return nil, fmt.Errorf("%s has format version %d; upgrade toolgate to read it", path, record.Version)
	}
	return &record, nil
}

// summary is the same for two records that leave the same values behind.
func (r *Record) summary() string {
	var lines []string
	for _, file := range r.Files {
		for _, c := range file.Changes {
			lines = append(lines, fmt.Sprintf("%s %q %q %s", file.Path, c.Key, c.Items, c.New))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// Lapsed describes the changes that are no longer in the files.
func (r *Record) Lapsed() (lapsed []string) {
	for _, file := range r.Files {
		text, err := readFile(file.Path)
		if err == nil {
			_, err = editText(file.Path, text, func(e editor) error {
				for i, c := range file.Changes {
					if !c.holds(e) && !slices.ContainsFunc(file.Changes[i+1:], c.encloses) {
						lapsed = append(lapsed, file.Path+": "+strings.Join(c.Key, ".")+" is not as init left it")
					}
				}
				return nil
			})
		}
		if err != nil {
			lapsed = append(lapsed, file.Path+": "+err.Error())
		}
	}
	return lapsed
}

// Apply writes the plan. The record is written before the files and removed after them, so that a run that is cut short can be undone.
func (p *Plan) Apply() error {
	changed := slices.DeleteFunc(slices.Clone(p.drafts), func(d *draft) bool { return bytes.Equal(d.found, d.text) })
	for _, d := range changed {
		if err := config.CheckNoLink(p.places, d.Path); err != nil {
			return err
		}
		if now, err := readFile(d.Path); err != nil || !bytes.Equal(now, d.found) {
			return fmt.Errorf("%s has changed meanwhile; close %s and try again", d.Path, p.client.Title)
		}
	}
	record, undoing := p.client.recordPath(p.places), p.next.Files == nil
	if !undoing {
		if err := config.WriteFile(p.places, record, rawjson.Encode(p.next)); err != nil {
			return err
		}
	}
	var earlier []string
	if p.earlier != nil {
		earlier = p.earlier.ClientOnly
	}
	if err := p.setClientOnly(nil); err != nil {
		return err
	}
	for _, d := range changed {
		if err := p.write(d); err != nil {
			return fmt.Errorf("%w; toolgate init --undo takes back what was written", err)
		}
	}
	if err := p.setClientOnly(earlier); err != nil || !undoing {
		return err
	}
	return os.Remove(record)
}

// setClientOnly has toolgate ignore the entries of this plan, and heed the stale ones again.
func (p *Plan) setClientOnly(stale []string) error {
	if stale == nil && p.next.ClientOnly == nil {
		return nil
	}
	return config.UpdateTrust(p.places, func(t *config.Trust) {
		t.ClientOnly = slices.DeleteFunc(t.ClientOnly, func(d string) bool { return slices.Contains(stale, d) || slices.Contains(p.next.ClientOnly, d) })
		t.ClientOnly = append(t.ClientOnly, p.next.ClientOnly...)
	})
}

func (p *Plan) write(d *draft) error {
	if d.text != nil {
		return config.WriteFile(p.places, d.Path, d.text)
	}
	err := os.Remove(d.Path)
	if dir := filepath.Dir(d.Path); filepath.Dir(dir) == p.places.Workspace {
		_ = os.Remove(dir) // only an empty one goes
	}
	return err
}
