package sandbox

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/toolgate/toolgate/tool"
)

// cache is a folder that build tools must be able to write. The real one stays
// untouched, since programs outside the sandbox run what it holds.
type cache struct {
	Path string
	// Source is where an init process has mounted a private layer over Path, or "" if it has not.
	Source string
	// Variable points the tools elsewhere when there is no layer.
	Variable string
}

type caches []cache

func findCaches(env tool.Env) (found caches) {
	home := env.Get("HOME")
	add := func(variable, path string) {
		if filepath.IsAbs(path) {
			found = append(found, cache{Path: resolve("/", path), Variable: variable})
		}
	}
	for _, c := range []struct{ variable, usual string }{
		{"XDG_CACHE_HOME", ".cache"}, {"npm_config_cache", ".npm"}, {"GRADLE_USER_HOME", ".gradle"},
		{"BUN_INSTALL_CACHE_DIR", ".bun/install/cache"}, {"NUGET_PACKAGES", ".nuget/packages"},
		{"YARN_GLOBAL_FOLDER", ".yarn/berry"}, {"", ".local/share/pnpm/store"},
		{"", ".m2/repository"},
	} {
		add(c.variable, cmp.Or(env.Get(c.variable), filepath.Join(home, c.usual)))
	}
	for _, variable := range []string{"GOCACHE", "GOMODCACHE", "PIP_CACHE_DIR", "UV_CACHE_DIR", "NPM_CONFIG_CACHE", "CCACHE_DIR"} {
		add(variable, env.Get(variable))
	}
	// Of these folders only the caches are opened. They also hold installed programs, and an install into a private layer would vanish.
	add("GOPATH", filepath.Join(filepath.SplitList(cmp.Or(env.Get("GOPATH"), filepath.Join(home, "go")))[0], "pkg"))
	cargo := cmp.Or(env.Get("CARGO_HOME"), filepath.Join(home, ".cargo"))
	add("CARGO_HOME", filepath.Join(cargo, "registry"))
	add("", filepath.Join(cargo, "git"))
	return slices.DeleteFunc(found, func(c cache) bool { return c.Path == "" })
}

// arrange returns the caches' places, and the variables that redirect those with no layer.
func (all caches) arrange(others []place, scratch *scratch) (places []place, variables []string) {
	writables, restricted := paths(others, writable), paths(others, hidden, readOnly)
	for _, c := range all {
		switch {
		case insideAny(restricted, c.Path):
		case insideAny(writables, c.Path):
			continue
		// A layer over a working directory would swallow the work done there.
		case c.Source != "" && !holdsAny(c.Path, writables):
			places = append(places, place{Path: c.Path, Use: cached, Source: c.Source})
			continue
		}
		if c.Variable != "" {
			variables = append(variables, c.Variable+"="+filepath.Join(scratch.temp(), ".caches", c.Variable))
		}
	}
	return places, variables
}
