package main

import (
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/toolgate/toolgate/internal/watch"
)

// diagnoseWatches says when the user's inotify watches run short, or would if the workspace took its own.
func diagnoseWatches(workspace string, r *report) {
	const fix = "raise it, as with `sudo sysctl fs.inotify.max_user_watches=1048576`"
	const cost = "with none to spare, each command waits while the files are listed"
	limit := watch.UserLimit()
	if limit == 0 {
		return
	}
	used, folders := watch.InUse(), countFolders(workspace, limit)
	switch {
	case !watch.HasSpareInstance():
		r.add(levelWarn, "watches", "your programs use all of your inotify instances; "+cost,
			"raise the limit, as with `sudo sysctl fs.inotify.max_user_instances=1024`")
	case folders > limit/2:
		r.add(levelWarn, "watches", fmt.Sprintf("the workspace's folders need over half of your %d inotify watches; %s", limit, cost), fix)
	case used > limit/4*3:
		r.add(levelWarn, "watches", fmt.Sprintf("your programs use %d of your %d inotify watches; %s", used, limit, cost), fix)
	default:
		r.add(levelOK, "watches", fmt.Sprintf("%d of %d inotify watches are in use", used, limit), "")
	}
}

// countFolders stops counting at most.
func countFolders(root string, most int) (count int) {
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return nil // what cannot be listed needs no watch
		case entry.Name() == ".git":
			return fs.SkipDir
		case count == most:
			return fs.SkipAll
		}
		count++
		return nil
	})
	return count
}
