package sandbox

import (
	"path/filepath"
	"slices"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/sandbox/confine"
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
	if l.unconfined || fspath.Within("/dev", path) {
		return supervisor.Writable
	}
	p, found := l.innermost(path)
	switch {
	case !found, p.Use == revealed, l.Frozen && p.Use == readOnly:
		return supervisor.Outside
	case p.Use == hidden, p.Use == screened:
		return supervisor.Hidden
	case p.Use == readOnly && l.Records(path):
		return supervisor.Masked
	case p.Use == readOnly:
		return supervisor.Outside
	}
	return supervisor.Writable
}

func (l *layout) Holds(path string) bool {
	// A working directory is a mount too, and stays.
	if !l.hasMounts || slices.Contains(l.recorded, path) {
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
