package seccomp

import (
	"errors"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification, response and addition are the kernel's seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd.
type notification struct {
	id           uint64
	thread, _    uint32
	number, arch uint32
	_            uint64
	arguments    [6]uint64
}

type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

type addition struct {
	id                      uint64
	_, source, _, sendFlags uint32
}

// server answers the calls of one process tree.
type server struct {
	listener int
	handler  Handler
	// chrooted is set once any process has changed its root, so that its paths may mean something else.
	chrooted bool
	process  process
}

// Serve hands the calls that a listener stops to a handler, until the last process has gone. It closes the listener,
// and from then on every such call fails.
func Serve(listener int, handler Handler) {
	defer unix.Close(listener)
	// From Linux 6.6, caller and handler take turns on one processor, which is several times as fast.
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	s := &server{listener: listener, handler: handler}
	waiting := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
	for {
		_, err := unix.Poll(waiting, -1)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || waiting[0].Revents&unix.POLLIN == 0 {
			return
		}
		var n notification
		// It fails if the caller has been killed or interrupted meanwhile.
		if _, err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &n); err == nil {
			reply := s.decide(&n)
			reply.id = n.id
			_, _ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &reply)
		}
	}
}

func ioctl[T any](listener int, request uintptr, argument *T) (uintptr, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), request, uintptr(unsafe.Pointer(argument)))
		if errno == 0 {
			return result, nil
		}
		if errno != unix.EINTR {
			return 0, errno
		}
	}
}

var continued = response{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}

func failure(err error) response {
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		errno = unix.EPERM
	}
	return response{errno: -int32(errno)}
}

func (s *server) decide(n *notification) response {
	abi := &abis()[slices.IndexFunc(abis(), func(a abi) bool { return a.arch == n.arch })]
	p := &s.process
	p.reset(int(n.thread), abi.pointerSize, s.chrooted)
	switch c := abi.calls[n.number]; c {
	case chroot:
		s.chrooted = true
		return continued
	case seccomp:
		s.handler.WantedListener()
		return continued
	case connect:
		return s.decideConnect(n)
	case listen:
		s.handler.Listen(p.inodeOf(n.arguments[0]))
		return continued
	case execve, execveat:
		return s.decideExec(p.decodeExec(c, n.arguments))
	default:
		file, err := p.decodeFile(c, n.arguments)
		defer p.closeEntries()
		return s.decideFile(n, file, err)
	}
}

// decideExec refuses with EPERM, at which a search of PATH ends.
func (s *server) decideExec(call *ExecCall, err error) response {
	switch {
	case err != nil:
		return undecoded(err)
	case call == nil || s.handler.Exec(call):
		return continued
	}
	return failure(unix.EPERM)
}

func (s *server) decideFile(n *notification, call *FileCall, err error) response {
	if err != nil {
		return undecoded(err)
	}
	if call == nil {
		return continued
	}
	switch s.handler.File(call) {
	case Continue:
		return continued
	case Done:
		return response{}
	case Perform:
		return s.perform(n, call)
	}
	return failure(unix.EACCES)
}

// undecoded answers a call that could not be understood. Where the kernel will fail it too, the kernel says why.
func undecoded(err error) response {
	for _, callersFault := range []error{unix.ENOENT, unix.ENOTDIR, unix.EFAULT, unix.ENAMETOOLONG} {
		if errors.Is(err, callersFault) {
			return continued
		}
	}
	return failure(err)
}

func (s *server) perform(n *notification, call *FileCall) response {
	umask, err := s.process.umask()
	if err == nil {
		// The caller may have gone, and another process taken its id.
		_, err = ioctl(s.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &n.id)
	}
	if err != nil {
		return failure(err)
	}
	fd, err := call.perform(umask)
	if err != nil {
		return failure(err)
	}
	if fd < 0 {
		return response{}
	}
	defer unix.Close(fd)
	add := addition{id: n.id, source: uint32(fd)}
	if call.closeOnExec {
		add.sendFlags = unix.O_CLOEXEC
	}
	theirs, err := ioctl(s.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &add)
	if err != nil {
		return failure(err)
	}
	return response{value: int64(theirs)}
}
