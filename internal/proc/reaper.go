package proc

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
)

const reaperName = "toolgate-reaper"

// Main must be the first call of main and of TestMain. In a re-executed reaper it never returns.
func Main() {
	if IsHelper(reaperName) {
		signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		killAtEOF(os.Stdin)
		os.Exit(0)
	}
	reaper.mu.Lock()
	defer reaper.mu.Unlock()
	reaper.trees = map[int]bool{}
}

// Helper returns a command that runs this binary again, with an empty
// environment, in a role that [IsHelper] recognises.
func Helper(role string, args ...string) *exec.Cmd {
	return &exec.Cmd{Path: Executable(), Args: append([]string{role}, args...), Env: []string{}, Dir: string(os.PathSeparator)}
}

// StartDetached starts a helper that is to end by itself, and so is left running when toolgate ends.
func StartDetached(cmd *exec.Cmd) error {
	detach(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // only so that it leaves no zombie
	return nil
}

// IsHelper reports whether this process was started by [Helper] in the given role.
func IsHelper(role string) bool { return len(os.Args) > 0 && os.Args[0] == role }

// killAtEOF reads process ids, negated to withdraw one, and kills their trees when
// the pipe closes. The kernel closes it even when the writer dies of SIGKILL.
func killAtEOF(pipe io.Reader) {
	trees := map[int]bool{}
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		if pid, _ := strconv.Atoi(lines.Text()); pid > 1 {
			trees[pid] = true
		} else {
			delete(trees, -pid)
		}
	}
	for pid := range trees {
		StopTree(pid, 0)
	}
}

// reaper is a package variable because what it watches, the life of this process, is one of a kind.
var reaper reaperLink

type reaperLink struct {
	mu    sync.Mutex     // guards the fields below
	trees map[int]bool   // nil until Main has run
	pipe  io.WriteCloser // nil until the first child
}

func (r *reaperLink) add(pid int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.trees == nil {
		return errors.New("proc.Main must be called first, by main or TestMain")
	}
	r.trees[pid] = true
	if r.send(pid) {
		return nil
	}
	if err := r.start(); err != nil {
		return fmt.Errorf("starting the process that cleans up after toolgate: %w", err)
	}
	for pid := range r.trees {
		r.send(pid)
	}
	return nil
}

func (r *reaperLink) remove(pid int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.trees, pid)
	r.send(-pid)
}

func (r *reaperLink) send(pid int) bool {
	if r.pipe == nil {
		return false
	}
	_, err := fmt.Fprintln(r.pipe, pid)
	return err == nil
}

func (r *reaperLink) start() (err error) {
	cmd := Helper(reaperName)
	detach(cmd)
	r.pipe, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // a reaper that dies is replaced by the next add
	return nil
}
