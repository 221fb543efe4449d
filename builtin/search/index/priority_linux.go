package index

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// lowerPriority is for the rest of the goroutine's life: its thread ends with it.
func lowerPriority() {
	runtime.LockOSThread()
	// The main thread never ends, and its priority is what tools show for the process.
	if unix.Gettid() != unix.Getpid() {
		_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), 5) // refused if it is lower already
	}
}
