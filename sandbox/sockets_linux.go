package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/sandbox/seccomp"
)

// hostSockets lists the sockets to mask. A read-only mount does not stop a connection.
func (init *initProcess) hostSockets(profile *confine.Profile, others []place, own []string) (masks []place) {
	if !init.masksSockets {
		return nil
	}
	// Those handed into a container belong to another network, and are not in its table.
	names := []string{"/run/docker.sock", "/var/run/docker.sock", "/run/podman/podman.sock", "/run/containerd/containerd.sock", os.Getenv("SSH_AUTH_SOCK")}
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		if i := strings.Index(line, " /"); i >= 0 {
			names = append(names, strings.TrimSuffix(line[i+1:], "\n"))
		}
	}
	slices.Sort(names)
	reachable := slices.Concat(paths(others, writable), profile.Sockets, own)
	for _, name := range slices.Compact(names) {
		path, err := filepath.EvalSymlinks(name)
		if err != nil || insideAny(reachable, path) || strings.HasPrefix(path, "/dev/") {
			continue
		}
		if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
			masks = append(masks, place{Path: path, Use: hidden})
		}
	}
	return masks
}

// auditArch is how seccomp names this processor, or 0 for one that the filter is not written for.
func auditArch() uint32 {
	switch runtime.GOARCH {
	case "amd64":
		return unix.AUDIT_ARCH_X86_64
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64
	}
	return 0
}

// restrictSockets refuses, without namespaces, the kinds of socket that Landlock cannot judge.
// With no private network, a profile that lists domains gets plain TCP if the supervisor makes its connections, and else nothing.
func restrictSockets(l *layout, key initKey) error {
	const allow, refuse = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)
	local, network := uint32(allow), uint32(allow)
	if l.NoSockets || !key.AllSockets && socketRight(key) == 0 {
		local = refuse
	}
	if l.NoSockets || l.Offline && !l.LoopbackOnly && !l.SeesOthers {
		network = refuse
	}
	if l.LoopbackOnly {
		if err := seccomp.AllowOnlyTCP(); err != nil {
			return err
		}
	}
	if local == allow && network == allow {
		return nil
	}
	const (
		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		equal   = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		atLeast = unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K
		answer  = unix.BPF_RET | unix.BPF_K
		// Offsets into seccomp_data, and the bit that marks a call of the x32 kind.
		number, arch, firstArgument, x32 = 0, 4, 16, 0x40000000
	)
	filter := []unix.SockFilter{
		{Code: load, K: arch},
		{Code: equal, K: auditArch(), Jf: 10},
		{Code: load, K: number},
		{Code: atLeast, K: x32, Jt: 8},
		{Code: equal, K: unix.SYS_IO_URING_SETUP, Jt: 7}, // it makes sockets unseen
		{Code: equal, K: unix.SYS_SOCKET, Jf: 5},
		{Code: load, K: firstArgument},
		{Code: equal, K: unix.AF_NETLINK, Jt: 3}, // ss asks the kernel through one
		{Code: equal, K: unix.AF_UNIX, Jf: 1},
		{Code: answer, K: local},
		{Code: answer, K: network},
		{Code: answer, K: allow},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}
