package undo

import (
	"cmp"
	"fmt"

	"github.com/toolgate/toolgate/internal/fspath"
)

// journalLineSize is more than a step usually takes in a journal.
const journalLineSize = 512

// checkRoom refuses a restore that would fill a disk. Halfway through, there would be no room to take it back either.
func (s *Store) checkRoom(workspace string, plan *Plan) error {
	project, _ := fspath.Lstat(workspace) // if it has gone, the two disks count as different
	store, _ := fspath.Lstat(s.dir)
	sameDisk := project.Device == store.Device
	var restored, kept int64
	for _, u := range plan.undos {
		kept += journalLineSize
		var replaced int64
		if u.after != nil && !u.isMove() && u.Action != chmods {
			replaced = u.after.Size
		}
		isCopy := u.Kept == copied || u.Kept == inJournal
		if isCopy {
			restored += max(0, u.Before.Size-replaced)
		}
		if isCopy || u.Action == appends || !sameDisk {
			kept += replaced
		}
	}
	if sameDisk {
		return needRoom(s.dir, restored+kept)
	}
	return cmp.Or(needRoom(workspace, restored), needRoom(s.dir, kept))
}

func needRoom(dir string, bytes int64) error {
	if free, _, err := diskSpace(dir); err == nil && free < bytes {
		return fmt.Errorf("the disk that holds %s is too full, so nothing was restored; free %d MB there, and try again", dir, (bytes-free)>>20+1)
	}
	return nil
}
