// Package link connects a hook, which lasts for one message, to the process that holds its conversation.
//
// That process keeps the conversation's sandbox, grants and open calls. The first hook starts it, and it ends with its client.
package link

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/native"
)

const (
	socketName = "socket"
	// replyTime is what a session is given beyond the deadline for its questions.
	replyTime    = 2 * time.Second
	lockInterval = 5 * time.Millisecond
)

// request is one message to a session.
type request struct {
	Message  *native.Message
	Deadline time.Time
	// Client is the id of the client's process, or 0.
	Client int
}

// Folder is where a conversation's process keeps its socket and its tickets. version parts one build from another.
func Folder(stateDir, version, conversation string) string {
	return filepath.Join(stateDir, "clients", rawjson.Digest(version, conversation)[:16])
}

// inFolder runs work there, since a socket's path must be short. No other goroutine may depend on the directory meanwhile.
func inFolder[T any](folder string, work func() (T, error)) (result T, err error) {
	before, _ := os.Getwd() // it may have been removed
	if err := os.Chdir(folder); err != nil {
		return result, err
	}
	defer func() { _ = os.Chdir(before) }()
	return work()
}

func dial(folder string) (net.Conn, error) {
	return inFolder(folder, func() (net.Conn, error) { return net.Dial("unix", socketName) })
}

// Ask returns the session's reply to a message. server is the command that starts the session if it is not running.
func Ask(folder string, server *exec.Cmd, m *native.Message, deadline time.Time) (reply native.Reply, err error) {
	limit := deadline.Add(replyTime)
	conn, err := dial(folder)
	if err != nil && m.After {
		return reply, nil // there is nothing for it to complete
	}
	if err != nil {
		conn, err = start(folder, server, limit)
	}
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	client := clientProcess()
	if m.AsksAtTerminal && isHeadless(client) {
		m.CanAsk = false
	}
	err = errors.Join(conn.SetDeadline(limit), json.NewEncoder(conn).Encode(request{m, deadline, client}))
	if err == nil {
		err = json.NewDecoder(conn).Decode(&reply)
	}
	if err != nil {
		return reply, fmt.Errorf("the conversation's process did not answer: %w", err)
	}
	if m.IsTrial() {
		_, _ = io.Copy(io.Discard, conn) // until the process has ended
	}
	if string(reply.Input) == "null" {
		reply.Input = nil
	}
	return reply, nil
}

// start runs the server, which closes its output once it listens, after saying why if it cannot. Of several hooks, one starts it.
func start(folder string, server *exec.Cmd, limit time.Time) (net.Conn, error) {
	ctx, cancel := context.WithDeadline(context.Background(), limit)
	defer cancel()
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(filepath.Dir(folder), "lock"))
	if _, err := lock.TryLockContext(ctx, lockInterval); err != nil {
		return nil, fmt.Errorf("the conversation's process did not start: %w", err)
	}
	defer lock.Close()
	if conn, err := dial(folder); err == nil {
		return conn, nil
	}
	output, err := server.StdoutPipe()
	if err != nil {
		return nil, err
	}
	detach(server)
	if err := server.Start(); err != nil {
		return nil, err
	}
	spare := context.AfterFunc(ctx, func() { _ = server.Process.Kill() }) // it may have ended
	defer spare()
	if failure, _ := io.ReadAll(output); len(failure) > 0 {
		return nil, errors.New(strings.TrimSpace(string(failure)))
	}
	return dial(folder)
}
