// Package sharedtmp tells a project's own files in /tmp from those of everyone else, which it treats as another user's.
package sharedtmp

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// birthDelay is the longest that a file can take to appear after it was claimed. One born later is someone else's.
const birthDelay = 10 * time.Second

// Dir is the real path of /tmp, or "" where there is none.
var Dir = sync.OnceValue(func() string {
	if runtime.GOOS == "windows" {
		return ""
	}
	dir, _ := filepath.EvalSymlinks("/tmp")
	return dir
})

// Holds reports whether a real path is below /tmp.
func Holds(path string) bool { return path != Dir() && fspath.Within(Dir(), path) }

// Claims is a folder with a link to each file or folder that a project's calls have made in /tmp, outside another of theirs.
// Several processes can share it, and it is safe to delete. The zero value has no claim and allows none.
type Claims string

// MayChange reports whether a real path is the project's own, or can become so.
func (c Claims) MayChange(path string) bool {
	_, ok := c.unclaimed(path)
	return ok
}

// Claim comes before a change to a path for which MayChange holds. It does nothing for any other.
func (c Claims) Claim(path string) error {
	top, _ := c.unclaimed(path)
	if top == "" {
		return nil
	}
	if err := os.MkdirAll(string(c), 0o700); err != nil {
		return err
	}
	_ = os.Remove(c.link(top)) // usually there is none
	if err := os.Symlink(top, c.link(top)); !os.IsExist(err) {
		return err
	}
	return nil
}

// unclaimed returns the name that a change to path has to claim, which is "" inside what the project has already.
func (c Claims) unclaimed(path string) (top string, ok bool) {
	if c == "" || !Holds(path) {
		return "", false
	}
	top = path
	for name := path; name != Dir(); name = filepath.Dir(name) {
		if _, err := os.Lstat(name); err != nil {
			top = name
		} else if c.owns(name) {
			if name == path {
				return path, true // a new file may be about to take its place
			}
			return "", true
		}
	}
	_, err := os.Lstat(top)
	parent, parentErr := os.Stat(filepath.Dir(top))
	isOpenToAll := parentErr == nil && parent.Mode()&os.ModeSticky != 0
	// Git would take it for the repository of every folder in /tmp.
	isRepository := top == filepath.Join(Dir(), ".git")
	if err == nil || !isOpenToAll || isRepository {
		return "", false
	}
	return top, true
}

func (c Claims) link(path string) string { return filepath.Join(string(c), rawjson.Digest(path)[:32]) }

func (c Claims) owns(path string) bool {
	claim, err := os.Lstat(c.link(path))
	if err != nil {
		return false
	}
	born, exists := birthTime(path)
	return exists && born.Before(claim.ModTime().Add(birthDelay))
}

// List returns the project's files and folders, and forgets the claims that have lapsed.
func (c Claims) List() (own []string) {
	entries, _ := os.ReadDir(string(c)) // there may be none yet
	for _, entry := range entries {
		link := filepath.Join(string(c), entry.Name())
		path, _ := os.Readlink(link)
		if c.owns(path) {
			own = append(own, path)
		} else if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > birthDelay {
			_ = os.Remove(link)
		}
	}
	return own
}
