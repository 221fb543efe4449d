package relay

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

// Git starts toolgate under one of these names, in place of a program that needs a key. The relay runs that one outside.
const (
	sshRole       = "toolgate-ssh"
	gpgRole       = "toolgate-gpg"
	sshSignerRole = "toolgate-ssh-keygen"

	programPath = "program"
)

// invocation opens the exchange, as the body of a request. The program's input follows, and frames come back.
type invocation struct {
	Role, Dir string
	Args      []string
	// Protocol is GIT_PROTOCOL, and Keyring is GNUPGHOME.
	Protocol, Keyring string
	// File is the signature to verify, or the public key to sign with.
	File []byte
}

// frame is some output or, with Ended, the last one.
type frame struct {
	Stdout, Stderr []byte
	Ended          bool
	Status         int
	// Declined says that the person's keys have no part in it, so the real program should run inside.
	Declined bool
}

var errDeclined = errors.New("declined")

// Main must be called by main. In a process that git has started in one of the roles, it never returns.
func Main() {
	role := filepath.Base(os.Args[0])
	var status int
	var err error
	switch role {
	case sshRole:
		status, err = callRelay(invocation{Role: role, Protocol: os.Getenv("GIT_PROTOCOL")}, os.Stdin, os.Stdout)
	case gpgRole:
		status, err = gpgInside()
	case sshSignerRole:
		status, err = sshSignerInside()
	default:
		return
	}
	if errors.Is(err, errDeclined) {
		status, err = runInside(role[len("toolgate-"):])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "toolgate:", err)
		status = 255
	}
	os.Exit(status)
}

func runInside(program string) (int, error) {
	cmd := exec.Command(program, os.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return statusOf(cmd.Run())
}

func statusOf(err error) (int, error) {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// callRelay reads no input before the relay has taken the call, so that one which is declined can still run inside.
func callRelay(call invocation, input io.Reader, output io.Writer) (status int, err error) {
	call.Args = os.Args[1:]
	call.Dir, _ = os.Getwd() // without it, a push is shown with no commits
	address, err := url.Parse(os.Getenv(relayVariable))
	if err != nil || address.Host == "" {
		return 0, errDeclined
	}
	conn, err := net.Dial("tcp", address.Host)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	fmt.Fprintf(conn, "POST %s/%s HTTP/1.1\r\nHost: relay\r\n\r\n", address.Path, programPath)
	if err := gob.NewEncoder(conn).Encode(call); err != nil {
		return 0, err
	}
	sendInput := sync.OnceFunc(func() {
		go func() {
			_, _ = io.Copy(conn, input) // the frames say what went wrong
			_ = conn.(*net.TCPConn).CloseWrite()
		}()
	})
	for frames := gob.NewDecoder(conn); ; sendInput() {
		var next frame
		if err := frames.Decode(&next); err != nil {
			return 0, errors.New("the relay has gone, as it does when its command ends")
		}
		if next.Declined {
			return 0, errDeclined
		}
		_, _ = os.Stderr.Write(next.Stderr)
		if _, err := output.Write(next.Stdout); err != nil || next.Ended {
			return next.Status, err
		}
	}
}

// exchange is the relay's side of an invocation.
type exchange struct {
	invocation
	input *bufio.Reader
	// cancel ends the work when the caller has gone.
	cancel context.CancelFunc

	mu     sync.Mutex // makes frames take turns
	frames *gob.Encoder
}

func (e *exchange) send(f frame) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := e.frames.Encode(f)
	if err != nil {
		e.cancel()
	}
	return err
}

// accept tells the caller to send its input.
func (e *exchange) accept() { _ = e.send(frame{}) }

// stream is one of the caller's outputs.
type stream struct {
	exchange *exchange
	isStderr bool
}

func (s stream) Write(data []byte) (int, error) {
	if s.isStderr {
		return len(data), s.exchange.send(frame{Stderr: data})
	}
	return len(data), s.exchange.send(frame{Stdout: data})
}

func (e *exchange) stdout() io.Writer { return stream{e, false} }
func (e *exchange) stderr() io.Writer { return stream{e, true} }

func (s *Session) serveProgram(w http.ResponseWriter) error {
	if s.person == nil {
		return errors.New("a team's server holds no keys")
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// Given a ByteReader, gob reads no further than its message.
	e := &exchange{input: buffered.Reader, cancel: cancel, frames: gob.NewEncoder(conn)}
	err = gob.NewDecoder(e.input).Decode(&e.invocation)
	if err == nil {
		err = s.runOutside(ctx, e)
	}
	last := frame{Ended: true, Declined: errors.Is(err, errDeclined)}
	last.Status, err = statusOf(err)
	if err != nil {
		last.Status, last.Stderr = 255, []byte(err.Error()+"\n")
	}
	// Closing with input unread would lose the last frame.
	if e.send(last) == nil && conn.SetReadDeadline(time.Now().Add(5*time.Second)) == nil {
		_, _ = io.Copy(io.Discard, conn)
	}
	return nil
}

func (s *Session) runOutside(ctx context.Context, e *exchange) error {
	switch e.Role {
	case sshRole:
		return s.runSSH(ctx, e)
	case gpgRole:
		return s.person.runGPG(ctx, e)
	}
	return s.person.signWithSSH(ctx, e)
}
