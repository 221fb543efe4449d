package index

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// reserve maps zeroed words, which take no memory until they are written.
func reserve(words int) ([]uint64, error) {
	mapped, err := unix.Mmap(-1, 0, 8*words, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	_ = unix.Madvise(mapped, unix.MADV_HUGEPAGE) // a query touches it all over; without, it is only slower
	return unsafe.Slice((*uint64)(unsafe.Pointer(&mapped[0])), words), nil
}

func release(memory []uint64) {
	_ = unix.Munmap(unsafe.Slice((*byte)(unsafe.Pointer(&memory[0])), 8*len(memory))) // fails only for what reserve did not return
}

// lowerPriority is for the rest of the goroutine's life: its thread ends with it.
func lowerPriority() {
	runtime.LockOSThread()
	// The main thread never ends, and its priority is what tools show for the process.
	if unix.Gettid() != unix.Getpid() {
		_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), 5) // refused if it is lower already
	}
}
