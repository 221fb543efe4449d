package seccomp

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/fspath"
)

func isTerminal(e *fspath.Entry) bool {
	return filepath.Dir(e.Path) == "/dev/pts" && filepath.Base(e.Path) != "ptmx"
}

// terminalCall opens the far end of a pseudo-terminal, if the caller holds its near end.
func (p *process) terminalCall(call *FileCall, flags int) *FileCall {
	call.Operation, call.closeOnExec = OpenTerminal, flags&unix.O_CLOEXEC != 0
	call.perform = func(fs.FileMode) (int, error) {
		// It is opened first, so that its number cannot pass to another terminal meanwhile.
		fd, err := unix.Open(call.Entry.Path, flags&(unix.O_ACCMODE|unix.O_NONBLOCK)|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		if err == nil && !p.holdsTerminal(filepath.Base(call.Entry.Path)) {
			unix.Close(fd)
			return -1, unix.EACCES
		}
		return fd, err
	}
	return call
}

func (p *process) holdsTerminal(number string) bool {
	descriptors, _ := os.ReadDir(p.procFile("fdinfo")) // a caller that has gone holds none
	return slices.ContainsFunc(descriptors, func(fd fs.DirEntry) bool {
		info, _ := os.ReadFile(p.procFile("fdinfo/" + fd.Name()))
		return strings.Contains(string(info), "\ntty-index:\t"+number+"\n")
	})
}
