package proc

import (
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/windows"
)

func detach(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW
}

// killTree kills leader and all that descends from it.
func killTree(leader int) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader)).Run()
}

// Windows has no polite signal for a process without a console, and no group that outlives its leader.
func signalTree(leader int, _ syscall.Signal) { killTree(leader) }
func groupExists(int) bool                    { return false }
func treeRuns(int) bool                       { return false }
