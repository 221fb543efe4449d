//go:build unix

package native

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const canWrap = true

func newTicket(parent, judged string) (*ticket, error) {
	t := &ticket{dir: filepath.Join(parent, strings.ToLower(rand.Text()[:16]))}
	judged, _ = filepath.EvalSymlinks(judged) // if it has gone, the script says where it is
	err := errors.Join(
		os.MkdirAll(t.dir, 0o700), unix.Mkfifo(t.file(outputFile), 0o600), unix.Mkfifo(t.file(movedFile), 0o600),
		os.WriteFile(t.file(judgedFile), []byte(judged+"\n"), 0o600), os.WriteFile(t.file(afterFile), []byte("return 126\n"), 0o600),
	)
	if err != nil {
		return nil, err
	}
	// While this is open, writing to it does not wait.
	t.moved, err = os.OpenFile(t.file(movedFile), os.O_RDWR|unix.O_NONBLOCK, 0)
	return t, err
}

// await returns when the client's script has opened the output. Nothing can open it after that.
func (t *ticket) await(ctx context.Context) (*redemption, error) {
	name := t.file(outputFile)
	output, err := openForReader(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(name); err != nil {
		return nil, errors.Join(err, output.Close())
	}
	r := &redemption{output: output}
	moved, _ := t.moved.SyscallConn() // it is open
	return r, moved.Control(func(fd uintptr) {
		line := make([]byte, unix.PathMax+1)
		size, _ := unix.Read(int(fd), line)
		r.dir = strings.TrimSuffix(string(line[:max(size, 0)]), "\n")
	})
}

// openForReader opens a FIFO to write, which waits for a reader. It gives up when ctx ends, even if the FIFO has been removed.
func openForReader(ctx context.Context, name string) (*os.File, error) {
	type opening struct {
		file *os.File
		err  error
	}
	opened := make(chan opening, 1)
	go func() {
		file, err := os.OpenFile(name, os.O_WRONLY, 0)
		opened <- opening{file, err}
	}()
	select {
	case o := <-opened:
		return o.file, o.err
	case <-ctx.Done():
	}
	// A reader of our own lets the open return.
	reader, _ := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	go func() {
		(<-opened).file.Close()
		reader.Close()
	}()
	return nil, ctx.Err()
}

// onHangUp calls gone if the client stops its script before ctx ends, as at its timeout.
func (r *redemption) onHangUp(ctx context.Context, gone func()) {
	// The poll must end with ctx: while it lasts the output stays open, and the script waits.
	ended, end, err := os.Pipe()
	if err != nil {
		return // the command then ends with the conversation
	}
	defer ended.Close()
	context.AfterFunc(ctx, func() { end.Close() })
	output, _ := r.output.SyscallConn() // it is open
	_ = output.Control(func(fd uintptr) {
		// With no event asked for, poll reports only that the reader has gone.
		watched := []unix.PollFd{{Fd: int32(fd)}, {Fd: int32(ended.Fd()), Events: unix.POLLIN}}
		for {
			if _, err := unix.Poll(watched, -1); !errors.Is(err, unix.EINTR) {
				break
			}
		}
		if watched[0].Revents != 0 {
			gone()
		}
	})
}
