package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"code.dny.dev/ssrf"
	"golang.org/x/net/http/httpproxy"

	"github.com/toolgate/toolgate/config"
)

// routes are the ways out to the network. None follows a redirect, and no two share a connection.
type routes struct {
	config func() *config.Config
	// public connects directly, and to public addresses only.
	public *http.Transport
	isOwn  func(netip.AddrPort) bool
	// open connects wherever it is told, through the proxy if one applies.
	open    *http.Transport
	guard   *ssrf.Guardian
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

func newRoutes(settings func() *config.Config, isOwn func(netip.AddrPort) bool) *routes {
	r := &routes{config: settings, isOwn: isOwn, guard: ssrf.New(ssrf.WithAnyPort()), resolve: net.DefaultResolver.LookupNetIP}
	r.open = newTransport(r.refuseOwn)
	r.open.Proxy = r.proxy
	r.public = newTransport(func(to netip.AddrPort) error { return cmp.Or(r.refuseOwn(to), r.checkAddress(to.Addr())) })
	return r
}

func (r *routes) refuseOwn(to netip.AddrPort) error {
	if r.isOwn != nil && r.isOwn(to) {
		return errors.New("that is this server's own port, which no tool reaches")
	}
	return nil
}

// newTransport gives check the very address about to be dialled, so a second answer from DNS changes nothing.
func newTransport(check func(netip.AddrPort) error) *http.Transport {
	dialer := &net.Dialer{Timeout: 30 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		dialled, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return check(dialled)
	}}
	return &http.Transport{
		DialContext:            dialer.DialContext,
		ForceAttemptHTTP2:      true,
		MaxIdleConns:           16,
		IdleConnTimeout:        30 * time.Second,
		TLSHandshakeTimeout:    30 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
	}
}

func (r *routes) proxy(request *http.Request) (*url.URL, error) {
	env := r.config().OwnEnv
	get := func(name string) string { return cmp.Or(env[name], env[strings.ToLower(name)]) }
	proxies := httpproxy.Config{
		HTTPProxy:  cmp.Or(get("HTTP_PROXY"), get("ALL_PROXY")),
		HTTPSProxy: cmp.Or(get("HTTPS_PROXY"), get("ALL_PROXY")),
		NoProxy:    get("NO_PROXY"),
	}
	return proxies.ProxyFunc()(request.URL)
}

// privateError is the refusal of a private address or name.
type privateError struct{ what string }

func (e *privateError) Error() string { return e.what + " is not on the public internet" }

func (r *routes) checkAddress(address netip.Addr) error {
	address, network := address.Unmap().WithZone(""), "tcp6"
	if address.Is4() {
		network = "tcp4"
	}
	if r.guard.Safe(network, netip.AddrPortFrom(address, 443).String(), nil) != nil {
		return &privateError{address.String()}
	}
	return nil
}

// checkHost refuses what can be seen to be private without a look-up.
func (r *routes) checkHost(to target) error {
	if to.private {
		return nil
	}
	if address, err := netip.ParseAddr(to.Hostname()); err == nil {
		return r.checkAddress(address)
	}
	return checkName(to.Hostname())
}

// checkName refuses the names that only a local network gives a meaning.
func checkName(host string) error {
	dot := strings.LastIndexByte(host, '.')
	if dot < 0 || slices.Contains([]string{"localhost", "localdomain", "local", "internal", "lan", "svc", "arpa"}, host[dot+1:]) {
		return &privateError{host}
	}
	return nil
}

// checkProxied stands in for the check at dial time when a proxy does the dialling.
func (r *routes) checkProxied(ctx context.Context, host string) error {
	// Behind many proxies no outside name resolves, so a failed look-up is no refusal. The
	// request is https, so whatever the proxy reaches must hold a certificate for the name.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	addresses, _ := r.resolve(ctx, "ip", host)
	for _, address := range addresses {
		if err := r.checkAddress(address); err != nil {
			return err
		}
	}
	return nil
}

// send makes one request for a page.
func (r *routes) send(ctx context.Context, to target) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, to.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", userAgent)
	request.Header.Set("Accept", "text/markdown, text/html;q=0.9, */*;q=0.8")
	if to.private {
		return r.open.RoundTrip(request)
	}
	if err := r.checkHost(to); err != nil {
		return nil, err
	}
	proxy, err := r.proxy(request)
	if err != nil {
		return nil, fmt.Errorf("the proxy variable is not valid: %w", withoutURL(err))
	}
	if proxy == nil {
		return r.public.RoundTrip(request)
	}
	if err := r.checkProxied(ctx, to.Hostname()); err != nil {
		return nil, err
	}
	return r.open.RoundTrip(request)
}
