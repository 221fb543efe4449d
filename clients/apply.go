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
	drafts := slices.DeleteFunc(slices.Clone(p.drafts), func(d *draft) bool { return !d.touched })
	for _, d := range drafts {
		if err := p.checkWritable(d); err != nil {
			return err
		}
	}
	others, err := p.client.otherRecords(p.places)
	if err != nil || !reflect.DeepEqual(others, p.others) {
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
	return errors.Join(p.releaseMode(), p.store(p.next, both.ClientOnly))
}

// merged covers the changes of two records, of which one may be nil.
func merged(earlier, next *Record) *Record {
	if earlier == nil {
		return next
	}
	if next == nil {
		return earlier
	}
	both := *next
	both.Files = maps.Clone(next.Files)
	both.ClientOnly = slices.Concat(without(earlier.ClientOnly, next.ClientOnly), next.ClientOnly)
	for path, changes := range earlier.Files {
		both.Files[path] = slices.Concat(changes, next.Files[path])
	}
	return &both
}

// store saves a record, or deletes it if it is nil. In [config.Trust.ClientOnly], it replaces the stale digests with the record's.
func (p *Plan) store(record *Record, stale []string) error {
	if len(stale) > 0 || p.concernsMode() {
		err := config.UpdateTrust(p.places, func(t *config.Trust) {
			t.ClientOnly = without(t.ClientOnly, stale)
			if record != nil {
				t.ClientOnly = append(t.ClientOnly, record.ClientOnly...)
			}
			t.Mode = p.modeWith(record)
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
	now, err := readFile(d.path)
	if err != nil || !bytes.Equal(now, d.found) {
		return fmt.Errorf("%s has changed meanwhile; close %s and try again", d.path, p.client.Title)
	}
	return config.CheckNoLink(p.places, d.path)
}

// write writes a draft. The file's backup is kept for as long as some record has changes in the file.
func (p *Plan) write(d *draft) error {
	backupFile := backupPath(p.places, d.path)
	if d.inUse {
		d.backup.Version, d.backup.After = backupVersion, digest(d.text)
		if err := config.WriteFile(p.places, backupFile, rawjson.Encode(d.backup)); err != nil {
			return err
		}
	}
	// A running client may have saved its file while the backup was written.
	if err := p.checkWritable(d); err != nil {
		return err
	}
	if err := p.writeText(d); err != nil || d.inUse {
		return err
	}
	return remove(backupFile)
}

func (p *Plan) writeText(d *draft) error {
	switch {
	case !d.differs():
		return nil
	case d.text != nil:
		return config.WriteFile(p.places, d.path, d.text)
	}
	if err := remove(d.path); err != nil {
		return err
	}
	if d.backup.Folder != "" {
		removeEmptyFolders(filepath.Dir(d.path), d.backup.Folder)
	}
	return nil
}

// removeEmptyFolders removes dir and the folders above it, up to outermost, while they are empty.
func removeEmptyFolders(dir, outermost string) {
	for ; strings.HasPrefix(dir, outermost); dir = filepath.Dir(dir) {
		info, err := os.Lstat(dir)
		if err != nil || !info.IsDir() {
			return
		}
		if err := os.Remove(dir); err != nil {
			return
		}
	}
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
