package team

import (
	"net/netip"
	"testing"
)

// Nothing is dialled here: the addresses are only judged.
func TestMayDial(t *testing.T) {
	n := Network{PrivateHosts: []string{"mirror.corp", "db.corp:5432", "localhost"}, Port: 8080, PublicURL: "https://tools.example.com"}
	for _, c := range []struct {
		host, to string
		want     bool
	}{
		{"example.com", "93.184.215.14:443", true},
		{"example.com", "10.1.2.3:443", false},
		{"example.com", "[::ffff:10.1.2.3]:443", false},
		{"example.com", "169.254.1.1:80", false},
		{"example.com", "[fd00::1]:443", false},
		{"example.com", "127.0.0.1:443", false},
		{"example.com", "0.0.0.0:443", false},
		{"Mirror.corp.", "10.1.2.3:443", true},
		{"db.corp", "10.1.2.4:5432", true},
		{"db.corp", "10.1.2.4:22", false},
		{"localhost", "127.0.0.1:3000", true},
		{"localhost", "127.0.0.1:8080", false},
		{"tools.example.com", "93.184.215.14:443", false},
	} {
		if got := n.MayDial(c.host, netip.MustParseAddrPort(c.to)); got != c.want {
			t.Errorf("%s at %s: %v", c.host, c.to, got)
		}
	}
}
