package cachestore

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	// MaxBytes is the cap on one project's store.
	MaxBytes = 10 << 30
	// maxIdle is how long the store of a project lasts that nobody works on.
	maxIdle = 30 * 24 * time.Hour

	trimInterval = time.Hour
	// stampName is a file whose time is that of the last trim.
	stampName = "trimmed"
)

// NeedsTrim reports whether it is time for Trim, which can take seconds.
func (s Store) NeedsTrim() bool {
	info, err := os.Stat(s.stamp())
	if err != nil {
		_ = os.MkdirAll(string(s), 0o700) // the store is new, and a failure shows when it is used
		_ = os.WriteFile(s.stamp(), nil, 0o600)
		return false
	}
	return time.Since(info.ModTime()) > trimInterval
}

func (s Store) stamp() string { return filepath.Join(string(s), stampName) }

// Trim drops the parts that take the store past maxBytes, and all those of idle projects.
// A part that is in use is dropped when it is next wanted.
func (s Store) Trim(maxBytes int64) {
	s.keepWithin(maxBytes)
	_ = os.Chtimes(s.stamp(), time.Time{}, time.Now()) // the store may have been deleted

	parent := filepath.Dir(string(s))
	projects, _ := os.ReadDir(parent)
	for _, project := range projects {
		other := Store(filepath.Join(parent, project.Name()))
		info, err := os.Stat(other.stamp())
		if err == nil && time.Since(info.ModTime()) > maxIdle {
			other.keepWithin(0)
		}
	}
}

// keepWithin favours the first layers, which are used the most.
func (s Store) keepWithin(room int64) {
	parts, _ := s.folders()
	for _, part := range parts {
		size := sizeOf(part)
		if size <= room {
			room -= size
			continue
		}
		_ = os.WriteFile(part+dropSuffix, nil, 0o600) // the next trim tries again
		dropIfMarked(part)
	}
	_, trash := s.folders()
	for _, dir := range trash {
		RemoveAll(dir)
	}
}

func sizeOf(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // tools change their caches meanwhile
		}
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}
