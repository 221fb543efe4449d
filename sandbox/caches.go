package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/tool"
)

// This file knows where build tools keep their caches.

// cache is a folder that build tools must be able to write. The real one stays
// untouched, since programs outside the sandbox run what it holds.
type cache struct {
	Path string
	// Source is where an init process has mounted a private layer over Path, or "" if it has not.
	Source string

	// variable points the tools at a stand-in when there is no layer.
	variable string
	// home is set where the variable names more than the cache. The stand-in then has links to the entries of home named in kept.
	home string
	kept []string
	// program is set for a tool that does better with a layer over an empty folder than with a stand-in.
	program string
}

type caches []cache

// mavenOptions is the one variable that holds options, and not a folder.
const mavenOptions = "MAVEN_OPTS"

// cacheSettings returns the variables that move a cache, as one string.
func cacheSettings(env tool.Env) string {
	var found []string
	for _, pair := range env {
		switch name, _, _ := strings.Cut(pair, "="); name {
		case "XDG_CACHE_HOME", "XDG_DATA_HOME", "npm_config_cache", "NPM_CONFIG_CACHE", "PNPM_HOME", "BUN_INSTALL_CACHE_DIR", "YARN_GLOBAL_FOLDER",
			"NUGET_PACKAGES", "GRADLE_USER_HOME", "CARGO_HOME", "GOENV", "GOPATH", "GOCACHE", "GOMODCACHE", "PIP_CACHE_DIR", "UV_CACHE_DIR", "CCACHE_DIR":
			found = append(found, pair)
		}
	}
	slices.Sort(found)
	return strings.Join(found, "\x00")
}

func findCaches(env tool.Env) caches {
	home := env.Get("HOME")
	at := func(variable, usual string) string { return cmp.Or(env.Get(variable), filepath.Join(home, usual)) }
	goEnv := withGoSettings(env)
	goPath := filepath.SplitList(cmp.Or(goEnv.Get("GOPATH"), filepath.Join(home, "go")))[0]
	cargo, gradle, general := at("CARGO_HOME", ".cargo"), at("GRADLE_USER_HOME", ".gradle"), at("XDG_CACHE_HOME", ".cache")
	pnpm := cmp.Or(env.Get("PNPM_HOME"), filepath.Join(at("XDG_DATA_HOME", ".local/share"), "pnpm"))

	found := caches{
		{Path: general, variable: "XDG_CACHE_HOME", home: general, kept: []string{"ms-playwright", "Cypress"}},
		{Path: at("npm_config_cache", ".npm"), variable: "npm_config_cache"},
		{Path: at("BUN_INSTALL_CACHE_DIR", ".bun/install/cache"), variable: "BUN_INSTALL_CACHE_DIR"},
		{Path: at("NUGET_PACKAGES", ".nuget/packages"), variable: "NUGET_PACKAGES"},
		{Path: at("YARN_GLOBAL_FOLDER", ".yarn/berry"), variable: "YARN_GLOBAL_FOLDER"},
		{Path: filepath.Join(pnpm, "store"), program: "pnpm"},
		{Path: filepath.Join(home, ".m2/repository"), variable: mavenOptions, program: "mvn"},
		{Path: filepath.Join(home, ".m2/wrapper")},
		{Path: gradle, variable: "GRADLE_USER_HOME", home: gradle, kept: []string{"gradle.properties", "init.gradle", "init.gradle.kts", "init.d"}},
		// These two homes also hold installed programs. An install into a layer would be lost to the person, so it is refused.
		{Path: filepath.Join(goPath, "pkg"), variable: "GOPATH", home: goPath, kept: []string{"bin", "src"}, program: "go"},
		{Path: filepath.Join(cargo, "git"), program: "cargo"},
		{
			Path: filepath.Join(cargo, "registry"), variable: "CARGO_HOME", home: cargo, program: "cargo",
			kept: []string{"bin", "config", "config.toml", "credentials", "credentials.toml", ".crates.toml", ".crates2.json"},
		},
	}
	for _, variable := range []string{"GOCACHE", "GOMODCACHE", "PIP_CACHE_DIR", "UV_CACHE_DIR", "NPM_CONFIG_CACHE", "CCACHE_DIR"} {
		found = append(found, cache{Path: goEnv.Get(variable), variable: variable})
	}
	found = slices.DeleteFunc(found, func(c cache) bool { return !filepath.IsAbs(c.Path) })
	for i, c := range found {
		found[i].Path = resolve("/", c.Path)
	}
	return slices.DeleteFunc(found, func(c cache) bool { return c.Path == "" })
}

// withGoSettings adds to env what "go env -w" has stored.
func withGoSettings(env tool.Env) tool.Env {
	configHome := cmp.Or(env.Get("XDG_CONFIG_HOME"), filepath.Join(env.Get("HOME"), ".config"))
	stored, _ := os.ReadFile(cmp.Or(env.Get("GOENV"), filepath.Join(configHome, "go", "env"))) // usually there is none
	return slices.Concat(env, strings.Split(string(stored), "\n"))
}

// isInstalled reports whether the cache has a program, and that is on PATH.
func (c cache) isInstalled(env tool.Env) bool {
	if c.program == "" {
		return false
	}
	_, err := env.LookPath(c.program)
	return err == nil
}

// makeMissing makes the empty folders that installed tools would make on their first run, for layers to lie on.
func (all caches) makeMissing(env tool.Env, hidden []string) {
	for _, c := range all {
		_, err := os.Lstat(c.Path)
		if err != nil && !insideAny(hidden, c.Path) && c.isInstalled(env) {
			_ = os.MkdirAll(c.Path, 0o755) // without it there is a stand-in
		}
	}
}

// arrange returns the places of the caches that have a layer, and the caches that need a stand-in.
func (all caches) arrange(others []place) (layers []place, unwritable caches) {
	writables, restricted := paths(others, writable), paths(others, hidden, readOnly)
	for _, c := range all {
		switch {
		case insideAny(restricted, c.Path):
		case insideAny(writables, c.Path):
			continue
		// A layer over a working directory would swallow the work done there.
		case c.Source != "" && !holdsAny(c.Path, writables):
			layers = append(layers, place{Path: c.Path, Use: cached, Source: c.Source})
			continue
		}
		if c.variable != "" {
			unwritable = append(unwritable, c)
		}
	}
	return layers, unwritable
}

// pathOf returns a program's cache, or "".
func (all caches) pathOf(program string) string {
	if i := slices.IndexFunc(all, func(c cache) bool { return c.program == program }); i >= 0 {
		return all[i].Path
	}
	return ""
}
