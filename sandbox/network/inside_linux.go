package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// inside makes a socket of the private network. This process owns that network, so it may configure it through one.
type inside func(family, kind int) (fd int, err error)

// open returns a socket for an address, after setUp has been given both.
func (in inside) open(kind int, address netip.AddrPort, setUp func(fd int, address unix.Sockaddr) error) (*os.File, error) {
	family, socketAddress := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())})
	if address.Addr().Is4() {
		family, socketAddress = unix.AF_INET, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	fd, err := in(family, kind)
	if err != nil {
		return nil, err
	}
	if err := setUp(fd, socketAddress); err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("%s in the private network: %w", address, err)
	}
	return os.NewFile(uintptr(fd), address.String()), nil
}

func (in inside) listen(address netip.AddrPort) (net.Listener, error) {
	file, err := in.open(unix.SOCK_STREAM, address, func(fd int, at unix.Sockaddr) error {
		if err := errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(fd, at)); err != nil {
			return err
		}
		return unix.Listen(fd, unix.SOMAXCONN)
	})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileListener(file)
}

func (in inside) listenUDP(address netip.AddrPort) (net.PacketConn, error) {
	file, err := in.open(unix.SOCK_DGRAM, address, unix.Bind)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FilePacketConn(file)
}

func (in inside) dial(address netip.AddrPort) (*net.TCPConn, error) {
	file, err := in.open(unix.SOCK_STREAM, address, unix.Connect)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// configure makes one ioctl on an interface.
func (in inside) configure(name string, request uint, fill func(*unix.Ifreq) error) error {
	settings, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	fd, err := in(unix.AF_INET, unix.SOCK_DGRAM)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return errors.Join(fill(settings), unix.IoctlIfreq(fd, request, settings))
}

func (in inside) bringUp() error {
	return in.configure("lo", unix.SIOCSIFFLAGS, func(r *unix.Ifreq) error {
		r.SetUint16(unix.IFF_UP)
		return nil
	})
}

// addAddresses makes a range of IPv4 addresses the private network's own, as an alias of its loopback.
func (in inside) addAddresses(addresses netip.Prefix) error {
	name := fmt.Sprintf("lo:%x", addresses.Addr().AsSlice())
	if err := in.configure(name, unix.SIOCSIFADDR, func(r *unix.Ifreq) error { return r.SetInet4Addr(addresses.Addr().AsSlice()) }); err != nil {
		return err
	}
	return in.configure(name, unix.SIOCSIFNETMASK, func(r *unix.Ifreq) error { return r.SetInet4Addr(net.CIDRMask(addresses.Bits(), 32)) })
}
