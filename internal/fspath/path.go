// Package fspath resolves names as the kernel would, and opens them without following a link that appeared since.
package fspath

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	maxPathLength = 4096
	maxLinkHops   = 40
)

// Path is a file's name as it was given and as the kernel would find it. Both are absolute and clean.
type Path struct {
	Given string
	// Real has no symbolic link in it. Its tail need not exist.
	Real string
	// outside is set if the path lies beyond the boundary that resolved it.
	outside bool
}

// Resolve interprets name from the folder dir, with ~ standing for home.
// It knows no boundary, so it is for toolgate's own files: a tool resolves through its call.
func Resolve(dir, home, name string) (Path, error) {
	var wholeDisk *Boundary
	return wholeDisk.Resolve(dir, home, name)
}

// Resolve is [Resolve] that follows no link outside the boundary. A path that ends outside cannot be opened.
func (b *Boundary) Resolve(dir, home, name string) (Path, error) {
	switch {
	case name == "":
		return Path{}, errors.New("the path is empty")
	case len(name) > maxPathLength:
		return Path{}, fmt.Errorf("the path is longer than %d bytes", maxPathLength)
	case strings.ContainsRune(name, 0):
		return Path{}, errors.New("the path holds a NUL byte")
	case home != "" && (name == "~" || strings.HasPrefix(name, "~/")):
		name = home + name[1:]
	case !filepath.IsAbs(name):
		// Not Join: it would cancel "link/..", which the kernel does not.
		name = dir + string(filepath.Separator) + name
	}
	resolved, err := b.followLinks(name)
	return Path{Given: filepath.Clean(name), Real: resolved, outside: !b.Shows(resolved)}, err
}

// followLinks is filepath.EvalSymlinks for paths that may not exist yet, where
// a dangling link still counts: a write through it would create its target.
func (b *Boundary) followLinks(name string) (string, error) {
	done, todo := splitRoot(name)
	for hops := 0; todo != ""; {
		var part string
		part, todo, _ = strings.Cut(todo, string(filepath.Separator))
		next := filepath.Join(done, part)
		if part == "" || part == "." || part == ".." {
			done = next
			continue
		}
		target, err := b.readlink(next)
		if err != nil {
			done = withoutDataVolume(next)
			continue
		}
		hops++
		if hops > maxLinkHops {
			return "", fmt.Errorf("%s: too many levels of symbolic links", name)
		}
		if filepath.IsAbs(target) {
			done, target = splitRoot(target)
		}
		todo = target + string(filepath.Separator) + todo
	}
	return done, nil
}

// withoutDataVolume returns the usual name of a place that macOS also has under its data volume, by a firmlink.
func withoutDataVolume(path string) string {
	if runtime.GOOS != "darwin" {
		return path
	}
	const volume = "/System/Volumes/Data/"
	if len(path) <= len(volume) || !strings.EqualFold(path[:len(volume)], volume) {
		return path
	}
	usual := path[len(volume)-1:]
	there, _ := os.Lstat(path) // what is missing is the same as nothing
	here, _ := os.Lstat(usual)
	if os.SameFile(there, here) {
		return usual
	}
	return path
}

func splitRoot(name string) (root, rest string) {
	volume := filepath.VolumeName(name)
	return volume + string(filepath.Separator), filepath.FromSlash(name[len(volume):])
}

// Open opens the real path. It fails if a link has been put anywhere along it
// since it was resolved, and it does not wait on a FIFO.
func (p Path) Open(flag int, perm fs.FileMode) (*os.File, error) {
	if err := p.CheckBoundary(); err != nil {
		return nil, err
	}
	return openWithoutLinks(p.Real, flag, perm)
}

// CheckBoundary fails for a path that lies beyond the boundary that resolved it.
func (p Path) CheckBoundary() error {
	if p.outside {
		return &fs.PathError{Op: "open", Path: p.Given, Err: fs.ErrPermission}
	}
	return nil
}

// IsReal reports whether an absolute path is clean and has no link in it.
func IsReal(path string) bool {
	resolved, err := Resolve("", "", path)
	return err == nil && resolved.Real == path
}

// Within reports whether path is dir or lies under it. Both must be clean.
func Within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	if !ok || dir == "" {
		return false
	}
	return rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(dir[len(dir)-1])
}

// ErrLink means that a path which was to be real has a symbolic link in it.
var ErrLink = errors.New("a symbolic link appeared in the path after it was checked; try again")
