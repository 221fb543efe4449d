package sandbox

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/toolgate/toolgate/sandbox/confine"
)

const (
	dialTimeout = 30 * time.Second
	maxRefusals = 100
)

var (
	errLocalAddress   = errors.New("the name leads to a loopback or link-local address, which must be listed itself")
	errPrivateAddress = errors.New("that is the server itself or a private address; an admin can list other hosts in team.privateHosts")
)

// proxy is the way out of a private network: an HTTP proxy that lets through the allowed hosts.
type proxy struct {
	server    *http.Server
	transport *http.Transport
	cancel    context.CancelFunc
	outer     func(*http.Request) (*url.URL, error)
	// isolated is nil but for a member of a team.
	isolated *confine.Isolation

	mu      sync.Mutex // guards the fields below
	allow   func(host string) bool
	refused []string
}

func newProxy(isolated *confine.Isolation) *proxy {
	ctx, cancel := context.WithCancel(context.Background())
	p := &proxy{cancel: cancel, isolated: isolated, outer: http.ProxyFromEnvironment}
	p.transport = &http.Transport{Proxy: p.outerProxy, DialContext: p.dial, DisableCompression: true, IdleConnTimeout: time.Minute}
	p.server = &http.Server{
		Handler: p, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	return p
}

func proxyVariables(address string) (variables []string) {
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy"} {
		variables = append(variables, name+"=http://"+address, strings.ToUpper(name)+"=http://"+address)
	}
	const local = "localhost,127.0.0.1,::1"
	return append(variables, "no_proxy="+local, "NO_PROXY="+local, "NODE_USE_ENV_PROXY=1")
}

func (p *proxy) serve(listener net.Listener) {
	go func() { _ = p.server.Serve(listener) }() // it ends with close
}

func (p *proxy) close() {
	p.cancel()
	p.server.Close()
	p.transport.CloseIdleConnections()
}

func (p *proxy) setFilter(allow func(host string) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.allow = allow
}

func (p *proxy) allows(host string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.allow(host)
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	host := strings.TrimSuffix(strings.ToLower(r.URL.Hostname()), ".")
	if p.isolated != nil && host == confine.ServicesHost && r.Method != http.MethodConnect {
		p.isolated.Services.ServeHTTP(w, r)
		return
	}
	// Go's transport would map a name that is not ASCII to another one after the check.
	if host == "" || strings.ContainsFunc(host, func(c rune) bool { return c > '~' }) || !p.allows(host) {
		p.mu.Lock()
		if len(p.refused) < maxRefusals && !slices.Contains(p.refused, host) {
			p.refused = append(p.refused, fmt.Sprintf("%.253s", host))
		}
		p.mu.Unlock()
		http.Error(w, "toolgate's sandbox does not allow "+host, http.StatusForbidden)
		return
	}
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, "toolgate's sandbox: "+err.Error(), http.StatusBadGateway)
	}
	if r.Method != http.MethodConnect {
		outer, _ := p.outer(r) // the transport meets the same error
		r = r.WithContext(context.WithValue(r.Context(), viaOuter{}, outer != nil))
		forward := httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: p.transport, FlushInterval: -1, ErrorHandler: fail, ErrorLog: p.server.ErrorLog}
		forward.ServeHTTP(w, r)
	} else if err := p.tunnel(w, r); err != nil {
		fail(w, r, err)
	}
}

func (p *proxy) tunnel(w http.ResponseWriter, r *http.Request) error {
	remote, fromRemote, err := p.connect(r.Context(), r.URL.Host)
	if err != nil {
		return err
	}
	defer remote.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer client.Close()
	fmt.Fprint(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	go func() {
		_, _ = io.Copy(remote, buffered)
		_ = remote.CloseWrite()
		// A server that ignores the end of the request must not keep the tunnel for ever.
		_ = remote.SetReadDeadline(time.Now().Add(10 * time.Minute))
	}()
	_, _ = io.Copy(client, fromRemote) // either side sees a failure as the end of its connection
	return nil
}

// connect opens a connection to address, through the host's own proxy if it has one.
func (p *proxy) connect(ctx context.Context, address string) (*net.TCPConn, io.Reader, error) {
	outer, err := p.outerProxy((&http.Request{URL: &url.URL{Scheme: "https", Host: address}}).WithContext(ctx))
	if err != nil {
		return nil, nil, err
	}
	next := address
	if outer != nil {
		next = outer.Host
		if outer.Port() == "" {
			next += ":80"
		}
	}
	conn, err := p.dial(context.WithValue(ctx, viaOuter{}, outer != nil), "tcp", next)
	if err != nil {
		return nil, nil, err
	}
	if outer == nil {
		return conn.(*net.TCPConn), conn, nil
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if password, ok := outer.User.Password(); ok {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(outer.User.Username()+":"+password)))
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = request.Write(conn) // the read below reports a dead connection
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the host's proxy answered %s", response.Status)
	}
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	return conn.(*net.TCPConn), reader, nil
}

// viaOuter marks the context of a connection to the host's own proxy.
type viaOuter struct{}

// outerProxy returns the host's own proxy, if it has one. That would resolve the name unseen, so an isolated sandbox's is judged first.
func (p *proxy) outerProxy(r *http.Request) (*url.URL, error) {
	outer, err := p.outer(r)
	if outer == nil || p.isolated == nil {
		return outer, err
	}
	port, err := net.LookupPort("tcp", cmp.Or(r.URL.Port(), r.URL.Scheme))
	if err != nil {
		return nil, err
	}
	addresses, err := net.DefaultResolver.LookupNetIP(r.Context(), "ip", r.URL.Hostname())
	if slices.ContainsFunc(addresses, func(to netip.Addr) bool {
		return !p.isolated.MayDial(r.URL.Hostname(), netip.AddrPortFrom(to, uint16(port)))
	}) {
		return nil, errPrivateAddress
	}
	return outer, err
}

// dial judges the address that a name resolved to, so that an allowed name cannot lead back to this machine.
func (p *proxy) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		switch to, err := netip.ParseAddrPort(resolved); {
		case err != nil, p.isolated == nil && !p.mayDial(host, to.Addr()):
			return errLocalAddress
		case p.isolated != nil && ctx.Value(viaOuter{}) != true && !p.isolated.MayDial(host, to):
			return errPrivateAddress
		}
		return nil
	}}
	return dialer.DialContext(ctx, network, address)
}

func (p *proxy) mayDial(host string, to netip.Addr) bool {
	to = to.Unmap()
	if !to.IsLoopback() && !to.IsLinkLocalUnicast() && !to.IsUnspecified() {
		return true
	}
	return host == to.String() || strings.EqualFold(host, "localhost") && to.IsLoopback() || p.allows(to.String())
}

func (p *proxy) takeNotes() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refused == nil {
		return nil
	}
	hosts := nameSome(p.refused)
	p.refused = nil
	return []string{"The sandbox blocked connections to " + hosts + ". Add the host to the setting sandbox.network.allowedDomains, or " + rerun + "."}
}
