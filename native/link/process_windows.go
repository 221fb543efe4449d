package link

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}

// The client's process is not known here, so a session ends only when it is idle.
func clientProcess() int  { return 0 }
func isRunning(int) bool  { return true }
func isHeadless(int) bool { return false }
