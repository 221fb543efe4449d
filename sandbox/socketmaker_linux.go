package sandbox

import (
	"context"
	"net"
	"sync"

	"golang.org/x/sys/unix"
)

// A socket belongs to the network of the process that makes it. So an init process makes those that its launcher uses in there.

// socketMaker is the launcher's end.
type socketMaker struct {
	mu   sync.Mutex // makes requests take turns
	conn *net.UnixConn
}

func newSocketMaker(lifetime context.Context, fd int) (*socketMaker, error) {
	conn, err := asControl(fd)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(lifetime, func() { conn.Close() })
	return &socketMaker{conn: conn}, nil
}

func (m *socketMaker) make(family, kind int) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, err := m.conn.Write([]byte{byte(family), byte(kind)}); err != nil {
		return -1, err
	}
	fds, err := receiveFiles(m.conn)
	if err != nil {
		return -1, err
	}
	return fds[0], nil
}

// offerSockets runs in the init process, and hands the launcher its end.
func offerSockets(control *net.UnixConn) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(pair[1])
	conn, err := asControl(pair[0])
	if err != nil {
		return err
	}
	go makeSockets(conn)
	return sendFiles(control, pair[1:])
}

func makeSockets(conn *net.UnixConn) {
	var request [2]byte
	for {
		if _, err := conn.Read(request[:]); err != nil {
			return
		}
		fd, err := unix.Socket(int(request[0]), int(request[1])|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			_, _ = conn.Write([]byte{0}) // an answer with no file is a failure
			continue
		}
		_ = sendFiles(conn, []int{fd}) // the launcher may be gone
		unix.Close(fd)
	}
}
