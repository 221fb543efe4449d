package sandbox

import (
	"path/filepath"
	"slices"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/sandbox/sharedtmp"
	"github.com/toolgate/toolgate/sandbox/supervisor"
)

// This file implements [supervisor.Layout].

// withGitDirs lists a profile's working directories, and the git folders of those that have theirs elsewhere.
func withGitDirs(profile *confine.Profile) []string {
	dirs := slices.Clone(profile.Workdirs)
	for _, dir := range profile.Workdirs {
		if repo, ok := gitrepo.Find(dir); ok {
			dirs = append(dirs, repo.CommonDir)
		}
	}
	return dirs
}

func (l *layout) Records(path string) bool { return insideAny(l.recorded, path) }

// find returns the index of the place at path, or of the first that follows it.
func (l *layout) find(path string) (int, bool) {
	return slices.BinarySearchFunc(l.Places, path, func(p place, path string) int { return comparePaths(p.Path, path) })
}

// innermost returns the deepest place that holds path.
func (l *layout) innermost(path string) (place, bool) {
	for ; path != "/"; path = filepath.Dir(path) {
		if i, found := l.find(path); found {
			return l.Places[i], true
		}
	}
	return place{}, false
}

func (l *layout) Access(path string) supervisor.Access {
	if l.unconfined {
		return supervisor.Writable
	}
	p, found := l.innermost(path)
	switch {
	case !found && l.SharesTemp && sharedtmp.Holds(path):
		return supervisor.Shared
	case !found && fspath.Within("/dev", path), p.Use == cached:
		return supervisor.Private
	case found && (p.Use == hidden || p.Use == screened):
		return supervisor.Hidden
	case p.Use == writable && insideAny(l.absent, path) && l.Records(path):
		return supervisor.Masked
	case p.Use == writable:
		return supervisor.Writable
	case p.Use == readOnly && l.Records(path) && !l.Frozen:
		return supervisor.Masked
	case l.sealed || l.Frozen:
		return supervisor.Closed
	}
	return supervisor.Outside
}

func (l *layout) TempClaims() sharedtmp.Claims { return l.claims }

func (l *layout) Reaches(path string) bool {
	if insideAny(l.OwnSockets, path) {
		return true
	}
	switch l.Access(path) {
	case supervisor.Writable, supervisor.Private:
		return true
	case supervisor.Shared:
		return l.allSockets || l.claims.MayChange(path)
	}
	return l.allSockets || insideAny(l.Sockets, path)
}

func (l *layout) PnpmStore() string { return l.pnpmStore }

func (l *layout) SharesHost() bool { return !l.hasMounts && !l.unconfined }

func (l *layout) Holds(path string) bool {
	// A working directory is a mount too, and stays. The git folder inside one can go.
	isInnerGit := filepath.Base(path) == ".git" && l.Records(filepath.Dir(path))
	if !l.hasMounts || slices.Contains(l.recorded, path) && !isInnerGit {
		return false
	}
	_, isPlace := l.find(path)
	return isPlace || slices.Contains(l.Pins, path)
}

func (l *layout) HidesUnder(path string) bool {
	i, _ := l.find(path)
	for ; i < len(l.Places) && fspath.Within(path, l.Places[i].Path); i++ {
		if use := l.Places[i].Use; use == hidden || use == screened {
			return true
		}
	}
	return false
}
