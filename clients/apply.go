package clients

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// Apply writes the plan. While the files are being written, the record covers both
// the last plan and this one, so that a run that is cut short can be undone.
func (p *Plan) Apply() error {
	drafts := slices.DeleteFunc(slices.Clone(p.drafts), func(d *draft) bool { return !d.ours })
	for _, d := range drafts {
		if err := p.checkWritable(d); err != nil {
			return err
		}
	}
	if others, err := p.client.otherRecords(p.places); err != nil || !reflect.DeepEqual(others, p.others) {
		return errors.New("another toolgate init has run meanwhile; try again")
	}
	both := merged(p.earlier, p.next)
	if err := p.store(both, both.ClientOnly); err != nil {
		return err
	}
	for _, d := range drafts {
		if err := p.write(d); err != nil {
			return fmt.Errorf("%w; toolgate init --undo takes back what was written", err)
		}
	}
	return p.store(p.next, both.ClientOnly)
}

// merged covers the changes of two records, of which one may be nil.
func merged(earlier, next *Record) *Record {
	if earlier == nil {
		return next
	} else if next == nil {
		return earlier
	}
	both := *next
	both.Files, both.ClientOnly = maps.Clone(next.Files), slices.Concat(without(earlier.ClientOnly, next.ClientOnly), next.ClientOnly)
	for path, changes := range earlier.Files {
		both.Files[path] = slices.Concat(changes, next.Files[path])
	}
	return &both
}

// store saves a record, or deletes it if it is nil. Its entries take the place of the stale ones among those that toolgate ignores.
func (p *Plan) store(record *Record, stale []string) error {
	if len(stale) > 0 {
		err := config.UpdateTrust(p.places, func(t *config.Trust) {
			if t.ClientOnly = without(t.ClientOnly, stale); record != nil {
				t.ClientOnly = append(t.ClientOnly, record.ClientOnly...)
			}
		})
		if err != nil {
			return err
		}
	}
	if record == nil {
		return remove(p.client.recordPath(p.places))
	}
	return config.WriteFile(p.places, p.client.recordPath(p.places), rawjson.Encode(record))
}

func (p *Plan) checkWritable(d *draft) error {
	if !d.differs() {
		return nil
	}
	if now, err := readFile(d.path); err != nil || !bytes.Equal(now, d.found) {
		return fmt.Errorf("%s has changed meanwhile; close %s and try again", d.path, p.client.Title)
	}
	return config.CheckNoLink(p.places, d.path)
}

// write keeps a file's backup for as long as some record has a part in the file.
func (p *Plan) write(d *draft) (err error) {
	stored := backupPath(p.places, d.path)
	if d.held {
		d.backup.Version, d.backup.After = backupVersion, digest(d.text)
		if err := config.WriteFile(p.places, stored, rawjson.Encode(d.backup)); err != nil {
			return err
		}
	}
	// A running client may have saved its file while the backup was written.
	switch err = p.checkWritable(d); {
	case err != nil || !d.differs():
	case d.text != nil:
		err = config.WriteFile(p.places, d.path, d.text)
	default:
		err = remove(d.path)
		for dir := filepath.Dir(d.path); d.backup.Folder != "" && strings.HasPrefix(dir, d.backup.Folder); dir = filepath.Dir(dir) {
			if info, err := os.Lstat(dir); err != nil || !info.IsDir() || os.Remove(dir) != nil {
				break // only an empty folder goes
			}
		}
	}
	if err != nil || d.held {
		return err
	}
	return remove(stored)
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
