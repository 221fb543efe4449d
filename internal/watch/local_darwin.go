package watch

import "golang.org/x/sys/unix"

// IsLocal reports whether a path is on a filesystem that only this machine changes, and whose timestamps the kernel keeps.
func IsLocal(path string) bool {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return false
	}
	kind := unix.ByteSliceToString(stat.Fstypename[:])
	return kind == "apfs" || kind == "hfs"
}
