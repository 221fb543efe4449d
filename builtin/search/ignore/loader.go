package ignore

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
)

const maxFileSize = 4 << 20

// User says where git's own settings are.
type User struct {
	Home string
	// ConfigHome is XDG_CONFIG_HOME, which may be unset.
	ConfigHome string
	// Boundary keeps links and parent folders from supplying what is not the user's.
	Boundary fspath.Boundary
}

// Loader reads rules, and remembers the files that watching a tree would not
// cover: those above it, in .git, in the home folder or behind a link.
// It is safe for concurrent use.
type Loader struct {
	user User
	mu   sync.Mutex // guards seen
	seen map[string]content
}

type content struct {
	exists bool
	text   string
}

// NewLoader returns a loader that has read nothing.
func NewLoader(user User) *Loader {
	return &Loader{user: user, seen: map[string]content{}}
}

// Stale reports whether any remembered file has changed, and forgets them all if so.
func (l *Loader) Stale() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for path, was := range l.seen {
		if l.read(path) != was {
			clear(l.seen)
			return true
		}
	}
	return false
}

func (l *Loader) outside(path string) content {
	l.mu.Lock()
	defer l.mu.Unlock()
	found, ok := l.seen[path]
	if !ok {
		found = l.read(path)
		l.seen[path] = found
	}
	return found
}

// read gives no text for what cannot be read: the search then only covers more.
func (l *Loader) read(name string) content {
	if !l.user.Boundary.Reaches(name) {
		return content{}
	}
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return content{exists: err == nil}
	}
	path, err := l.user.Boundary.Resolve("", "", name)
	if err != nil || !l.user.Boundary.Shows(path.Real) {
		return content{exists: true}
	}
	data, _ := atomicfile.ReadWhole(path, maxFileSize)
	return content{true, string(data)}
}

// excludes is the repository's info/exclude, which a worktree shares with its origin.
func (l *Loader) excludes(repo string) string {
	gitDir := filepath.Join(repo, ".git")
	if target, ok := strings.CutPrefix(l.outside(gitDir).text, "gitdir:"); ok {
		gitDir = locate(repo, target)
		gitDir = locate(gitDir, l.outside(filepath.Join(gitDir, "commondir")).text)
	}
	return l.outside(filepath.Join(gitDir, "info", "exclude")).text
}

func locate(dir, path string) string {
	if path = strings.TrimSpace(path); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// globalExcludes is the file that core.excludesFile names, or else git's default one.
func (l *Loader) globalExcludes() string {
	if l.user.Home == "" {
		return ""
	}
	configDir := filepath.Join(cmp.Or(l.user.ConfigHome, filepath.Join(l.user.Home, ".config")), "git")
	path := filepath.Join(configDir, "ignore")
	for _, config := range []string{filepath.Join(configDir, "config"), filepath.Join(l.user.Home, ".gitconfig")} {
		for line := range strings.Lines(l.outside(config).text) {
			if key, value, _ := strings.Cut(line, "="); strings.EqualFold(strings.TrimSpace(key), "excludesFile") {
				path = locate(l.user.Home, strings.TrimPrefix(strings.Trim(value, " \t\r\n\""), "~/"))
			}
		}
	}
	return l.outside(path).text
}
