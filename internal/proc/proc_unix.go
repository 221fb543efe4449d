//go:build unix

package proc

import (
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// tree is a set of sessions. It starts as a child's own, and remembers those that
// descendants start, which nothing else would link to it once their parents are dead.
type tree map[int]bool

// member is a live process of a tree.
type member struct {
	pid, parent, group, session int
	// forked is set while it still runs its parent's program.
	forked bool
	// busyShell is set for a shell that is not waiting for anything.
	busyShell bool
}

// maxShellWait is how long a stop waits for shells to finish starting their children.
const maxShellWait = 50 * time.Millisecond

func detach(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
}

func groupExists(leader int) bool { return syscall.Kill(-leader, 0) == nil }

func treeRuns(leader int) bool { return len(tree{leader: true}.members()) > 0 }

// StopTree is [Process.Stop] for a session leader that was started, and is reaped, elsewhere.
func StopTree(leader int, grace time.Duration) {
	t := tree{leader: true}
	if grace > 0 {
		t.terminate(grace)
	}
	t.kill()
	_ = syscall.Kill(-leader, syscall.SIGKILL) // all that can be done where /proc is missing
}

// terminate asks every member to end, and waits for that no longer than grace.
func (t tree) terminate(grace time.Duration) {
	deadline := time.Now().Add(grace)
	members := t.awaitIdleShells(min(grace/2, maxShellWait))
	asked, groups := map[int]member{}, map[int]bool{}
	for _, m := range members {
		// A signal to a group also reaches a child that is being forked.
		asked[m.pid] = m
		if !groups[m.group] && m.group > 1 {
			groups[m.group] = true
			askToEnd(-m.group)
		}
	}
	for pause := stopPoll / 8; len(members) > 0 && time.Now().Before(deadline); pause = min(2*pause, stopPoll) {
		time.Sleep(pause)
		members = t.members()
		living := map[int]bool{}
		for _, m := range members {
			living[m.pid] = true
		}
		// A shell handles a signal only later, so it can still start a child, and a forked child loses a
		// pending one in exec. A new process with a living parent is left alone: it may be that parent's clean-up.
		for _, m := range members {
			before, wasAsked := asked[m.pid]
			hasExecedSince := wasAsked && before.forked && !m.forked
			isNewOrphan := !wasAsked && !living[m.parent]
			if hasExecedSince || isNewOrphan {
				asked[m.pid] = m
				askToEnd(m.pid)
			}
		}
	}
}

// awaitIdleShells returns the members once no shell is busy, or after limit.
// If bash gets a signal just as it forks, it starts the child all the same and then waits for its end.
func (t tree) awaitIdleShells(limit time.Duration) []member {
	deadline := time.Now().Add(limit)
	for {
		members := t.members()
		anyBusy := slices.ContainsFunc(members, func(m member) bool { return m.busyShell })
		if !anyBusy || !time.Now().Before(deadline) {
			return members
		}
		time.Sleep(stopPoll / 8)
	}
}

func askToEnd(target int) {
	_ = syscall.Kill(target, syscall.SIGTERM)
	_ = syscall.Kill(target, syscall.SIGCONT) // a stopped process would not hear it
}

func (t tree) kill() {
	// Freeze before killing: a stopped process cannot fork, and it still links its children to the tree.
	frozen := map[int]bool{}
	for size := -1; size != len(frozen) && len(t) > 0; {
		size = len(frozen)
		for leader := range t {
			_ = syscall.Kill(-leader, syscall.SIGSTOP)
		}
		for _, m := range t.members() {
			if syscall.Kill(m.pid, syscall.SIGSTOP) == nil {
				frozen[m.pid] = true
			}
		}
	}
	for pid := range frozen {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}
