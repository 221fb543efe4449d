package app

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/team"
)

// revocationDelay is the time in which every replica hears of a revocation and ends the user's processes.
const revocationDelay = time.Second

// namedGroups lists the groups that a user can be given to some effect.
func namedGroups(cfg *config.Config) []string {
	groups := slices.Collect(maps.Keys(cfg.Team.Groups))
	for _, approver := range cfg.Approvers {
		groups = append(groups, approver.Group)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// publishGroups lets the console and toolgate token tell a mistyped group from a real one.
func (t *teamAccounts) publishGroups(cfg *config.Config) {
	ctx, cancel := context.WithTimeout(t.app.lifetime, loadTimeout)
	defer cancel()
	if err := t.directory.SetKnownGroups(ctx, namedGroups(cfg)); err != nil {
		t.app.log.Warn("the list of groups was not stored", "error", err)
	}
}

// warnOfUsers logs what an admin should look at in the users' records.
func (t *teamAccounts) warnOfUsers() {
	log, known := t.app.log, namedGroups(t.app.Config())
	users, err := t.directory.Users(t.app.lifetime)
	if err != nil {
		log.Warn("the users could not be listed", "error", err)
	}
	namesakes := team.Namesakes(users)
	for _, user := range users {
		if user.Status != team.Active {
			continue
		}
		if others := namesakes[user.Name]; others != nil {
			log.Warn("these users may be one person; delete one under Users in the console", "user", user.Name, "others", others)
		}
		if groups := user.UnknownGroups(known); len(groups) > 0 {
			log.Warn("a user is in groups that no rule names", "user", user.Name, "groups", groups)
		}
	}
}

// removeFiles deletes the folders of a user who has just been deleted.
func (t *teamAccounts) removeFiles(name string) error {
	time.Sleep(revocationDelay) // a process of theirs that still ran could write there again
	root, err := os.OpenRoot(t.root)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, folder := range []string{folderName(name), path.Join(serversFolder, folderName(name))} {
		// Tools such as Go's module cache leave folders read-only. What this misses, RemoveAll reports.
		_ = fs.WalkDir(root.FS(), folder, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(name, 0o700)
			}
			return nil
		})
		if err := root.RemoveAll(folder); err != nil {
			return fmt.Errorf("%s is deleted, but some of their files are left in %s: %w", name, filepath.Join(t.root, folder), err)
		}
	}
	return nil
}
