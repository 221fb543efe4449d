package seccomp

import (
	"net/netip"
	"os"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file serves a sandbox that shares the host's network, in which Landlock refuses every TCP connection.

// AllowOnlyTCP refuses the calling thread the ways onto a network that Landlock does not judge:
// other protocols, MPTCP among them, and the connection that a send makes with TCP Fast Open.
func AllowOnlyTCP() error {
	const refuse, typeBits = unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES), 0xf
	argument := func(n uint32) []unix.SockFilter { return []unix.SockFilter{load(argumentsAt + 8*n)} }
	orElse := func(action uint32) []unix.SockFilter { return []unix.SockFilter{answer(action)} }
	noFastOpen := func(flagsAt uint32) []unix.SockFilter {
		return slices.Concat(argument(flagsAt), when(unix.BPF_JSET, unix.MSG_FASTOPEN, answer(refuse)), orElse(allow))
	}
	plainTCP := slices.Concat(argument(2), when(unix.BPF_JEQ, 0, answer(allow)), when(unix.BPF_JEQ, unix.IPPROTO_TCP, answer(allow)), orElse(refuse))
	stream := slices.Concat(
		argument(1), []unix.SockFilter{{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: typeBits}},
		when(unix.BPF_JEQ, unix.SOCK_STREAM, plainTCP...), orElse(refuse),
	)
	socket := slices.Concat(
		argument(0), when(unix.BPF_JEQ, unix.AF_UNIX, answer(allow)), when(unix.BPF_JEQ, unix.AF_NETLINK, answer(allow)),
		when(unix.BPF_JEQ, unix.AF_INET, stream...), when(unix.BPF_JEQ, unix.AF_INET6, stream...), orElse(refuse),
	)
	native := slices.Concat(
		[]unix.SockFilter{load(numberAt)}, when(unix.BPF_JGE, x32, answer(missing)),
		when(unix.BPF_JEQ, unix.SYS_SOCKET, socket...), when(unix.BPF_JEQ, unix.SYS_SENDTO, noFastOpen(3)...),
		when(unix.BPF_JEQ, unix.SYS_SENDMSG, noFastOpen(2)...), when(unix.BPF_JEQ, unix.SYS_SENDMMSG, noFastOpen(3)...), orElse(allow),
	)
	filter := slices.Concat([]unix.SockFilter{load(archAt)}, when(unix.BPF_JEQ, abis()[0].arch, native...), orElse(missing))
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}

// connect connects the caller's socket from this process, to the address as it was read and judged.
func (s *server) connect(n *notification, to netip.AddrPort) response {
	socket, err := s.borrow(n, int(int32(n.arguments[0])))
	if err != nil {
		return failure(err)
	}
	defer unix.Close(socket)
	var address unix.Sockaddr = &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
	if to.Addr().Is4() {
		address = &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	if err := unix.Connect(socket, address); err != nil {
		return failure(err)
	}
	return response{}
}

// borrow returns a copy of one of the caller's descriptors.
func (s *server) borrow(n *notification, fd int) (int, error) {
	leader, err := strconv.Atoi(statusField(s.process.thread, "Tgid"))
	if err != nil {
		return -1, err
	}
	process, err := unix.PidfdOpen(leader, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	// The caller may have gone, and another process taken its id.
	if _, err := ioctl(s.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &n.id); err != nil {
		return -1, err
	}
	return unix.PidfdGetfd(process, fd, 0)
}

// inodeOf identifies one of the caller's sockets. It is 0 if there is none.
func (p *process) inodeOf(fd uint64) uint64 {
	var stat unix.Stat_t
	_ = unix.Stat(p.procFile("fd/"+strconv.Itoa(int(int32(fd)))), &stat)
	return stat.Ino
}
