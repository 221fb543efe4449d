package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
)

// Link is one watched command's way out.
type Link struct {
	network *Private
	gate    Gate
	// address is where the command is told to find the proxy.
	address netip.Addr
}

// forwarder listens inside at an address that is meant for one outside, for as long as a command that may reach that runs.
type forwarder struct {
	listener net.Listener
	users    map[*Link]bool
}

// Join returns the link for a command whose connections a gate decides on. Close must follow.
func (n *Private) Join(gate Gate) *Link {
	return &Link{network: n, gate: gate, address: n.proxy.addGate(gate)}
}

// Variables are those that the command needs.
func (l *Link) Variables() []string {
	variables := Variables(netip.AddrPortFrom(l.address, proxyPort).String(), l.network.machineNames()...)
	// Node's direct connections are carried out here, and told to use the proxy it prints a warning at every start.
	return append(variables, nodeUsesProxy+"=")
}

// machineNames are this machine's name and addresses. They lead to the conversation's own servers, which the proxy, outside, would miss.
func (n *Private) machineNames() (names []string) {
	if name, err := os.Hostname(); err == nil {
		names = append(names, name)
	}
	for _, address := range n.machine {
		if !address.IsLoopback() {
			names = append(names, address.String())
		}
	}
	return names
}

// Connect comes before the command connects a TCP socket. If that is meant to leave the sandbox, it
// asks the gate and puts up a forwarder. Without one the kernel refuses the connection, whatever is returned here.
func (l *Link) Connect(ctx context.Context, to netip.AddrPort) error {
	to = reachable(netip.AddrPortFrom(to.Addr().Unmap(), to.Port()))
	host := l.network.hostAt(to)
	if host == "" {
		return nil
	}
	if err := l.gate(ctx, host, to.Port()); err != nil {
		return err
	}
	return l.forward(to, destination{host: host, port: to.Port(), gate: l.gate})
}

// hostAt returns the name or address of what a connection would reach outside, or "" if there is nothing to reach.
func (n *Private) hostAt(to netip.AddrPort) string {
	address := to.Addr()
	switch {
	case standIns.Contains(address):
		return n.names.nameOf(address)
	case address.IsLoopback(), slices.Contains(n.machine, address):
		if !n.isHostsService(to) {
			return ""
		}
	case address.Is6():
		return "" // the private network has no such route, and programs go on to IPv4
	}
	return address.String()
}

// isHostsService reports whether a port of this machine is served outside the sandbox, and not inside.
func (n *Private) isHostsService(to netip.AddrPort) bool {
	if isOwnPort(to.Port()) || n.proxy.isolation != nil || n.hasServer(to.Port()) {
		return false
	}
	return readListeners("self").take(to)
}

func (l *Link) forward(at netip.AddrPort, to destination) error {
	n := l.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if f := n.forwarders[at]; f != nil {
		f.users[l] = true
		return nil
	}
	if err := n.addAddress(at.Addr()); err != nil {
		return err
	}
	listener, err := n.inside.listen(at)
	if err != nil {
		n.note(fmt.Sprintf("%s can only be reached through $HTTPS_PROXY while a server of this conversation has its port.", to))
		return err
	}
	n.forwarders[at] = &forwarder{listener: listener, users: map[*Link]bool{l: true}}
	go acceptAll(listener, func(conn *net.TCPConn) { n.carryOut(conn, to) })
	return nil
}

func (n *Private) carryOut(conn *net.TCPConn, to destination) {
	remote, early, err := n.proxy.connect(n.ctx, to)
	if err != nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.note(fmt.Sprintf("The connection to %s was allowed, but failed: %v.", to, err))
		_ = conn.SetLinger(0) // so that the program sees a reset, and not an empty answer
		return
	}
	_, _ = conn.Write(early) // a failure shows in the copies that follow
	splice(n.ctx, conn, remote)
}

// Close takes down the forwarders that only this command had leave for.
func (l *Link) Close() {
	n := l.network
	n.proxy.removeGate(l.address)
	n.mu.Lock()
	defer n.mu.Unlock()
	for at, f := range n.forwarders {
		delete(f.users, l)
		if len(f.users) == 0 {
			f.listener.Close()
			delete(n.forwarders, at)
		}
	}
	if len(n.servers) > 0 {
		n.lookAgainIn(0)
	}
}
