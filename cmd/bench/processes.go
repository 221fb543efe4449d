package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// closeAll closes windows, and waits until nothing is left running.
func (s fixture) closeAll(windows ...*stdioClient) {
	for _, c := range windows {
		c.stop()
	}
	for len(s.sharedProcesses()) > 0 {
		time.Sleep(20 * time.Millisecond)
	}
}

// sharedProcesses finds those that the fixture's windows have started, by their keys.
func (s fixture) sharedProcesses() (pids []int) {
	for _, keyFile := range must(filepath.Glob(s.home + "/.local/state/toolgate/share/*.key")) {
		key := must(os.ReadFile(keyFile))
		for _, pid := range allProcesses() {
			if procFile(pid, "cmdline") == "toolgate-share\x00" && strings.Contains(procFile(pid, "environ"), string(key)) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// family is the windows' processes, the shared one, and all that descend from them.
func (s fixture) family(windows []*stdioClient) []int {
	pids := s.sharedProcesses()
	for _, c := range windows {
		pids = append(pids, c.pid())
	}
	children := map[int][]int{}
	for _, pid := range allProcesses() {
		parent := procNumber(pid, "status", "PPid")
		children[parent] = append(children[parent], pid)
	}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

func allProcesses() (pids []int) {
	for _, entry := range must(os.ReadDir("/proc")) {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// procFile is empty for a process that has ended.
func procFile(pid int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(text)
}

// procNumber is 0 for a process that has ended.
func procNumber(pid int, file, field string) (number int) {
	_, rest, _ := strings.Cut(procFile(pid, file), "\n"+field+":")
	_, _ = fmt.Sscan(rest, &number)
	return number
}

func proportionalKB(pid int) int { return procNumber(pid, "smaps_rollup", "Pss") }

func watches(pid int) (count int) {
	descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fdinfo", pid))
	for _, descriptor := range descriptors {
		count += strings.Count(procFile(pid, "fdinfo/"+descriptor.Name()), "inotify wd:")
	}
	return count
}

func sumOver(pids []int, measure func(pid int) int) (sum int) {
	for _, pid := range pids {
		sum += measure(pid)
	}
	return sum
}

// awaitIndex returns once the shared process has nothing left to build.
func (s fixture) awaitIndex() {
	for _, pid := range s.sharedProcesses() {
		awaitIdle(pid)
	}
}
