package undo

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/fspath"
)

// hasWriter reports whether a process is known to have the file open for writing, and isIdle whether it is known that none has.
// Of another user's file, and on some filesystems, neither is.
func hasWriter(path string) bool { return errors.Is(tryLease(path), unix.EAGAIN) }
func isIdle(path string) bool    { return tryLease(path) == nil }

// tryLease asks for a read lease, which the kernel does not grant on a file that is open for writing.
func tryLease(path string) error {
	file, err := fspath.Path{Real: path}.Open(os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close() // and with it the lease
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return err
}

func exchange(a, b string) error {
	return os.NewSyscallError("renameat2", unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE))
}
