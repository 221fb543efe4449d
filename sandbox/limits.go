package sandbox

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
)

// limit applies one command's limits to its layout, and returns the environment that goes with them.
func (l *layout) limit(limits confine.Limits, env tool.Env, temp string) tool.Env {
	l.NoSockets = limits.Offline
	if limits.ReadsInside {
		l.ReadsOnly = slices.Concat(paths(l.Places, writable, revealed), l.recorded, systemsOwn(env), []string{filepath.Dir(temp)})
	}
	if !limits.ReadOnly {
		return env
	}
	l.Frozen = true
	for i, p := range l.Places {
		if (p.Use == writable || p.Use == cached) && p.Path != temp {
			l.Places[i].Use = revealed
		}
	}
	l.Pins = nil
	// For git status, Git LFS stores a copy of each file that it has to compare.
	return env.WithGitSetting("lfs.storage", filepath.Join(temp, ".lfs"))
}

// systemsOwn lists what any program needs to read: the system's files, the programs on PATH, and git's settings.
func systemsOwn(env tool.Env) []string {
	home := env.Get("HOME")
	own := slices.Concat(
		fspath.SystemFolders(),
		[]string{"/etc", "/dev", "/proc", "/sys", "/nix", "/home/linuxbrew"},
		[]string{filepath.Join(home, ".gitconfig"), filepath.Join(cmp.Or(env.Get("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")},
	)
	for _, dir := range filepath.SplitList(env.Get("PATH")) {
		// Beside a folder of programs lie their libraries.
		own = append(own, dir, filepath.Join(dir, "..", "lib"), filepath.Join(dir, "..", "libexec"))
	}
	for i, path := range own {
		own[i] = resolve("/", path)
	}
	return own
}
