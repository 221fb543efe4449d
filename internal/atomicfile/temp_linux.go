package atomicfile

import (
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const ownDescriptors = "/proc/self/fd/"

// createUnnamed makes a file that has no name until link gives it one. Not every filesystem can.
func (f *folder) createUnnamed(perm fs.FileMode) (*os.File, error) {
	if _, err := os.Stat(ownDescriptors); err != nil {
		return nil, err
	}
	fd, err := unix.Openat(int(f.handle.Fd()), ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, uint32(perm.Perm()))
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), f.Name()), nil
}

func (f *folder) link(file *os.File, name string) error {
	return unix.Linkat(unix.AT_FDCWD, ownDescriptors+strconv.Itoa(int(file.Fd())), int(f.handle.Fd()), name, unix.AT_SYMLINK_FOLLOW)
}
