package network

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// listeners are the TCP addresses at which something listens.
type listeners []netip.AddrPort

// readListeners lists those of a process's network.
func readListeners(process string) listeners {
	return slices.SortedFunc(maps.Values(listeningSockets(process)), netip.AddrPort.Compare)
}

// listeningSockets returns their addresses by their inodes. A table that cannot be read has none.
func listeningSockets(process string) map[uint64]netip.AddrPort {
	const listening = "0A"
	found := map[uint64]netip.AddrPort{}
	for _, table := range []string{"tcp", "tcp6"} {
		file, err := os.Open("/proc/" + process + "/net/" + table)
		if err != nil {
			continue
		}
		lines := bufio.NewScanner(file)
		lines.Scan() // the heading
		for lines.Scan() {
			columns := strings.Fields(lines.Text())
			if len(columns) < 10 || columns[3] != listening {
				break // listeners come first
			}
			inode, _ := strconv.ParseUint(columns[9], 10, 64)
			found[inode] = parseTableAddress(columns[1])
		}
		_ = lines.Err() // a process that has gone listens nowhere
		file.Close()
	}
	return found
}

// parseTableAddress reads an address as the kernel prints it: each 32 bits in the processor's order, and then the port.
func parseTableAddress(text string) netip.AddrPort {
	addressText, portText, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(addressText)
	for word := range slices.Chunk(raw, 4) {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	address, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return netip.AddrPortFrom(address.Unmap(), uint16(port))
}

// take reports whether one of them would accept a connection to a local address.
func (all listeners) take(to netip.AddrPort) bool {
	return slices.ContainsFunc(all, func(at netip.AddrPort) bool {
		takesAny := at.Addr().IsUnspecified() && (at.Addr().Is6() || to.Addr().Is4())
		return at == to || at.Port() == to.Port() && takesAny
	})
}

func (all listeners) havePort(port uint16) bool {
	return slices.ContainsFunc(all, func(at netip.AddrPort) bool { return at.Port() == port })
}

// reachable turns the unspecified address, which programs dial too, into the loopback that it means.
func reachable(at netip.AddrPort) netip.AddrPort {
	switch at.Addr() {
	case netip.IPv4Unspecified():
		return netip.AddrPortFrom(loopback, at.Port())
	case netip.IPv6Unspecified():
		return netip.AddrPortFrom(netip.IPv6Loopback(), at.Port())
	}
	return at
}
