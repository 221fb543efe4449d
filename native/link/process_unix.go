//go:build unix

package link

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// clientProcess returns the nearest ancestor that is no shell. It is 0 where there is no /proc to tell by.
func clientProcess() int {
	for pid := os.Getppid(); pid > 1; {
		stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		if err != nil {
			return 0
		}
		// The name is in parentheses. After it come the state and the parent.
		text := string(stat)
		start, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
		if !slices.Contains([]string{"sh", "bash", "dash", "zsh", "fish", "ash", "ksh", "mksh", "busybox", "env", "timeout"}, text[start+1:end]) {
			return pid
		}
		pid, _ = strconv.Atoi(strings.Fields(text[end+1:])[1])
	}
	return 0
}

// isHeadless reports whether a client has no terminal, or was given its one prompt by a flag. It is false where there is no /proc to tell by.
func isHeadless(pid int) bool {
	dir := "/proc/" + strconv.Itoa(pid)
	input, err := os.Readlink(dir + "/fd/0")
	if err != nil {
		return false
	}
	args, _ := os.ReadFile(dir + "/cmdline") // it has just ended
	hasPrompt := slices.ContainsFunc(strings.Split(string(args), "\x00"), func(arg string) bool {
		flag, _, _ := strings.Cut(arg, "=")
		return flag == "-p" || flag == "--prompt"
	})
	isTerminal := strings.HasPrefix(input, "/dev/pts/") || strings.HasPrefix(input, "/dev/tty")
	return hasPrompt || !isTerminal
}

func isRunning(pid int) bool { return syscall.Kill(pid, 0) != syscall.ESRCH }
