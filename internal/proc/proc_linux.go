package proc

import (
	"bytes"
	"os"
	"strconv"
)

// executable names the running binary even after an upgrade has replaced its file.
func executable() string { return "/proc/self/exe" }

// members lists the live processes of leader's session and their descendants.
func members(leader int) []int {
	entries, _ := os.ReadDir("/proc")
	var tree []int
	children := map[int][]int{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		switch parent, session, alive := readStat(pid); {
		case !alive:
		case session == leader:
			tree = append(tree, pid)
		default:
			children[parent] = append(children[parent], pid)
		}
	}
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i]]...)
	}
	return tree
}

func readStat(pid int) (parent, session int, alive bool) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// After the name, which can hold anything, come state, parent, group and session.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 4 || fields[0][0] == 'Z' {
		return 0, 0, false
	}
	parent, _ = strconv.Atoi(string(fields[1]))
	session, _ = strconv.Atoi(string(fields[3]))
	return parent, session, true
}
