package sandbox

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/toolgate/toolgate/sandbox/cachestore"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
)

// standIns are the folders that take the place of caches over which there is no layer.
type standIns struct {
	*cachestore.Lease
	// scratch is the launcher's folder, and made holds the variables whose stand-ins are ready.
	scratch string
	made    map[string]bool
}

// cacheStore returns the project's store or, for a launcher that keeps nothing, one that ends with it.
func (l *Launcher) cacheStore(profile *confine.Profile) cachestore.Store {
	if l.isForShell && profile.Caches != "" {
		return cachestore.Store(profile.Caches)
	}
	return cachestore.Store(filepath.Join(l.scratch.dir, "caches"))
}

// openCaches returns the places and variables that give a command caches which it can write. l.mu is held.
func (l *Launcher) openCaches(all caches, profile *confine.Profile, others []place, env tool.Env) (places []place, variables []string, err error) {
	places, unwritable := all.arrange(others)
	if len(unwritable) == 0 {
		return places, nil, nil
	}
	if l.standIns == nil {
		lease, err := l.cacheStore(profile).Shared()
		if err != nil {
			return nil, nil, err
		}
		l.standIns = &standIns{Lease: lease, scratch: l.scratch.dir, made: map[string]bool{}}
	}
	for _, c := range unwritable {
		variables = append(variables, c.variable+"="+l.standIns.valueFor(c, env))
	}
	return append(places, place{Path: l.standIns.Dir, Use: writable, rank: ownTemp}), variables, nil
}

// valueFor returns the value of a cache's variable.
func (s *standIns) valueFor(c cache, env tool.Env) string {
	isNew := !s.made[c.variable]
	s.made[c.variable] = true
	if c.variable != mavenOptions {
		if isNew && c.home != "" {
			s.linkKept(c, env)
		}
		return filepath.Join(s.Dir, c.variable)
	}
	// Maven splits its options at spaces, so it gets the folders by links with plain names. From 3.9 it reads the real one too.
	own, original := filepath.Join(s.scratch, "maven"), filepath.Join(s.scratch, "maven-original")
	if isNew {
		_ = os.Symlink(s.Dir, own) // Maven reports a missing one
		_ = os.Symlink(c.Path, original)
	}
	options := "-Dmaven.repo.local=" + filepath.Join(own, "maven") + " -Dmaven.repo.local.tail=" + original
	return strings.TrimSpace(options + " " + env.Get(mavenOptions))
}

// linkKept leads from a stand-in to the real home's config and programs. So a tool finds them,
// and an install is refused where it would else land out of the person's sight.
func (s *standIns) linkKept(c cache, env tool.Env) {
	root, err := os.OpenRoot(s.Dir) // commands may have put links in there
	if err != nil {
		return
	}
	defer root.Close()
	for _, name := range c.kept {
		target := filepath.Join(c.home, name)
		if name == "bin" && c.isInstalled(env) {
			_ = os.MkdirAll(target, 0o755) // the link is made in any case
		}
		if _, err := os.Lstat(target); err == nil || name == "bin" {
			_ = root.Mkdir(c.variable, 0o700) // both fail if an earlier conversation has seen to it
			_ = root.Symlink(target, filepath.Join(c.variable, name))
		}
	}
}
