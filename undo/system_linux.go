package undo

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/fspath"
)

// hasWriter reports whether any process has the file open for writing. The kernel grants no read lease on such a file.
func hasWriter(path string) bool {
	file, err := fspath.Path{Real: path}.Open(os.O_RDONLY, 0)
	if err != nil {
		return false
	}
	defer file.Close() // and with it the lease
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}

func exchange(a, b string) error {
	return os.NewSyscallError("renameat2", unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE))
}
