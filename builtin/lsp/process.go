package lsp

import (
	"io"
	"os"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/sandbox/confine"
)

const stderrKept = 1000

// process is a sandboxed program, with our ends of its pipes.
type process struct {
	launcher      *sandbox.Launcher
	pipes         proc.Pipes
	stdin, stdout *os.File
	// stderr may be read once drained is closed.
	stderr  proc.Tail
	drained chan struct{}
}

func startProcess(profile *confine.Profile, command sandbox.Command) (*process, error) {
	p := &process{launcher: sandbox.New(), drained: make(chan struct{})}
	var stderr *os.File
	p.stdin, command.Stdin = p.pipes.ToChild()
	p.stdout, command.Stdout = p.pipes.FromChild()
	stderr, command.Stderr = p.pipes.FromChild()
	err := p.pipes.Err
	if err == nil {
		_, err = p.launcher.Start(profile, command)
	}
	p.pipes.CloseTheirs()
	if err != nil {
		p.kill()
		return nil, err
	}
	go func() {
		defer close(p.drained)
		_, _ = io.Copy(&p.stderr, stderr) // it ends with the process
	}()
	return p, nil
}

// kill ends the whole tree at once.
func (p *process) kill() {
	p.launcher.Close()
	p.pipes.Close()
}

// stderrTail is what a dying process wrote to stderr.
func (p *process) stderrTail() string {
	select {
	case <-p.drained:
		said := p.stderr.String()
		return strings.TrimSpace(termtext.Safe(said[max(0, len(said)-stderrKept):]))
	case <-time.After(time.Second):
		return ""
	}
}
