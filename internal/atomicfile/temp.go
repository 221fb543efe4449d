package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// reusedTempName is the temporary name of whoever has a folder's lock. So a file
// of this name that is there already is from a process that was killed.
const reusedTempName = ".toolgate-edit.tmp"

// tempFile is new content on its way to a file's place.
type tempFile struct {
	*os.File
	folder *folder
	name   string
	// named is false while the file is in no folder, so that a kill leaves nothing of it.
	named bool
}

// createTemp also clears away what a killed process left in the folder.
func (f *folder) createTemp(perm fs.FileMode) (*tempFile, error) {
	temp := &tempFile{folder: f, name: f.freeTempName()}
	var err error
	temp.File, err = f.createUnnamed(perm)
	if err == nil {
		return temp, nil
	}
	temp.File, err = f.OpenFile(temp.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, fmt.Errorf("writing in %s: %w", f.Name(), errors.Unwrap(err))
	}
	temp.named = true
	return temp, nil
}

func (f *folder) freeTempName() string {
	if f.exclusive {
		if err := f.Remove(reusedTempName); err == nil || errors.Is(err, fs.ErrNotExist) {
			return reusedTempName
		}
	}
	return ".toolgate-" + rand.Text()[:12] + ".tmp"
}

// finish closes the file, and leaves it under its temporary name.
func (t *tempFile) finish() error {
	if !t.named {
		if err := t.folder.link(t.File, t.name); err != nil {
			return fmt.Errorf("writing in %s: %w", t.folder.Name(), err)
		}
		t.named = true
	}
	return t.Close()
}

// renameTo puts the finished file in the place of name.
func (t *tempFile) renameTo(name string) error {
	if err := t.folder.Rename(t.name, name); err != nil {
		return err
	}
	t.named = false
	return nil
}

// discard removes the file, unless it was renamed.
func (t *tempFile) discard() {
	t.Close()
	if t.named {
		_ = t.folder.Remove(t.name) // otherwise the next change does
	}
}
