package sandbox

import (
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox/confine"
)

// runGrace is how long a command gets to heed a stop, and what it left running to let go of its pipes.
const runGrace = time.Second

// Run runs c to its end in a sandbox of its own, and returns its exit code. c's files must be nil.
func Run(ctx context.Context, profile *confine.Profile, c Command, input []byte, stdout, stderr io.Writer) (int, error) {
	launcher := New()
	code, drain, err := run(ctx, func(c Command) (*Process, error) { return launcher.Start(profile, c) }, c, input, stdout, stderr)
	launcher.Close() // and so ends whatever still holds a pipe
	drain()
	return code, err
}

// Run is [Run] among the launcher's other processes, with no input.
func (l *Launcher) Run(ctx context.Context, profile *confine.Profile, c Command, stdout, stderr io.Writer) (int, error) {
	code, drain, err := run(ctx, func(c Command) (*Process, error) { return l.Start(profile, c) }, c, nil, stdout, stderr)
	drain()
	return code, err
}

// run returns when the command has exited. Its output is whole once drain has returned.
func run(ctx context.Context, start func(Command) (*Process, error), c Command, input []byte, stdout, stderr io.Writer) (code int, drain func(), err error) {
	var pipes proc.Pipes
	var in, out, errs *os.File
	in, c.Stdin = pipes.ToChild()
	out, c.Stdout = pipes.FromChild()
	errs, c.Stderr = pipes.FromChild()
	if pipes.Err != nil {
		return 0, pipes.Close, pipes.Err
	}
	process, err := start(c)
	pipes.CloseTheirs()
	if err != nil {
		return 0, pipes.Close, err
	}
	var copying sync.WaitGroup
	copying.Go(func() {
		_, _ = in.Write(input) // a program need not read it
		in.Close()
	})
	copying.Go(func() { _, _ = io.Copy(stdout, out) })
	copying.Go(func() { _, _ = io.Copy(stderr, errs) })
	select {
	case <-process.Done():
	case <-ctx.Done():
		process.Stop(runGrace)
	}
	return process.Wait(), func() {
		defer time.AfterFunc(runGrace, pipes.Close).Stop()
		copying.Wait()
		pipes.Close()
	}, ctx.Err()
}
