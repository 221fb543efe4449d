//go:build unix

package shell

import (
	"io"
	"os"
	"syscall"
)

// maxPipe is the most that a pipe can hold.
const maxPipe = 1 << 20

// copyBuffered copies what a pipe holds now, without waiting for more.
func copyBuffered(to io.Writer, pipe *os.File) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		buffer := make([]byte, 4<<10)
		for total := 0; total < maxPipe; {
			n, err := syscall.Read(int(fd), buffer)
			if err != nil || n == 0 {
				return
			}
			_, _ = to.Write(buffer[:n])
			total += n
		}
	})
}
