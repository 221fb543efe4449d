package team

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"code.dny.dev/ssrf"
)

// Network says where users' processes may connect.
type Network struct {
	// PrivateHosts are the HOST or HOST:PORT that the admin lists.
	PrivateHosts []string
	// Port is the one that the server listens on, and PublicURL where it is reached. Listing their host opens neither.
	Port      int
	PublicURL string
}

// MayDial judges the address that a host's name has led to.
func (n Network) MayDial(host string, to netip.AddrPort) bool {
	address, port := to.Addr().Unmap().WithZone(""), strconv.Itoa(int(to.Port()))
	host = strings.TrimSuffix(host, ".")
	if n.IsOwn(to) || n.isPublicURL(host, port) {
		return false
	}
	for _, name := range []string{host, address.String()} {
		if slices.ContainsFunc(n.PrivateHosts, func(listed string) bool {
			return strings.EqualFold(listed, name) || strings.EqualFold(listed, net.JoinHostPort(name, port))
		}) {
			return true
		}
	}
	return isPublic(address)
}

// isPublic reports whether an address is on the internet, and not this machine's.
func isPublic(address netip.Addr) bool {
	guard := ssrf.New(ssrf.WithAnyPort(), ssrf.WithAnyNetwork())
	return guard.Safe("tcp", netip.AddrPortFrom(address, 443).String(), nil) == nil && !isThisMachine(address)
}

// IsOwn reports whether an address is the server's own.
func (n Network) IsOwn(to netip.AddrPort) bool {
	return int(to.Port()) == n.Port && isThisMachine(to.Addr().Unmap().WithZone(""))
}

func (n Network) isPublicURL(host, port string) bool {
	public, err := url.Parse(n.PublicURL)
	if err != nil {
		return false
	}
	usual := map[string]string{"http": "80", "https": "443"}
	return strings.EqualFold(public.Hostname(), host) && cmp.Or(public.Port(), usual[public.Scheme]) == port
}

// isThisMachine is true when it cannot tell.
func isThisMachine(address netip.Addr) bool {
	if address.IsLoopback() || address.IsUnspecified() {
		return true
	}
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr().Unmap() == address
	})
}
