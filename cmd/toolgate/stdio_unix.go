//go:build unix

package main

import (
	"io/fs"
	"os"
	"runtime"
	"syscall"
)

// pollable hands a client's pipes to the runtime's poller. A blocking read
// would tie up a thread, and cost each call a switch to another.
func pollable(stdin, stdout *os.File) (in, out *os.File, restore func()) {
	for _, file := range []*os.File{stdin, stdout} {
		if info, err := file.Stat(); err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
			return stdin, stdout, func() {}
		}
	}
	// Both change, as they may be one socket.
	setNonblock := func(on bool) {
		_ = syscall.SetNonblock(syscall.Stdin, on) // one that stays blocking still works
		_ = syscall.SetNonblock(syscall.Stdout, on)
	}
	setNonblock(true)
	in, out = os.NewFile(uintptr(syscall.Stdin), stdin.Name()), os.NewFile(uintptr(syscall.Stdout), stdout.Name())
	return in, out, func() {
		setNonblock(false)
		runtime.KeepAlive([]*os.File{stdin, stdout, in, out}) // collecting any would close its descriptor
	}
}
