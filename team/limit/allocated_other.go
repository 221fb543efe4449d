//go:build !linux

package limit

// allocated is never reached: only Linux has users' sandboxes.
func allocated(string) (inode uint64, bytes int) { return 0, 0 }
