package ignore

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
)

const maxFileSize = 4 << 20

// User says where git's own settings are.
type User struct {
	Home string
	// ConfigHome is XDG_CONFIG_HOME, which may be unset.
	ConfigHome string
	// Boundary keeps links and parent folders from supplying what is not the user's.
	Boundary *fspath.Boundary
}

// UserOf returns the user who has this environment and boundary.
func UserOf(getenv func(name string) string, boundary *fspath.Boundary) User {
	return User{Home: getenv("HOME"), ConfigHome: getenv("XDG_CONFIG_HOME"), Boundary: boundary}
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
func (l *Loader) excludes(top string) string {
	repo := gitrepo.Locate(top, func(path string) string { return l.outside(path).text })
	return l.outside(gitrepo.Join(repo.CommonDir, "info/exclude")).text
}

// globalExcludes is the file that core.excludesFile names, or else git's default one.
func (l *Loader) globalExcludes() string {
	if l.user.Home == "" {
		return ""
	}
	configDir := filepath.Join(cmp.Or(l.user.ConfigHome, filepath.Join(l.user.Home, ".config")), "git")
	path := filepath.Join(configDir, "ignore")
	for _, file := range []string{filepath.Join(configDir, "config"), filepath.Join(l.user.Home, ".gitconfig")} {
		config, _ := gitrepo.ParseConfig(l.outside(file).text) // what comes before a syntax error still counts
		if named := config.Get("core.excludesfile"); named != "" {
			path = gitrepo.Join(l.user.Home, strings.TrimPrefix(named, "~/"))
		}
	}
	return l.outside(path).text
}
