package shell

import (
	"os"

	"golang.org/x/sys/unix"
)

// widen lets a pipe hold more, so that a heavy writer and its reader take fewer turns.
func widen(pipe *os.File) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, maxPipe) }) // refused past the user's quota
	}
}
