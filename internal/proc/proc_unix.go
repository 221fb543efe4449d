//go:build unix

package proc

import (
	"os/exec"
	"syscall"
)

func detach(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
}

func groupExists(leader int) bool { return syscall.Kill(-leader, 0) == nil }

// killTree kills the session that leader started, and all that descends from it.
func killTree(leader int) {
	// Freeze before killing: a stopped process cannot fork, and it still links its children to the tree.
	frozen := map[int]bool{}
	for size := -1; size != len(frozen); {
		size = len(frozen)
		_ = syscall.Kill(-leader, syscall.SIGSTOP)
		for _, pid := range members(leader) {
			if syscall.Kill(pid, syscall.SIGSTOP) == nil {
				frozen[pid] = true
			}
		}
	}
	_ = syscall.Kill(-leader, syscall.SIGKILL)
	for pid := range frozen {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

func signalTree(leader int, signal syscall.Signal) {
	for _, pid := range members(leader) {
		_ = syscall.Kill(pid, signal)
	}
}

func treeRuns(leader int) bool { return len(members(leader)) > 0 }
