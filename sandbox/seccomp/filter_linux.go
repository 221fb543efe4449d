package seccomp

import (
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// Offsets into seccomp_data. An argument's low half comes first.
	numberAt, archAt, argumentsAt = 0, 4, 16
	// x32 marks a call of that kind on amd64. Like any ABI that is not listed, it is refused.
	x32 = 0x40000000

	allow   = unix.SECCOMP_RET_ALLOW
	notify  = unix.SECCOMP_RET_USER_NOTIF
	missing = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)

	writingFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC
)

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func answer(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

// when runs body, which must answer, if the value that was loaded passes a test against k.
func when(test uint16, k uint32, body ...unix.SockFilter) []unix.SockFilter {
	jump := unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jf: uint8(len(body))}
	return append([]unix.SockFilter{jump}, body...)
}

// ifArgumentHas stops the call only if one of the bits is set in an argument.
func ifArgumentHas(argument, bits uint32) []unix.SockFilter {
	return slices.Concat([]unix.SockFilter{load(argumentsAt + 8*argument)}, when(unix.BPF_JSET, bits, answer(notify)), []unix.SockFilter{answer(allow)})
}

func (c call) rule() []unix.SockFilter {
	switch c {
	case open:
		return ifArgumentHas(1, writingFlags)
	case openat:
		return ifArgumentHas(2, writingFlags)
	case utimensat:
		return ifArgumentHas(1, ^uint32(0)) // with no path it is for a file that is open already
	case seccomp:
		return ifArgumentHas(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	case ioUringSetup:
		// A ring makes calls that no filter sees. Programs do without, as on an older kernel.
		return []unix.SockFilter{answer(missing)}
	}
	return []unix.SockFilter{answer(notify)}
}

var filter = sync.OnceValue(func() []unix.SockFilter {
	program := []unix.SockFilter{load(archAt)}
	for _, abi := range abis() {
		body := append([]unix.SockFilter{load(numberAt)}, when(unix.BPF_JGE, x32, answer(missing))...)
		for _, number := range slices.Sorted(maps.Keys(abi.calls)) {
			body = append(body, when(unix.BPF_JEQ, number, abi.calls[number].rule()...)...)
		}
		program = append(program, when(unix.BPF_JEQ, abi.arch, append(body, answer(allow))...)...)
	}
	return append(program, answer(missing))
})

// Install stops the calls of this thread, and of all that it starts, for good. It returns the listener for [Serve].
// The thread must have no_new_privs set.
func Install() (listener int, err error) {
	if abis() == nil {
		return -1, errors.New("the filter is not written for this processor")
	}
	program := unix.SockFprog{Len: uint16(len(filter())), Filter: &filter()[0]}
	install := func(flags uintptr) (uintptr, unix.Errno) {
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
		return fd, errno
	}
	// The filter is no reason to slow the processor's speculation.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	// From Linux 5.19, only a fatal signal interrupts a call that the handler has received.
	fd, errno := install(flags | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errno == unix.EINVAL {
		fd, errno = install(flags)
	}
	if errno != 0 {
		return -1, os.NewSyscallError("seccomp", errno)
	}
	return int(fd), nil
}

// Try reports whether a supervisor can run here. It spoils the calling thread, which must be locked and then left to end.
func Try() error {
	// A container's own filter may keep one process from reading another.
	own := process{thread: os.Getpid(), pointerSize: 8}
	if _, err := own.memory(uint64(uintptr(unsafe.Pointer(&filter)))); err != nil {
		return os.NewSyscallError("process_vm_readv", err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	listener, err := Install()
	if err == nil {
		unix.Close(listener)
	}
	return err
}
