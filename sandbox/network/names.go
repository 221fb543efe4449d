package network

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// standIns is a range set aside for benchmarks, which no real host has.
var standIns = netip.PrefixFrom(netip.AddrFrom4([4]byte{198, 18, 0, 1}), 15)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// names is the private network's name server. It looks nothing up, so no query leaves the machine.
// Each name gets an address that stands in for it, and a connection to that address says which name was meant.
type names struct {
	resolver resolverSettings

	mu        sync.Mutex // guards the fields below
	addresses map[string]netip.Addr
	byAddress map[netip.Addr]string
	last      netip.Addr
}

// resolverSettings are those of /etc/resolv.conf, which programs in the sandbox go by too.
type resolverSettings struct {
	servers []netip.Addr
	// triedFirst are the search domains, if they are tried even before a name with dots.
	triedFirst []string
}

func parseResolverSettings(text string) resolverSettings {
	settings := resolverSettings{servers: []netip.Addr{loopback}}
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		server, _ := netip.ParseAddr(words[1])
		if words[0] == "nameserver" && server.Is4() && !slices.Contains(settings.servers, server) {
			settings.servers = append(settings.servers, server)
		}
		if words[0] == "search" && strings.Contains(text, "ndots:") {
			settings.triedFirst = words[1:]
		}
	}
	return settings
}

func newNames() *names {
	text, _ := os.ReadFile("/etc/resolv.conf") // without it, programs ask the loopback
	return &names{resolver: parseResolverSettings(string(text)), addresses: map[string]netip.Addr{}, byAddress: map[netip.Addr]string{}, last: standIns.Addr()}
}

// addressOf returns no address for a name that cannot exist.
func (n *names) addressOf(name string) netip.Addr {
	if self, _ := os.Hostname(); strings.EqualFold(name, self) || strings.HasSuffix("."+name, ".localhost") {
		return loopback
	}
	isGuess := slices.ContainsFunc(n.resolver.triedFirst, func(domain string) bool {
		asked, ok := strings.CutSuffix(name, "."+strings.TrimSuffix(domain, "."))
		return ok && strings.Contains(asked, ".")
	})
	if !isHostName(name) || isGuess || strings.HasSuffix("."+name, ".invalid") {
		return netip.Addr{}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, known := n.addresses[name]; !known && standIns.Contains(n.last.Next()) {
		n.last = n.last.Next()
		n.addresses[name], n.byAddress[n.last] = n.last, name
	}
	return n.addresses[name]
}

// nameOf returns the name that an address stands in for, or "".
func (n *names) nameOf(address netip.Addr) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.byAddress[address]
}

// serve answers queries until conn is closed.
func (n *names) serve(conn net.PacketConn) {
	buffer := make([]byte, 1500)
	for {
		size, from, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(buffer[:size]) != nil || len(query.Questions) != 1 {
			continue
		}
		if reply, err := n.answer(query).Pack(); err == nil {
			_, _ = conn.WriteTo(reply, from) // the program asks again
		}
	}
}

func (n *names) answer(query dnsmessage.Message) *dnsmessage.Message {
	question := query.Questions[0]
	reply := &dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, RecursionAvailable: true}, Questions: query.Questions}
	address := n.addressOf(strings.ToLower(strings.TrimSuffix(question.Name.String(), ".")))
	switch {
	case !address.IsValid():
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		header := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 3600}
		reply.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: address.As4()}}}
	}
	return reply
}
