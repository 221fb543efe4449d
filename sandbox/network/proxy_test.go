package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// serveProxy starts a proxy that allows some hosts, and returns its address.
func serveProxy(t *testing.T, allowed ...string) (*Proxy, *url.URL) {
	p := NewProxy(nil)
	p.outer = http.ProxyURL(nil)
	p.SetFilter(func(host string) bool { return slices.Contains(allowed, host) })
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	t.Cleanup(p.Close)
	address, _ := url.Parse(server.URL)
	return p, address
}

func TestATunnelGoesThroughTheHostsProxy(t *testing.T) {
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	defer site.Close()
	for allowedOutside, want := range map[string]string{"127.0.0.1": "hello", "example.com": "Bad Gateway"} {
		_, outer := serveProxy(t, allowedOutside)
		inner, address := serveProxy(t, "127.0.0.1")
		inner.outer = http.ProxyURL(outer)
		transport := site.Client().Transport.(*http.Transport).Clone()
		transport.Proxy, transport.DisableKeepAlives = http.ProxyURL(address), true
		response, err := (&http.Client{Transport: transport}).Get(site.URL)
		got := fmt.Sprint(err)
		if err == nil {
			body, _ := io.ReadAll(response.Body)
			response.Body.Close()
			got = string(body)
		}
		if !strings.Contains(got, want) {
			t.Errorf("with %s allowed outside: got %q", allowedOutside, got)
		}
	}
}

func TestAnAllowedNameCannotLeadToThisMachine(t *testing.T) {
	p := NewProxy(nil)
	defer p.Close()
	for address, want := range map[string]bool{"192.0.2.1": true, "10.0.0.1": true, "127.0.0.1": false, "::ffff:127.0.0.1": false, "0.0.0.0": false, "169.254.0.1": false} {
		err := p.checkAddress("example.com", netip.AddrPortFrom(netip.MustParseAddr(address), 80))
		if _, isLocal := errors.AsType[*localError](err); isLocal == want {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestEachGateHasAnAddressOfItsOwn(t *testing.T) {
	p := NewProxy(nil)
	defer p.Close()
	open := func(context.Context, string, uint16) error { return nil }
	first, second := p.addGate(open), p.addGate(open)
	p.removeGate(first)
	if third := p.addGate(open); first == second || third != first {
		t.Errorf("got %s, %s and %s", first, second, third)
	}
}

func TestNamesGetStandIns(t *testing.T) {
	n := newNames()
	n.resolver = parseResolverSettings("nameserver 10.0.0.2\nsearch svc.cluster.local\noptions ndots:5\n")
	lookUp := func(name string) string {
		reply := n.answer(dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: dnsmessage.TypeA}}})
		if reply.Answers == nil {
			return "none"
		}
		address := netip.AddrFrom4(reply.Answers[0].Body.(*dnsmessage.AResource).A)
		return cmp.Or(n.nameOf(address), address.String())
	}
	for name, want := range map[string]string{
		"Example.COM.": "example.com", "db.svc.cluster.local.": "db.svc.cluster.local", "app.localhost.": "127.0.0.1",
		"example.com.svc.cluster.local.": "none", "nowhere.invalid.": "none", "a b.example.": "none",
	} {
		if got := lookUp(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
