//go:build linux

package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// detach keeps a command from the terminal that the tests were started in.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
}

// screen is a command running on a terminal of its own.
type screen struct {
	recording
	keyboard *os.File
	cmd      *exec.Cmd
	drained  chan struct{}
}

// newTerminal returns both ends of a new pseudo-terminal.
func (w *world) newTerminal() (master, slave *os.File) {
	w.t.Helper()
	check := func(err error) {
		if err != nil {
			w.t.Fatal(err)
		}
	}
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	check(err)
	check(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	check(unix.IoctlSetWinsize(int(master.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 120}))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	check(err)
	slave, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	check(err)
	return master, slave
}

// open starts toolgate on a new pseudo-terminal.
func (w *world) open(args ...string) *screen {
	w.t.Helper()
	master, slave := w.newTerminal()
	defer slave.Close()
	s := &screen{keyboard: master, cmd: w.command(args...), drained: make(chan struct{})}
	s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr, s.cmd.SysProcAttr.Setctty = slave, slave, slave, true
	if err := s.cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	go func() {
		defer close(s.drained)
		_, _ = io.Copy(&s.recording, master)
	}()
	w.t.Cleanup(func() {
		_ = s.cmd.Process.Kill()
		s.wait()
		master.Close()
	})
	return s
}

func (s *screen) press(keys string) { _, _ = s.keyboard.WriteString(keys) }

func (s *screen) wait() outcome {
	defer time.AfterFunc(patience, func() { _ = s.cmd.Process.Kill() }).Stop()
	_ = s.cmd.Wait()
	<-s.drained
	return outcome{stdout: s.String(), status: s.cmd.ProcessState.ExitCode()}
}

// typing runs toolgate on a terminal at which a person types keys.
func (w *world) typing(keys string, args ...string) outcome {
	w.t.Helper()
	s := w.open(args...)
	s.press(keys)
	return s.wait()
}

// confirm runs a command that asks for a y, and has to succeed.
func (w *world) confirm(args ...string) string {
	w.t.Helper()
	result := w.typing("y\n", args...)
	if result.status != 0 {
		w.t.Fatalf("toolgate %v: status %d\n%s", args, result.status, result.stdout)
	}
	return result.stdout
}
