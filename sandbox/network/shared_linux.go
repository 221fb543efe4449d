package network

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
)

// Shared closes the host's own network for a conversation that cannot have a private one. Its commands
// reach the proxy and each other's servers, and a service of the host's by leave. It is safe for concurrent use.
type Shared struct {
	proxyAddress string
	// ownPorts are toolgate's for this conversation, and servers the inodes of the sockets on which its commands have listened.
	ownPorts, servers sync.Map
}

// NewShared has the proxy listen on the loopback.
func NewShared(proxy *Proxy) (*Shared, error) {
	n := &Shared{}
	listener, err := n.Listen()
	if err != nil {
		return nil, err
	}
	proxy.Serve(listener)
	n.proxyAddress = listener.Addr().String()
	return n, nil
}

// ProxyAddress is where commands find the proxy.
func (n *Shared) ProxyAddress() string { return n.proxyAddress }

// Listen returns a listener that commands can reach.
func (n *Shared) Listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		n.ownPorts.Store(listener.Addr().(*net.TCPAddr).AddrPort(), true)
	}
	return listener, err
}

// SharedLink is one watched command's use of a [Shared] network.
type SharedLink struct {
	network *Shared
	gate    Gate
}

// Join returns the link for a command whose connections a gate decides on.
func (n *Shared) Join(gate Gate) SharedLink { return SharedLink{network: n, gate: gate} }

// Listening notes a server of the conversation's.
func (l SharedLink) Listening(socket uint64) { l.network.servers.Store(socket, true) }

// Connect returns nil if the connection is to be made.
func (l SharedLink) Connect(ctx context.Context, to netip.AddrPort) error {
	to = reachable(netip.AddrPortFrom(to.Addr().Unmap(), to.Port()))
	if !to.Addr().IsLoopback() {
		return errors.New("only the proxy leads off this machine")
	}
	if _, isOwn := l.network.ownPorts.Load(to); isOwn {
		return nil
	}
	isServed := false
	for socket, at := range listeningSockets("self") {
		if !(listeners{at}).take(to) {
			continue
		}
		if _, isOwn := l.network.servers.Load(socket); !isOwn {
			return l.gate(ctx, to.Addr().String(), to.Port())
		}
		isServed = true
	}
	if !isServed {
		return errors.New("nothing listens there")
	}
	return nil
}
