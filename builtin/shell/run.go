package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/sandbox/confine"
)

const (
	// stopGrace lets a program such as git remove its lock files before it is killed.
	stopGrace = 500 * time.Millisecond
	// maxOutput is where a command that only floods its output is killed.
	maxOutput = 5 << 30
	maxReport = 4 << 20
)

var (
	errTimedOut = errors.New("timed out")
	errFlooded  = errors.New("printed more than 5 GB")
)

// running is a started interpreter.
type running struct {
	process *sandbox.Process
	output  *stream
	reports *stream
	report  proc.Buffer
}

// ending is how a run came to its end.
type ending struct {
	code int
	// killed says why the command was stopped, and is nil if it exited by itself.
	killed  error
	timeout time.Duration
	// report is what the interpreter wrote to descriptor 3.
	report string
}

// start runs an interpreter on script. stdout and stderr share one pipe, which keeps their order.
func start(launcher *sandbox.Launcher, profile *confine.Profile, c sandbox.Command, script string, out io.Writer) (*running, error) {
	var pipes proc.Pipes
	output, theirOutput := pipes.FromChild()
	reports, theirReports := pipes.FromChild()
	scripts, theirScripts := pipes.ToChild()
	c.Stdout, c.Stderr, c.Extra = theirOutput, theirOutput, []*os.File{theirReports, theirScripts}
	var process *sandbox.Process
	err := pipes.Err
	if err == nil {
		go func() {
			_, _ = scripts.WriteString(script) // fails only if the interpreter is dead, which its exit code shows
			scripts.Close()
		}()
		process, err = launcher.Start(profile, c)
	}
	if pipes.CloseTheirs(); err != nil {
		pipes.Close()
		return nil, fmt.Errorf("the command did not run: %w", err)
	}
	r := &running{process: process, report: proc.Buffer{Limit: maxReport}}
	r.output, r.reports = follow(output, out), follow(reports, &r.report)
	return r, nil
}

// wait returns when the interpreter has exited, whatever it left running, and its output has been read.
func (r *running) wait(ctx context.Context, timeout time.Duration) ending {
	end := ending{timeout: timeout}
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case <-r.process.Done():
	case <-timer.C:
		end.killed = errTimedOut
	case <-r.output.flooded:
		end.killed = errFlooded
	case <-ctx.Done():
		end.killed = context.Canceled
	}
	if end.killed != nil {
		r.process.Stop(stopGrace)
	}
	end.code = r.process.Wait()
	r.reports.finish(0)
	r.output.finish(lateOutput)
	end.report = string(r.report.Data)
	return end
}

func (e ending) status() string {
	switch {
	case errors.Is(e.killed, errTimedOut):
		return fmt.Sprintf("Timed out after %v and was killed", e.timeout)
	case errors.Is(e.killed, errFlooded):
		return "Killed because it " + errFlooded.Error()
	case e.killed != nil:
		return "Stopped"
	}
	return fmt.Sprintf("Exit code %d", e.code)
}
