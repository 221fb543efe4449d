package sandbox

import (
	"cmp"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/sandbox/relay"
	"github.com/toolgate/toolgate/sandbox/supervisor"
	"github.com/toolgate/toolgate/tool"
)

// Command is a program to start. Its files must be ends of [os.Pipe]: any other
// file would be a way round the sandbox. Close them once Start has returned.
type Command struct {
	// Argv[0] is a path, or a name to find on the PATH of Env.
	Argv []string
	Env  tool.Env
	// OwnEnv are the variables of Env that the settings give to this very program. No profile withholds them.
	OwnEnv map[string]string
	Dir    string
	// A nil Stdin, Stdout or Stderr is the null device.
	Stdin, Stdout, Stderr *os.File
	// Extra become descriptors 3 and up.
	Extra []*os.File
	// Supervisor, if set, watches the command. If it cannot, the command does not start.
	Supervisor *supervisor.Supervisor

	// Caller, if set, has the relay carry the command's git and gh, if it runs in the sandbox.
	Caller *relay.Caller

	// ended, if set, is called when the command's last process has gone or, if nothing watches it, its first.
	ended func()
	// seesOthers lets it look into the other commands' processes.
	seesOthers bool
	// program is set where Argv[0] is only a name.
	program string
}

// Helper is the command that runs toolgate again in a role; see [proc.Helper].
func Helper(role string) Command {
	cmd := proc.Helper(role)
	return Command{program: cmd.Path, Argv: cmd.Args, Dir: cmd.Dir}
}

// Process is a started command. It is safe for concurrent use.
type Process struct {
	// Denied are the files and folders in the working directories that rules hide, and Withheld the variables that it did not get.
	Denied, Withheld []string

	done  chan struct{}
	code  int // set before done is closed
	stop  func(grace time.Duration)
	notes func(output string) []string // nil outside the sandbox
}

// Done is closed when the command has exited. What it left running goes on until the launcher is closed.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns the exit code, which is 128+n after signal n.
func (p *Process) Wait() int {
	<-p.done
	return p.code
}

// Stop asks a running command's whole tree to end, and kills what is left after grace.
func (p *Process) Stop(grace time.Duration) {
	p.stop(grace)
	<-p.done
}

// Notes says what the sandbox blocked, and what opens it. output only tells which of that matters.
// It also names protected files that have appeared. Call it once the command has exited.
func (p *Process) Notes(output string) []string {
	if p.notes == nil {
		return nil
	}
	return p.notes(output)
}

// startDirect starts a command with no launcher process in between.
func (l *Launcher) startDirect(c Command) (*Process, error) {
	cmd := &exec.Cmd{Path: cmp.Or(c.program, c.Argv[0]), Args: c.Argv, Env: append([]string{}, c.Env...), Dir: c.Dir, ExtraFiles: c.Extra}
	// A nil file in an interface would not be nil.
	if c.Stdin != nil {
		cmd.Stdin = c.Stdin
	}
	if c.Stdout != nil {
		cmd.Stdout = c.Stdout
	}
	if c.Stderr != nil {
		cmd.Stderr = c.Stderr
	}
	child, err := proc.Start(cmd)
	if err != nil {
		return nil, err
	}
	l.direct[child] = true
	p := &Process{done: make(chan struct{}), stop: child.Stop}
	go func() {
		_ = child.Wait() // the state below tells more than the error
		p.code = exitCode(cmd.ProcessState.Sys().(syscall.WaitStatus))
		close(p.done)
		<-child.Gone()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.direct, child)
	}()
	return p, nil
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// envUnder returns the command's environment less the variables that it only inherits, and that a profile withholds.
func (c Command) envUnder(profile *confine.Profile) (env tool.Env, withheld []string) {
	if len(profile.WithheldEnv) == 0 && profile.IsSecret == nil {
		return c.Env, nil
	}
	for _, pair := range c.Env {
		name, _, _ := strings.Cut(pair, "=")
		_, isOwn := c.OwnEnv[name]
		isSecret := slices.Contains(profile.WithheldEnv, name) || profile.IsSecret != nil && profile.IsSecret(pair)
		if isSecret && !isOwn {
			withheld = append(withheld, name)
		} else {
			env = append(env, pair)
		}
	}
	return env, withheld
}
