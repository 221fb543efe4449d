package fspath

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

func openWithoutLinks(path string, flag int, perm fs.FileMode) (*os.File, error) {
	how := unix.OpenHow{Flags: uint64(flag | unix.O_CLOEXEC | unix.O_NONBLOCK | unix.O_NOCTTY), Resolve: unix.RESOLVE_NO_SYMLINKS}
	if flag&os.O_CREATE != 0 {
		how.Mode = uint64(perm.Perm())
	}
	for {
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
		switch {
		case err == nil:
			return os.NewFile(uintptr(fd), path), nil
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.ELOOP):
			err = ErrLink
		case errors.Is(err, unix.ENOSYS):
			err = errors.New("opening a file safely takes openat2, from Linux 5.6, which this kernel or container does not offer")
		}
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
}
