package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// Inside returns the part of a path, with slashes, that lies in a folder named .git.
func Inside(path string) (inner string, ok bool) {
	const folder = "/.git/"
	path = filepath.ToSlash(path)
	i := strings.LastIndex(path, folder)
	if i < 0 {
		return "", false
	}
	return path[i+len(folder):], true
}

// ObjectStore returns the folder of git's objects, Git LFS's included, that holds path, or "".
func ObjectStore(path string) string {
	inner, ok := Inside(path)
	if !ok {
		return ""
	}
	above, _, found := strings.Cut("/"+inner, "/objects/")
	ofSubmodule := strings.HasPrefix(above, "/modules/") && !strings.Contains(above, "/refs")
	isStore := above == "" || above == "/lfs" || ofSubmodule
	if !found || !isStore {
		return ""
	}
	return path[:len(path)-len(inner)+len(above)+len("objects")]
}

// IsIndex reports whether path is that of a work tree's index.
func IsIndex(path string) bool {
	inner, ok := Inside(path)
	return ok && filepath.Base(path) == "index" && !strings.Contains("/"+inner, "/refs/")
}

// IsScratch reports whether path is a file that git writes in passing, and that nothing rests on.
func IsScratch(path string) bool {
	_, ok := Inside(path)
	name := filepath.Base(path)
	return ok && (name == "FETCH_HEAD" || name == "ORIG_HEAD" || name == "COMMIT_EDITMSG" || name == "AUTO_MERGE")
}

// IndexDigest stands for what an index has staged. Editors rewrite the index all the time to refresh its
// timestamps, and that leaves the digest as it is. Data that is not understood counts as a whole.
func IndexDigest(index []byte) uint64 {
	for _, idSize := range []int{sha1.Size, sha256.Size} {
		if digest, ok := digestEntries(index, idSize); ok {
			return digest
		}
	}
	return xxhash.Sum64(index)
}

// digestEntries hashes each entry's mode, object id, flags and name; see gitformat-index(5).
func digestEntries(index []byte, idSize int) (uint64, bool) {
	const headerSize, modeAt, idAt, extendedFlag, prefixedNames = 12, 24, 40, 0x4000, 4
	if len(index) < headerSize || string(index[:4]) != "DIRC" {
		return 0, false
	}
	version, rest := binary.BigEndian.Uint32(index[4:]), index[headerSize:]
	digest := xxhash.New()
	for range binary.BigEndian.Uint32(index[8:]) {
		nameAt := idAt + idSize + 2
		if len(rest) < nameAt+idSize {
			return 0, false
		}
		if binary.BigEndian.Uint16(rest[nameAt-2:])&extendedFlag != 0 {
			nameAt += 2
		}
		if version == prefixedNames {
			_, width := binary.Uvarint(rest[nameAt:]) // how much of the previous name is dropped
			nameAt += max(width, 0)
		}
		length := bytes.IndexByte(rest[nameAt:], 0)
		end := nameAt + length + 1
		if version != prefixedNames {
			end = (end + 7) &^ 7
		}
		if length < 0 || end > len(rest) {
			return 0, false
		}
		_, _ = digest.Write(rest[modeAt : modeAt+4])
		_, _ = digest.Write(rest[idAt : nameAt+length])
		rest = rest[end:]
	}
	// Optional extensions, which have capital names, hold only caches.
	for len(rest) >= 8+idSize && 'A' <= rest[0] && rest[0] <= 'Z' {
		rest = rest[min(8+uint64(binary.BigEndian.Uint32(rest[4:])), uint64(len(rest))):]
	}
	return digest.Sum64(), len(rest) == idSize
}

// IsControl reports whether path decides what git runs: it is a repository's config or commondir, or is in its hooks.
func IsControl(path string) bool {
	inner, ok := Inside(path)
	if !ok {
		return false
	}
	if above, _, inHooks := strings.Cut("/"+inner, "/hooks/"); inHooks && IsControlName(strings.TrimPrefix(above+"/hooks", "/")) {
		return true
	}
	return IsControlName(inner)
}

// PointerTarget returns the real path to which a .git file or a commondir file leads. exists is false if there is no such file.
func PointerTarget(path string) (target string, exists bool) {
	if info, err := os.Lstat(path); err != nil || info.IsDir() {
		return "", false
	}
	return realPath(filepath.Dir(path), strings.TrimSpace(strings.TrimPrefix(readText(path), "gitdir:"))), true
}

// IsControlName reports whether a path inside a git folder is a config, a commondir or a folder of hooks.
func IsControlName(inner string) bool {
	dir, name := filepath.Split(inner)
	switch name {
	case "config", "config.worktree", "commondir", "hooks":
		dir = strings.TrimSuffix(dir, "/")
		isList := filepath.Base(dir) == "modules" || filepath.Base(dir) == "worktrees"
		return dir == "" || MayHoldControls(dir) && !isList
	}
	return false
}

// MayHoldControls reports whether a folder inside a git folder leads to that of a submodule or a worktree.
func MayHoldControls(inner string) bool {
	first, _, _ := strings.Cut(inner, "/")
	if first != "modules" && first != "worktrees" {
		return false
	}
	if strings.Contains(inner, "/refs/") || strings.Contains(inner, "/logs/") {
		return false
	}
	switch filepath.Base(inner) {
	case "objects", "refs", "logs", "lfs", "hooks":
		return filepath.Dir(inner) == first // a submodule or worktree of that name
	}
	return true
}
