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
	// maxBlockingWrite is how long a write may hold up its caller, before the rest of it goes on in the background.
	maxBlockingWrite = 100 * time.Millisecond
	// exitGrace is how long a server gets to leave by itself, and then to heed SIGTERM.
	exitGrace = 200 * time.Millisecond
)

// stdioTransport is a child process that speaks on its standard streams.
type stdioTransport struct {
	launcher *sandbox.Launcher
	process  *sandbox.Process

	writing  chan struct{} // held for the whole of a line; guards deadline and broken
	stdin    *os.File
	deadline time.Time
	// broken is why a line was left unfinished, which would spoil the next.
	broken error
}

func (s *server) startProcess(c *conn) (transport, error) {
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
	t := &stdioTransport{launcher: sandbox.New(), stdin: stdin, writing: make(chan struct{}, 1)}
	var err error
	t.process, err = t.launcher.Start(profile, sandbox.Command{
		Argv: append([]string{s.config.Command}, s.config.Args...), Env: s.environment(), OwnEnv: s.config.Env, Dir: s.config.Cwd,
		Stdin: theirStdin, Stdout: theirStdout, Stderr: theirStderr,
	})
	if err != nil {
		pipes.Close()
		t.launcher.Close()
		return nil, s.describeStartError(err)
	}
	s.stderr.Clear()
	go t.watch(c, &s.stderr, stdout, stderr)
	return t, nil
}

// describeStartError names the mistakes in an entry that the system reports only as a missing program.
func (s *server) describeStartError(err error) error {
	_, cwdErr := os.Stat(s.config.Cwd)
	if s.config.Cwd != "" && cwdErr != nil {
		return fmt.Errorf(`its "cwd" cannot be used: %w`, cwdErr)
	}
	_, commandErr := os.Stat(s.config.Command)
	needsShell := strings.Contains(s.config.Command, " ") || strings.HasPrefix(s.config.Command, "~")
	if commandErr != nil && needsShell {
		return fmt.Errorf(`%w; no shell reads "command", so put arguments in "args" and write ${HOME} for ~`, err)
	}
	return err
}

func (s *server) environment() tool.Env {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s.config.Env)) {
		pairs = append(pairs, name+"="+s.config.Env[name])
	}
	return s.hub.environment().With(pairs...)
}

// watch reads the server's output until it exits, and then fails the conn with what it last said.
func (t *stdioTransport) watch(c *conn, stderr *stderrTail, stdoutPipe, stderrPipe *os.File) {
	var reading sync.WaitGroup
	reading.Go(func() { _, _ = io.Copy(stderr, stderrPipe) })
	reading.Go(func() {
		readMessages(c, stderr, wire.NewReader(stdoutPipe, 64<<10, maxMessageBytes))
		t.awaitExit() // a server that has closed its output is of no more use
	})
	code := t.process.Wait()
	// Its descendants can hold the pipes open, so what is in them gets a moment and no more.
	t.launcher.Close()
	_ = stdoutPipe.SetReadDeadline(time.Now().Add(exitGrace))
	_ = stderrPipe.SetReadDeadline(time.Now().Add(exitGrace))
	reading.Wait()
	stdoutPipe.Close()
	stderrPipe.Close()
	lastOutput := stderr.summary()
	hub := c.server.hub
	if hub.MultiUser && c.lifetime.Err() == nil {
		hub.Log.Warn("a server exited"+lastOutput, "server", c.server.config.Name)
		lastOutput = ""
	}
	c.fail(fmt.Errorf("it exited with status %d%s", code, lastOutput))
}

// readMessages gives the connection each line of stdout. Other output is kept with stderr, for a person to see.
func readMessages(c *conn, stderr *stderrTail, lines *wire.Reader) {
	s := c.server
	skipped := 0
	for {
		line, err := lines.Line()
		if errors.Is(err, wire.ErrTooLong) {
			err = c.skipOverlong(line, err)
			if err == nil {
				continue
			}
			c.fail(err)
		}
		if err != nil {
			return
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if isMessage := c.receive(line, nil); isMessage {
			continue
		}
		fmt.Fprintf(stderr, "(on stdout) %s\n", s.excerpt(line, maxTailLine))
		skipped++
		if skipped <= maxTailLines {
			s.hub.Log.Info("skipped a line that is not JSON-RPC", "server", s.config.Name, "line", s.excerpt(line, 200))
		}
	}
}

// skipOverlong deals with a line over the limit, given its two ends. It returns
// tooLong if the connection cannot go on, because some call would wait for ever.
func (c *conn) skipOverlong(ends []byte, tooLong error) error {
	id := wire.SalvageID(ends)
	switch {
	case errors.Is(tooLong, wire.ErrEndless):
		return tooLong
	case !wire.SeemsResponse(ends):
		c.server.hub.Log.Warn("skipped a line", "server", c.server.config.Name, "error", tooLong)
	case id == nil:
		return tooLong
	default:
		c.takeResponse(id, nil, tooLong)
	}
	return nil
}

func (t *stdioTransport) send(ctx context.Context, m *wire.Message, _ *call) error {
	buffer := wire.Borrow()
	defer buffer.Release()
	line := append(buffer.Encode(m), '\n')
	select {
	case t.writing <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := t.broken; err != nil {
		<-t.writing
		return asUndelivered(err)
	}
	if time.Until(t.deadline) < maxBlockingWrite {
		t.deadline = time.Now().Add(2 * maxBlockingWrite) // moving it costs too much to do for each message
		_ = t.stdin.SetWriteDeadline(t.deadline)
	}
	written, err := t.stdin.Write(line)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return t.finishLine(ctx, bytes.Clone(line[written:]))
	}
	<-t.writing
	return asUndelivered(err)
}

// finishLine writes to a busy server. The caller may leave, but half a line would spoil the next.
func (t *stdioTransport) finishLine(ctx context.Context, rest []byte) error {
	done := make(chan error, 1)
	go func() {
		_ = t.stdin.SetWriteDeadline(time.Now().Add(stallLimit))
		_, err := t.stdin.Write(rest)
		t.deadline, t.broken = time.Time{}, err
		<-t.writing
		done <- asUndelivered(err)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// asUndelivered marks a failed write as safe to repeat: a server acts only on a whole line.
func asUndelivered(err error) error {
	if err == nil {
		return nil
	}
	return undelivered{fmt.Errorf("it does not read its input: %w", err)}
}

func (*stdioTransport) ready(string) {}

func (t *stdioTransport) close() {
	t.stdin.Close()
	t.awaitExit()
	t.launcher.Close()
}

// awaitExit gives the process a moment to exit by itself, and then stops it.
func (t *stdioTransport) awaitExit() {
	select {
	case <-t.process.Done():
	case <-time.After(exitGrace):
		t.process.Stop(exitGrace)
	}
}
