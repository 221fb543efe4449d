package seccomp

import "golang.org/x/sys/unix"

// call is a system call that is stopped, whatever its number.
type call uint8

const (
	execve call = iota + 1
	execveat
	open
	openat
	openat2
	creat
	truncate
	ftruncate
	mkdir
	mkdirat
	mknod
	mknodat
	symlink
	symlinkat
	link
	linkat
	unlink
	unlinkat
	rmdir
	rename
	renameat
	renameat2
	chmod
	fchmod
	fchmodat
	fchmodat2
	utimensat
	connect
	bind
	listen
	chroot
	seccomp
	ioUringSetup
)

// abi is one way to make system calls.
type abi struct {
	arch        uint32
	pointerSize int
	calls       map[uint32]call
}

// commonCalls are those that every processor has. Older ones also have the forms without "at".
func commonCalls() map[uint32]call {
	return map[uint32]call{
		unix.SYS_EXECVE: execve, unix.SYS_EXECVEAT: execveat,
		unix.SYS_OPENAT: openat, unix.SYS_OPENAT2: openat2, unix.SYS_TRUNCATE: truncate, unix.SYS_FTRUNCATE: ftruncate,
		unix.SYS_MKDIRAT: mkdirat, unix.SYS_MKNODAT: mknodat, unix.SYS_SYMLINKAT: symlinkat, unix.SYS_LINKAT: linkat,
		unix.SYS_UNLINKAT: unlinkat, unix.SYS_RENAMEAT2: renameat2,
		unix.SYS_FCHMOD: fchmod, unix.SYS_FCHMODAT: fchmodat, unix.SYS_FCHMODAT2: fchmodat2, unix.SYS_UTIMENSAT: utimensat,
		unix.SYS_CONNECT: connect, unix.SYS_BIND: bind, unix.SYS_LISTEN: listen,
		unix.SYS_CHROOT: chroot, unix.SYS_SECCOMP: seccomp, unix.SYS_IO_URING_SETUP: ioUringSetup,
	}
}
