package seccomp

import (
	"sync"

	"golang.org/x/sys/unix"
)

var abis = sync.OnceValue(func() []abi {
	native := commonCalls()
	native[unix.SYS_RENAMEAT] = renameat
	return []abi{{unix.AUDIT_ARCH_AARCH64, 8, native}}
})
