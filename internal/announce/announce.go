// Package announce lets running processes tell others about themselves, through files in a folder.
// A file lock shows that an announcement's process still runs.
package announce

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/toolgate/toolgate/internal/atomicfile"
)

// Post is one process's announcement.
type Post struct {
	path string
	lock *flock.Flock
}

// Open reserves a name in dir until Withdraw is called or the process ends.
func Open(dir, name string) (*Post, error) {
	if dir == "" {
		return nil, errors.New("there is no state folder")
	}
	post := newPost(filepath.Join(dir, name))
	return post, errors.Join(os.MkdirAll(dir, 0o700), post.lock.Lock())
}

func newPost(path string) *Post { return &Post{path, flock.New(path + ".lock")} }

// Write replaces the announcement's JSON.
func (p *Post) Write(data []byte) error { return atomicfile.Write(p.path+".json", data, 0o600) }

// Withdraw can fail without harm: the next reader tries again.
func (p *Post) Withdraw() {
	_ = errors.Join(os.Remove(p.path+".json"), os.Remove(p.path+".mail"), p.lock.Close(), os.Remove(p.path+".lock"))
}

// Send leaves a text for the process that has announced itself under name, in place of any that it has not read.
func Send(dir, name, text string) error {
	return atomicfile.Write(filepath.Join(dir, name+".mail"), []byte(text), 0o600)
}

// Receive takes what has been sent to the process, or returns "".
func (p *Post) Receive() string {
	text, err := os.ReadFile(p.path + ".mail")
	if err != nil || os.Remove(p.path+".mail") != nil {
		return ""
	}
	return string(text)
}

// List decodes the announcements in dir whose processes still run, and clears away the others.
func List[T any](dir string) (running []T) {
	entries, _ := os.ReadDir(dir) // with no folder there are none
	for _, entry := range entries {
		path, ok := strings.CutSuffix(filepath.Join(dir, entry.Name()), ".json")
		if !ok {
			continue
		}
		post := newPost(path)
		if ended, err := post.lock.TryRLock(); ended || err != nil {
			post.Withdraw()
			continue
		}
		var value T
		data, _ := os.ReadFile(path + ".json") // what cannot be read does not decode
		if json.Unmarshal(data, &value) == nil {
			running = append(running, value)
		}
	}
	return running
}
