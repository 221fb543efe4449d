package seccomp

import (
	"encoding/binary"
	"io/fs"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/fspath"
)

// socketAddress is a path for a Unix socket, or else an Internet address. It is neither for any other kind.
type socketAddress struct {
	path     string
	internet netip.AddrPort
}

func (p *process) socketAddress(address, length uint64) (socketAddress, error) {
	raw := make([]byte, unix.SizeofSockaddrUnix)
	if err := p.read(address, raw[:min(uint64(uint32(length)), uint64(len(raw)))]); err != nil {
		return socketAddress{}, err
	}
	port := binary.BigEndian.Uint16(raw[2:])
	switch binary.NativeEndian.Uint16(raw) {
	case unix.AF_INET:
		return socketAddress{internet: netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), port)}, nil
	case unix.AF_INET6:
		return socketAddress{internet: netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:])), port)}, nil
	case unix.AF_UNIX:
		path, _, _ := strings.Cut(string(raw[2:]), "\x00")
		return socketAddress{path: path}, nil
	}
	return socketAddress{}, nil
}

// isTCP tells a connection from a UDP socket's choice of peer, which programs make just to learn their own address.
func (p *process) isTCP(fd uint64) bool {
	var name [32]byte
	size, err := unix.Getxattr(p.procFile("fd/"+strconv.Itoa(int(int32(fd)))), "system.sockprotoname", name[:])
	return err == nil && strings.Contains(string(name[:size]), "TCP")
}

// decideConnect leaves all that it cannot make out to the kernel, which lets nothing leave.
func (s *server) decideConnect(n *notification) response {
	p, a := &s.process, n.arguments
	to, _ := p.socketAddress(a[1], a[2])
	if to.internet.IsValid() && p.isTCP(a[0]) {
		switch s.handler.Connect(to.internet) {
		case Refuse:
			return failure(unix.ECONNREFUSED)
		case Perform:
			return s.connect(n, to.internet)
		}
	}
	if to.path != "" {
		defer p.closeEntries()
		if e, _ := p.lookup(name{dir: unix.AT_FDCWD, text: to.path}, true); e != nil && e.Info.Exists {
			s.handler.ConnectUnix(e.Path)
		}
	}
	return continued
}

// decodeBind returns the call that makes a Unix socket's file, or nil for any other socket.
func (p *process) decodeBind(a [6]uint64) (*FileCall, error) {
	at, err := p.socketAddress(a[1], a[2])
	if at.path == "" {
		return nil, err
	}
	return p.onEntry(Make, name{dir: unix.AT_FDCWD, text: at.path}, false, func(*fspath.Entry, fs.FileMode) (int, error) { return -1, unix.EACCES })
}
