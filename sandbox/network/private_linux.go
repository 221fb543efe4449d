package network

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"
)

// toolgate's own ports are below those that the kernel hands out, and no service's usual ones.
const proxyPort, relayPort = 31128, 31129

func isOwnPort(port uint16) bool { return port == proxyPort || port == relayPort }

// Private is one private network. It is safe for concurrent use.
type Private struct {
	proxy  *Proxy
	inside inside
	// process is the id of one that lives in the network.
	process string
	names   *names
	// machine are the host's own addresses, which servers may bind to in here as well.
	machine []netip.Addr
	// ctx ends with the network.
	ctx context.Context

	mu sync.Mutex // guards the fields below
	// forwarders are by their addresses inside, and published by their ports.
	forwarders map[netip.AddrPort]*forwarder
	published  map[uint16]*publication
	// servers are the listeners inside that are not toolgate's, as of the last look. survey is the timer for the next.
	servers listeners
	survey  *time.Timer
	notes   []string
}

// NewPrivate sets up the network that a process lives in, until ctx ends. socket makes a socket there.
func NewPrivate(ctx context.Context, proxy *Proxy, process int, socket func(family, kind int) (int, error)) (*Private, error) {
	n := &Private{
		proxy: proxy, inside: socket, process: strconv.Itoa(process), names: newNames(), ctx: ctx,
		forwarders: map[netip.AddrPort]*forwarder{}, published: map[uint16]*publication{},
	}
	if proxy.isolation == nil {
		n.machine = machineAddresses()
	}
	if err := n.setUp(); err != nil {
		return nil, fmt.Errorf("making the private network: %w", err)
	}
	context.AfterFunc(ctx, n.lookForServers) // which finds none, and so withdraws them all
	return n, nil
}

func (n *Private) setUp() error {
	if err := n.inside.bringUp(); err != nil {
		return err
	}
	if err := n.inside.addAddresses(standIns); err != nil {
		return err
	}
	for _, address := range slices.Concat(n.machine, n.names.resolver.servers) {
		if err := n.addAddress(address); err != nil {
			return err
		}
	}
	for _, server := range n.names.resolver.servers {
		conn, err := n.inside.listenUDP(netip.AddrPortFrom(server, 53))
		if err != nil {
			return err
		}
		n.closeAtEnd(conn)
		go n.names.serve(conn)
	}
	listener, err := n.inside.listen(netip.AddrPortFrom(netip.IPv4Unspecified(), proxyPort))
	if err != nil {
		return err
	}
	n.closeAtEnd(listener)
	n.proxy.Serve(listener)
	return nil
}

func (n *Private) closeAtEnd(socket io.Closer) {
	context.AfterFunc(n.ctx, func() { socket.Close() })
}

// addAddress makes an IPv4 address one that can be listened at inside, unless it is already.
func (n *Private) addAddress(address netip.Addr) error {
	if address.IsLoopback() || address.IsUnspecified() || standIns.Contains(address) {
		return nil
	}
	return n.inside.addAddresses(netip.PrefixFrom(address, 32))
}

func machineAddresses() (own []netip.Addr) {
	all, _ := net.InterfaceAddrs() // without them, only the loopback can be bound
	for _, text := range all {
		if prefix, err := netip.ParsePrefix(text.String()); err == nil && prefix.Addr().Is4() {
			own = append(own, prefix.Addr())
		}
	}
	return own
}

// ProxyAddress is where a process with no gate of its own finds the proxy.
func (n *Private) ProxyAddress() string { return netip.AddrPortFrom(loopback, proxyPort).String() }

// ListenForRelay returns the listener at which commands find the relay for git.
func (n *Private) ListenForRelay() (net.Listener, error) {
	listener, err := n.inside.listen(netip.AddrPortFrom(loopback, relayPort))
	if err == nil {
		n.closeAtEnd(listener)
	}
	return listener, err
}

// note adds to what the model is told. n.mu must be held.
func (n *Private) note(text string) {
	if len(n.notes) < 5 && !slices.Contains(n.notes, text) {
		n.notes = append(n.notes, text)
	}
}

// TakeNotes returns what has gone wrong since the last call, where no program could be told.
func (n *Private) TakeNotes() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	notes := n.notes
	n.notes = nil
	return notes
}

// acceptAll serves each connection on a goroutine of its own, until the listener is closed.
func acceptAll(listener net.Listener, serve func(*net.TCPConn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			serve(conn.(*net.TCPConn))
		}()
	}
}
