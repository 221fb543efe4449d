//go:build unix

package undo

import (
	"os"

	"golang.org/x/sys/unix"
)

// lock takes a file's lock, which closing it or dying lets go of.
func lock(file *os.File, wait bool) error {
	how := unix.LOCK_EX | unix.LOCK_NB
	if wait {
		how = unix.LOCK_EX
	}
	return unix.Flock(int(file.Fd()), how)
}

// diskSpace returns the bytes that are free on the disk that holds dir, and its size.
func diskSpace(dir string) (free, size int64, err error) {
	var disk unix.Statfs_t
	err = unix.Statfs(dir, &disk)
	block := int64(disk.Bsize) //nolint:unconvert // the type differs by system
	return int64(disk.Bavail) * block, int64(disk.Blocks) * block, err
}

func makeFIFO(name string) error { return os.NewSyscallError("mkfifo", unix.Mkfifo(name, 0o600)) }
