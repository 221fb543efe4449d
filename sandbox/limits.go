package sandbox

import (
	"path/filepath"

	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
)

// limit applies one command's limits to its layout, and returns the environment that goes with them.
func (l *layout) limit(limits confine.Limits, env tool.Env, temp string) tool.Env {
	l.NoSockets = limits.Offline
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
	return withGitSetting(env, "lfs.storage", filepath.Join(temp, ".lfs"))
}
