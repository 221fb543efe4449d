package network

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

// This file makes the conversation's own servers reachable on the host's loopback, as from the person's browser.

const (
	// listenDelay lets a call to listen take effect. surveyInterval is how soon a server that has ended gives its port back.
	listenDelay    = 20 * time.Millisecond
	surveyInterval = time.Second
)

// publication is the host's listeners for one port. It has none while another program has that port.
type publication struct {
	listeners []net.Listener
}

// Listening says that the command is about to listen on a socket.
func (l *Link) Listening(uint64) {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	l.network.lookAgainIn(listenDelay)
}

// lookAgainIn needs n.mu to be held.
func (n *Private) lookAgainIn(delay time.Duration) {
	if n.survey == nil {
		n.survey = time.AfterFunc(delay, n.lookForServers)
	} else {
		n.survey.Reset(delay)
	}
}

// hasServer reports whether a process of the conversation listens on a port.
func (n *Private) hasServer(port uint16) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.servers.havePort(port) {
		n.servers = n.readServers()
	}
	return n.servers.havePort(port)
}

// Serves reports whether a port of the host's loopback leads to a server of the conversation.
func (n *Private) Serves(port uint16) bool {
	n.lookForServers()
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.published[port] != nil && n.published[port].listeners != nil
}

// readServers needs n.mu to be held.
func (n *Private) readServers() listeners {
	if n.ctx.Err() != nil {
		return nil // the process's id may be another's by now
	}
	return slices.DeleteFunc(readListeners(n.process), func(at netip.AddrPort) bool { return isOwnPort(at.Port()) || n.forwarders[at] != nil })
}

// lookForServers publishes those that are new, and withdraws those that have gone. A team's server publishes nothing.
func (n *Private) lookForServers() {
	if n.proxy.isolation != nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.servers = n.readServers()
	for port, p := range n.published {
		if !n.servers.havePort(port) {
			for _, listener := range p.listeners {
				listener.Close()
			}
			delete(n.published, port)
		}
	}
	for _, at := range n.servers {
		n.publish(at)
	}
	if len(n.servers) > 0 {
		n.lookAgainIn(surveyInterval)
	}
}

func (n *Private) publish(at netip.AddrPort) {
	p, isKnown := n.published[at.Port()]
	if !isKnown {
		p = &publication{}
		n.published[at.Port()] = p
	}
	if p.listeners != nil {
		return
	}
	for _, address := range []netip.Addr{loopback, netip.IPv6Loopback()} {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, at.Port())))
		if err != nil {
			break
		}
		p.listeners = append(p.listeners, listener)
		go acceptAll(listener, func(conn *net.TCPConn) {
			if server, err := n.inside.dial(reachable(at)); err == nil {
				splice(n.ctx, conn, server)
			}
		})
	}
	if p.listeners == nil && !isKnown {
		n.note(fmt.Sprintf("Port %d is not free outside the sandbox, so only this conversation's commands reach the server on it. For the person's browser, use another.", at.Port()))
	}
}
