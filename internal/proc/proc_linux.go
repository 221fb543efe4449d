package proc

import (
	"bytes"
	"os"
	"strconv"
)

// forkedNotExeced is the kernel's PF_FORKNOEXEC.
const forkedNotExeced = 0x40

// Executable is a path that runs this binary again, even after an upgrade has replaced its file.
func Executable() string { return "/proc/self/exe" }

// members lists the live processes of the tree's sessions, and their descendants. It updates the tree to be the set of their sessions.
func (t tree) members() (all []member) {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]member{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		switch m, alive := readStat(pid); {
		case !alive:
		case t[m.session]:
			all = append(all, m)
		default:
			children[m.parent] = append(children[m.parent], m)
		}
	}
	clear(t) // the id of an empty session can be given to a stranger
	for i := 0; i < len(all); i++ {
		t[all[i].session] = true
		all = append(all, children[all[i].pid]...)
	}
	return all
}

func readStat(pid int) (m member, alive bool) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// These count from the end of the name, which can hold anything.
	const state, parent, group, session, flags, threads = 0, 1, 2, 3, 6, 17
	named := bytes.LastIndexByte(stat, ')') + 1
	fields := bytes.Fields(stat[named:])
	if len(fields) <= threads {
		return m, false
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(string(fields[field]))
		return n
	}
	m = member{pid: pid, parent: number(parent), group: number(group), session: number(session), forked: number(flags)&forkedNotExeced != 0}
	m.busyShell = bytes.HasSuffix(stat[:named], []byte("sh)")) && bytes.ContainsAny(fields[state], "RD")
	// A process whose first thread has ended shows as a zombie while the others run.
	return m, fields[state][0] != 'Z' || number(threads) > 1
}
