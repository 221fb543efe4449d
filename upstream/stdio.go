package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
)

const (
	// stallLimit is how long a server may leave its input unread before it counts as dead.
	stallLimit = 30 * time.Second
	// brisk is how long a write may hold up its caller, before the rest of it goes on in the background.
	brisk = 100 * time.Millisecond
	// exitGrace is how long a server gets to leave by itself, and then to heed SIGTERM.
	exitGrace = 200 * time.Millisecond
)

// stdioLink is a child process that speaks on its standard streams.
type stdioLink struct {
	launcher *sandbox.Launcher
	process  *sandbox.Process

	writing  chan struct{} // held for the whole of a line; guards deadline and broken
	stdin    *os.File
	deadline time.Time
	// broken is why a line was left unfinished, which would spoil the next.
	broken error
}

func (s *server) startProcess(c *conn) (link, error) {
	profile := &confine.Profile{}
	if s.config.Sandbox {
		profile = s.hub.Profile()
	}
	var pipes proc.Pipes
	defer pipes.CloseTheirs()
	stdin, theirStdin := pipes.ToChild()
	stdout, theirStdout := pipes.FromChild()
	stderr, theirStderr := pipes.FromChild()
	if pipes.Err != nil {
		pipes.Close()
		return nil, pipes.Err
	}
	l := &stdioLink{launcher: sandbox.New(), stdin: stdin, writing: make(chan struct{}, 1)}
	var err error
	l.process, err = l.launcher.Start(profile, sandbox.Command{
		Argv: append([]string{s.config.Command}, s.config.Args...), Env: s.environment(), OwnEnv: s.config.Env, Dir: s.config.Cwd,
		Stdin: theirStdin, Stdout: theirStdout, Stderr: theirStderr,
	})
	if err != nil {
		pipes.Close()
		l.launcher.Close()
		return nil, s.explainStart(err)
	}
	s.stderr.Clear()
	go l.watch(c, &s.stderr, stdout, stderr)
	return l, nil
}

// explainStart names the mistakes in an entry that the system reports only as a missing program.
func (s *server) explainStart(err error) error {
	if _, missing := os.Stat(s.config.Cwd); s.config.Cwd != "" && missing != nil {
		return fmt.Errorf(`its "cwd" cannot be used: %w`, missing)
	}
	if _, missing := os.Stat(s.config.Command); missing != nil && (strings.Contains(s.config.Command, " ") || strings.HasPrefix(s.config.Command, "~")) {
		return fmt.Errorf(`%w; no shell reads "command", so put arguments in "args" and write ${HOME} for ~`, err)
	}
	return err
}

func (s *server) environment() tool.Env {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s.config.Env)) {
		pairs = append(pairs, name+"="+s.config.Env[name])
	}
	return sandbox.SetEnv(s.hub.environment(), pairs...)
}

// watch reads the server's output until it exits, and then fails the conn with what it last said.
func (l *stdioLink) watch(c *conn, stderr *stderrTail, stdoutPipe, stderrPipe *os.File) {
	var reading sync.WaitGroup
	reading.Go(func() { _, _ = io.Copy(stderr, stderrPipe) })
	reading.Go(func() {
		readMessages(c, stderr, wire.NewReader(stdoutPipe, 64<<10, maxMessageBytes))
		select {
		case <-l.process.Done():
		case <-time.After(exitGrace):
			l.process.Stop(exitGrace) // a server that has closed its output is of no more use
		}
	})
	code := l.process.Wait()
	// Its descendants can hold the pipes open, so what is in them gets a moment and no more.
	l.launcher.Close()
	_ = stdoutPipe.SetReadDeadline(time.Now().Add(exitGrace))
	_ = stderrPipe.SetReadDeadline(time.Now().Add(exitGrace))
	reading.Wait()
	stdoutPipe.Close()
	stderrPipe.Close()
	words := stderr.summary()
	if hub := c.server.hub; hub.ForTeam && c.lifetime.Err() == nil {
		hub.Log.Warn("a server exited"+words, "server", c.server.config.Name)
		words = ""
	}
	c.fail(fmt.Errorf("it exited with status %d%s", code, words))
}

func readMessages(c *conn, stderr *stderrTail, lines *wire.Reader) {
	for skipped := 0; ; {
		line, err := lines.Line()
		switch tooLong := errors.Is(err, wire.ErrTooLong); {
		case tooLong && !errors.Is(err, wire.ErrEndless) && !wire.SeemsResponse(line):
			c.server.hub.Log.Warn("skipped a line", "server", c.server.config.Name, "error", err)
		case tooLong && !errors.Is(err, wire.ErrEndless) && wire.SalvageID(line) != nil:
			c.takeResponse(wire.SalvageID(line), nil, err)
		case tooLong:
			c.fail(err) // some call would wait for ever
			return
		case err != nil:
			return
		case len(bytes.TrimSpace(line)) > 0 && !c.receive(line, nil):
			fmt.Fprintf(stderr, "(on stdout) %s\n", c.server.excerpt(line, maxTailLine))
			if skipped++; skipped <= maxTailLines {
				c.server.hub.Log.Info("skipped a line that is not JSON-RPC", "server", c.server.config.Name, "line", c.server.excerpt(line, 200))
			}
		}
	}
}

func (l *stdioLink) send(ctx context.Context, m *wire.Message, _ *call) error {
	buffer := wire.Borrow()
	defer buffer.Release()
	line := append(buffer.Encode(m), '\n')
	select {
	case l.writing <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := l.broken; err != nil {
		<-l.writing
		return unread(err)
	}
	if time.Until(l.deadline) < brisk {
		l.deadline = time.Now().Add(2 * brisk) // moving it costs too much to do for each message
		_ = l.stdin.SetWriteDeadline(l.deadline)
	}
	written, err := l.stdin.Write(line)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return l.finishLine(ctx, bytes.Clone(line[written:]))
	}
	<-l.writing
	return unread(err)
}

// finishLine writes to a busy server. The caller may leave, but half a line would spoil the next.
func (l *stdioLink) finishLine(ctx context.Context, rest []byte) error {
	done := make(chan error, 1)
	go func() {
		_ = l.stdin.SetWriteDeadline(time.Now().Add(stallLimit))
		_, err := l.stdin.Write(rest)
		l.deadline, l.broken = time.Time{}, err
		<-l.writing
		done <- unread(err)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// unread marks a failed write as safe to repeat: a server acts only on a whole line.
func unread(err error) error {
	if err == nil {
		return nil
	}
	return undelivered{fmt.Errorf("it does not read its input: %w", err)}
}

func (*stdioLink) ready(string) {}

func (l *stdioLink) close() {
	l.stdin.Close()
	select {
	case <-l.process.Done():
	case <-time.After(exitGrace):
		l.process.Stop(exitGrace)
	}
	l.launcher.Close()
}
