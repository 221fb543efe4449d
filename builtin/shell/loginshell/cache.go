package loginshell

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/secret"
	"github.com/toolgate/toolgate/tool"
)

const (
	// maxAge bounds how long a change goes unseen that is not in the start-up files themselves, such as a version manager's new default.
	maxAge       = time.Hour
	cacheVersion = 1
)

// Cache runs the shell as seldom as it can. It is safe for concurrent use.
type Cache struct {
	// File keeps a profile for other processes, unless that holds a secret. It may be "".
	File string
	// NeverRuns leaves it with what File has.
	NeverRuns bool

	mu   sync.Mutex // guards last, and is held while the shell runs
	last entry
}

type entry struct {
	// Key describes all that the profile is known to depend on.
	Key     string
	Taken   time.Time
	Profile Profile
	err     error
}

func (e entry) answers(key string) bool { return e.Key == key && time.Since(e.Taken).Abs() < maxAge }

// Load returns the profile of the shell that own names, or else of bash. With no start-up file it runs nothing.
func (c *Cache) Load(own tool.Env, bash string) (Profile, error) {
	s := newShell(own, bash)
	stamp := s.stamp()
	if stamp == "" {
		return Profile{}, nil
	}
	key := fmt.Sprintln(cacheVersion, s.path, s.env, stamp)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.last.answers(key) {
		c.last = c.read()
	}
	if !c.last.answers(key) {
		if c.NeverRuns {
			return Profile{}, nil
		}
		c.last = entry{Key: key, Taken: time.Now()}
		c.last.Profile, c.last.err = s.run()
		c.write()
	}
	return c.last.Profile, c.last.err
}

func (c *Cache) read() (stored entry) {
	data, _ := os.ReadFile(c.File) // a missing file does not decode
	if gob.NewDecoder(bytes.NewReader(data)).Decode(&stored) != nil {
		return entry{}
	}
	return stored
}

func (c *Cache) write() {
	if c.File == "" || c.last.err != nil || slices.ContainsFunc(c.last.Profile.Variables, holdsSecret) {
		return
	}
	var data bytes.Buffer
	if gob.NewEncoder(&data).Encode(c.last) == nil && os.MkdirAll(filepath.Dir(c.File), 0o700) == nil {
		_ = atomicfile.Write(c.File, data.Bytes(), 0o600) // the next process runs the shell again
	}
}

func holdsSecret(pair string) bool {
	name, value, _ := strings.Cut(pair, "=")
	return len(secret.InSetting(name, value)) > 0
}
