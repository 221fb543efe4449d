package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/redact"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/sandbox/supervisor"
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
	errRefused  = errors.New("met something that it may not change")
	errFlooded  = errors.New("printed more than 5 GB")
)

// running is a started interpreter.
type running struct {
	process *sandbox.Process
	// supervisor may be nil.
	supervisor *supervisor.Supervisor
	output     *stream
	masked     *redact.Stream
	reports    *stream
	report     proc.Buffer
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

// start runs an interpreter on script. stdout and stderr share one pipe, which keeps their order. secrets may be nil.
func start(launcher *sandbox.Launcher, profile *confine.Profile, c sandbox.Command, script string, out io.Writer, secrets *redact.View) (*running, error) {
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
	pipes.CloseTheirs()
	if err != nil {
		pipes.Close()
		return nil, fmt.Errorf("the command did not run: %w", err)
	}
	r := &running{process: process, supervisor: c.Supervisor, report: proc.Buffer{Limit: maxReport}}
	if secrets != nil {
		secrets.LearnDenied(process.Denied)
		secrets.LearnVariables(c.Env)
	}
	r.masked = secrets.Stream(out)
	r.output, r.reports = follow(output, r.masked), follow(reports, &r.report)
	return r, nil
}

// wait returns when the interpreter has exited, whatever it left running, and its output has been read.
func (r *running) wait(ctx context.Context, timeout time.Duration) ending {
	end := ending{timeout: timeout, killed: r.await(ctx, timeout)}
	if end.killed != nil && r.supervisor != nil {
		r.supervisor.Abort()
	}
	if errors.Is(end.killed, errRefused) {
		r.process.Stop(0) // no grace: its changes would now be refused, and undo takes back the earlier ones
	} else if end.killed != nil {
		r.process.Stop(stopGrace)
	}
	end.code = r.process.Wait()
	r.reports.finish(0)
	r.output.finish(lateOutput)
	r.masked.Flush()
	end.report = string(r.report.Data)
	return end
}

// await returns nil when the interpreter has exited, or else why it must be stopped. Time spent waiting for a person does not count.
func (r *running) await(ctx context.Context, timeout time.Duration) error {
	var refused <-chan struct{}
	waited := func() time.Duration { return 0 }
	if r.supervisor != nil {
		refused, waited = r.supervisor.Stopped(), r.supervisor.Waited
	}
	started := time.Now()
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	for {
		select {
		case <-r.process.Done():
			return nil
		case <-refused:
			return errRefused
		case <-r.output.flooded:
			return errFlooded
		case <-ctx.Done():
			return context.Canceled
		case <-timer.C:
		}
		left := timeout + waited() - time.Since(started)
		if left <= 0 {
			return errTimedOut
		}
		timer.Reset(max(left, 100*time.Millisecond))
	}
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
