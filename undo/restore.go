package undo

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
)

// ErrChangedSince means that a file is no longer as a change left it.
var ErrChangedSince = errors.New("has changed since, so nothing was restored; undo the later changes first, or edit it by hand")

// Restore undoes changes taken from [Store.List], such as one conversation's,
// and drops them from the store. If any file has changed since, none is touched.
func (s *Store) Restore(changes ...Change) error {
	changes = slices.Clone(changes)
	slices.SortStableFunc(changes, func(a, b Change) int { return b.Time.Compare(a.Time) })
	var paths []string
	byPath := map[string][]Change{}
	for _, change := range changes {
		if byPath[change.Path] == nil {
			paths = append(paths, change.Path)
		}
		byPath[change.Path] = append(byPath[change.Path], change)
	}
	for _, write := range []bool{false, true} {
		var errs []error
		for _, path := range paths {
			errs = append(errs, s.rewind(path, byPath[path], write))
		}
		if err := errors.Join(errs...); err != nil {
			return err
		}
	}
	return nil
}

// rewind takes one file back through its changes, newest first. Without write it only checks that it can.
func (s *Store) rewind(path string, changes []Change, write bool) error {
	file, err := atomicfile.Open(fspath.Path{Given: path, Real: path})
	if err != nil {
		return err
	}
	defer file.Close()
	data, exists := file.Data, file.Exists()
	for _, change := range changes {
		var replaced bytes.Buffer
		kept, err := readRecord(s.fileOf(change), &replaced, atomicfile.MaxSize)
		if err != nil {
			return fmt.Errorf("change %s cannot be read: %w", change.ID, err)
		}
		if !exists || xxhash.Sum64(data) != kept.After {
			return fmt.Errorf("%s %w", path, ErrChangedSince)
		}
		if min(kept.Head, kept.Tail) >= 0 && max(kept.Head, kept.Tail) <= len(data) {
			data = slices.Concat(data[:kept.Head], replaced.Bytes(), data[len(data)-kept.Tail:])
		}
		if xxhash.Sum64(data) != kept.Before {
			return fmt.Errorf("the copy kept for change %s is damaged, so nothing was restored", change.ID)
		}
		exists = !kept.Created
	}
	switch {
	case !write:
		return nil
	case exists:
		err = file.Replace(data, 0)
	default:
		err = file.Remove()
	}
	if err != nil {
		return err
	}
	for _, change := range changes {
		s.Forget(change)
	}
	return nil
}
