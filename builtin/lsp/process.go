package lsp

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/sandbox"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/internal/tool"
)

const (
	writeTimeout = 30 * time.Second
	stderrKept   = 1000
)

// process is a sandboxed program whose stdin and stdout make a stream.
type process struct {
	launcher              *sandbox.Launcher
	stdin, stdout, stderr *os.File
	// tail receives the end of stderr once that is closed.
	tail chan string
}

func startProcess(profile *tool.Profile, command sandbox.Command) (*process, error) {
	p := &process{launcher: sandbox.New(), tail: make(chan string, 1)}
	var failures [3]error
	command.Stdin, p.stdin, failures[0] = os.Pipe()
	p.stdout, command.Stdout, failures[1] = os.Pipe()
	p.stderr, command.Stderr, failures[2] = os.Pipe()
	err := errors.Join(failures[:]...)
	if err == nil {
		_, err = p.launcher.Start(profile, command)
	}
	closeAll(command.Stdin, command.Stdout, command.Stderr)
	if err != nil {
		p.kill()
		return nil, err
	}
	go func() {
		var tail []byte
		for chunk := make([]byte, 4096); ; {
			n, err := p.stderr.Read(chunk)
			if tail = append(tail, chunk[:n]...); len(tail) > stderrKept {
				tail = slices.Delete(tail, 0, len(tail)-stderrKept)
			}
			if err != nil {
				p.tail <- string(tail)
				return
			}
		}
	}()
	return p, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

func (p *process) Read(data []byte) (int, error) { return p.stdout.Read(data) }

// Write ends the stream if it fails, since half a message may have gone.
func (p *process) Write(data []byte) (int, error) {
	_ = p.stdin.SetWriteDeadline(time.Now().Add(writeTimeout)) // pipes on Windows have none
	n, err := p.stdin.Write(data)
	if err != nil {
		p.Close()
		return n, io.ErrClosedPipe
	}
	return n, nil
}

func (p *process) Close() error {
	closeAll(p.stdin, p.stdout)
	return nil
}

// kill ends the whole tree at once: a language server has nothing to save.
func (p *process) kill() {
	p.launcher.Close()
	closeAll(p.stdin, p.stdout, p.stderr)
}

// lastWords is what a dying process wrote to stderr.
func (p *process) lastWords() string {
	select {
	case tail := <-p.tail:
		return strings.TrimSpace(termtext.Safe(tail))
	case <-time.After(time.Second):
		return ""
	}
}
