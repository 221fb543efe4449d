package sandbox

import (
	"encoding/gob"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A launcher and its init process share a control socket. Each message on it carries a
// new socket for one exchange, and the files that the exchange needs. Exchanges
// are in gob, since JSON would alter file names that are not UTF-8.
//
// A request is answered by an error's text and its errno, or by "". After "" come the mounts of the layers for a setup, and
// the exit code for a launch. These are plain values, since gob compiles each struct anew for each stream.

// setup is the first exchange's request.
type setup struct {
	Kind Kind
	Key  initKey
	// Dir is a folder for the init process's own use. It holds the originals of the masks.
	Dir string
	// Caches get a layer each, which is kept in the folder Layers.
	Caches []string
	Layers string
	// KeepsOwnership lets root's commands work on files that belong to other users.
	KeepsOwnership bool
}

// launch is the request of every later exchange.
type launch struct {
	Layout  layout
	Program string
	Argv    []string
	Env     []string
	Dir     string
	// Given says, for each descriptor, whether it came with the message. The others are the null device.
	Given []bool
	// Supervised says that one more descriptor came: a socket on which to send the supervisor's listener.
	Supervised bool
}

// stop can follow a launch.
type stop struct{ Grace time.Duration }

const maxFiles = 32

// exchange is one side of a request and its replies.
type exchange struct {
	*os.File
	*gob.Encoder
	*gob.Decoder
}

func newExchange(fd int) exchange {
	file := os.NewFile(uintptr(fd), "exchange")
	return exchange{file, gob.NewEncoder(file), gob.NewDecoder(file)}
}

// openExchange starts an exchange, handing over files.
func openExchange(control *net.UnixConn, files []int) (exchange, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return exchange{}, err
	}
	defer unix.Close(pair[1])
	if err := sendFiles(control, append([]int{pair[1]}, files...)); err != nil {
		unix.Close(pair[0])
		return exchange{}, err
	}
	return newExchange(pair[0]), nil
}

// failure is an init process's error, as it is sent to the launcher.
type failure struct {
	text string
	// errno is the system's error behind it, or 0.
	errno syscall.Errno
}

func (f *failure) Error() string { return f.text }

func (f *failure) Is(target error) bool { return errors.Is(f.errno, target) }

// receive reads the answer to a request.
func (e exchange) receive() error {
	var reply failure
	if e.Decode(&reply.text) != nil {
		return errors.New("its init process ended; try again")
	}
	if reply.text == "" {
		return nil
	}
	_ = e.Decode(&reply.errno) // the text says enough without it
	return &reply
}

// answer says how a request went. A launcher that is gone needs no answer.
func (e exchange) answer(err error) {
	if err == nil {
		_ = e.Encode("")
		return
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	_ = e.Encode(err.Error())
	_ = e.Encode(errno)
}

func sendFiles(control *net.UnixConn, files []int) error {
	_, _, err := control.WriteMsgUnix([]byte{0}, unix.UnixRights(files...), nil)
	return err
}

func receiveFiles(control *net.UnixConn) ([]int, error) {
	space := make([]byte, unix.CmsgSpace(4*maxFiles))
	_, n, _, _, err := control.ReadMsgUnix(make([]byte, 1), space)
	if err != nil {
		return nil, err
	}
	return parseFiles(space[:n])
}

// receiveListener waits in the system call itself, which wakes sooner than the runtime's poller.
func receiveListener(socket int) (int, error) {
	space := make([]byte, unix.CmsgSpace(4))
	for {
		_, n, _, _, err := unix.Recvmsg(socket, make([]byte, 1), space, unix.MSG_CMSG_CLOEXEC)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		fds, failure := parseFiles(space[:n])
		if err != nil || failure != nil {
			return -1, errors.Join(err, failure)
		}
		return fds[0], nil
	}
}

func parseFiles(control []byte) ([]int, error) {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	return unix.ParseUnixRights(&messages[0])
}

// asControl takes over a socket.
func asControl(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "control")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}
