package seccomp

import (
	"maps"
	"sync"

	"golang.org/x/sys/unix"
)

var abis = sync.OnceValue(func() []abi {
	native := commonCalls()
	maps.Copy(native, map[uint32]call{
		unix.SYS_OPEN: open, unix.SYS_CREAT: creat, unix.SYS_MKDIR: mkdir, unix.SYS_MKNOD: mknod, unix.SYS_SYMLINK: symlink,
		unix.SYS_LINK: link, unix.SYS_UNLINK: unlink, unix.SYS_RMDIR: rmdir, unix.SYS_RENAME: rename, unix.SYS_RENAMEAT: renameat, unix.SYS_CHMOD: chmod,
	})
	// The numbers of 32-bit programs are those of the kernel's arch/x86/entry/syscalls/syscall_32.tbl.
	i386 := map[uint32]call{
		5: open, 8: creat, 9: link, 10: unlink, 11: execve, 14: mknod, 15: chmod, 38: rename, 39: mkdir, 40: rmdir, 61: chroot,
		83: symlink, 92: truncate, 93: ftruncate, 94: fchmod, 193: truncate, 194: ftruncate, 295: openat, 296: mkdirat, 297: mknodat,
		301: unlinkat, 302: renameat, 303: linkat, 304: symlinkat, 306: fchmodat, 353: renameat2, 354: seccomp, 358: execveat,
		361: bind, 362: connect, 363: listen, 425: ioUringSetup, 437: openat2, 452: fchmodat2,
	}
	return []abi{{unix.AUDIT_ARCH_X86_64, 8, native}, {unix.AUDIT_ARCH_I386, 4, i386}}
})
