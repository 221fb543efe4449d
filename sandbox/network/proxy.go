// Package network is the way out of a conversation's private network, and the way in to its servers.
//
// The kernel lets nothing leave that network. Whatever does is carried by this process, once a gate has let it:
// through an HTTP proxy or, for programs that use none, through a listener put up at the address that they want.
package network

import (
	"cmp"
	"context"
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
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/sandbox/confine"
)

const maxRefusals = 100

// Gate decides on a connection that would leave the sandbox. It may wait for a person.
type Gate func(ctx context.Context, host string, port uint16) error

// Proxy is an HTTP proxy for one conversation. It is safe for concurrent use.
type Proxy struct {
	server    *http.Server
	transport *http.Transport
	buffers   bufferPool
	// ctx ends with the proxy, and so do all connections.
	ctx    context.Context
	cancel context.CancelFunc
	// outer names the host's own proxy for a request, if it has one.
	outer func(*http.Request) (*url.URL, error)
	// isolation is nil but for a team's user.
	isolation *confine.Isolation

	mu sync.Mutex // guards the fields below
	// gates has an entry for each watched command, by the address at which that one is told to find the proxy.
	gates map[netip.Addr]Gate
	// allow judges for all other processes, and refused are the hosts that it has turned down.
	allow   func(host string) bool
	refused []string
}

// NewProxy returns a proxy that listens nowhere yet. isolation may be nil.
func NewProxy(isolation *confine.Isolation) *Proxy {
	p := &Proxy{isolation: isolation, outer: http.ProxyFromEnvironment, gates: map[netip.Addr]Gate{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.transport = &http.Transport{Proxy: p.outerProxy, DialContext: p.dialForRequest, DisableCompression: true, IdleConnTimeout: time.Minute}
	p.server = &http.Server{
		Handler: p, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		BaseContext: func(net.Listener) context.Context { return p.ctx },
	}
	return p
}

const nodeUsesProxy = "NODE_USE_ENV_PROXY"

// Variables tell programs to use the proxy at an address, for all but the loopback and the direct hosts.
func Variables(address string, direct ...string) (variables []string) {
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy"} {
		variables = append(variables, name+"=http://"+address, strings.ToUpper(name)+"=http://"+address)
	}
	local := strings.Join(append([]string{"localhost,.localhost,127.0.0.1,0.0.0.0,::1"}, direct...), ",")
	return append(variables, "no_proxy="+local, "NO_PROXY="+local, nodeUsesProxy+"=1")
}

// Serve takes connections from a listener until the proxy is closed.
func (p *Proxy) Serve(listener net.Listener) {
	go func() { _ = p.server.Serve(listener) }()
}

// Close ends all connections.
func (p *Proxy) Close() {
	p.cancel()
	p.server.Close()
	p.transport.CloseIdleConnections()
}

// SetFilter says which hosts a process may reach if it has no gate of its own.
func (p *Proxy) SetFilter(allow func(host string) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.allow = allow
}

// filter is the gate of those processes.
func (p *Proxy) filter(_ context.Context, host string, _ uint16) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.allow(host) {
		return nil
	}
	if len(p.refused) < maxRefusals && !slices.Contains(p.refused, host) {
		p.refused = append(p.refused, host)
	}
	return errors.New("it is not among the allowed domains")
}

// TakeRefused returns the hosts that the filter has turned down since the last call.
func (p *Proxy) TakeRefused() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	refused := p.refused
	p.refused = nil
	return refused
}

// addGate gives a gate the lowest address that is free, so that commands mostly see the same variables.
func (p *Proxy) addGate(gate Gate) netip.Addr {
	p.mu.Lock()
	defer p.mu.Unlock()
	address := netip.AddrFrom4([4]byte{127, 1, 0, 1})
	for p.gates[address] != nil {
		address = address.Next()
	}
	p.gates[address] = gate
	return address
}

func (p *Proxy) removeGate(address netip.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.gates, address)
}

func (p *Proxy) gateOf(r *http.Request) Gate {
	local := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).AddrPort().Addr().Unmap()
	p.mu.Lock()
	defer p.mu.Unlock()
	if gate := p.gates[local]; gate != nil {
		return gate
	}
	return p.filter
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	to, err := destinationOf(r.URL)
	if err != nil {
		http.Error(w, "toolgate's sandbox: "+err.Error(), http.StatusBadRequest)
		return
	}
	to.gate = p.gateOf(r)
	if to.gate(r.Context(), to.host, to.port) != nil {
		http.Error(w, "toolgate's sandbox does not allow "+to.host, http.StatusForbidden)
		return
	}
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, "toolgate's sandbox: "+err.Error(), http.StatusBadGateway)
	}
	if r.Method != http.MethodConnect {
		forward := httputil.ReverseProxy{
			Rewrite: func(*httputil.ProxyRequest) {}, Transport: p.transport, BufferPool: &p.buffers,
			FlushInterval: -1, ErrorHandler: fail, ErrorLog: p.server.ErrorLog,
		}
		forward.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), destinationKey{}, to)))
	} else if err := p.tunnel(w, r, to); err != nil {
		fail(w, r, err)
	}
}

// bufferPool lends the buffers through which responses are copied. With the default of 32 KB, system calls halve a download's speed.
type bufferPool struct{ pool sync.Pool }

const bufferBytes = 512 << 10

func (b *bufferPool) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferBytes]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferBytes)
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[bufferBytes]byte)(buffer)) }

// destination is where a connection goes, and the gate that has let it.
type destination struct {
	host string
	port uint16
	gate Gate
}

// destinationKey carries a request's destination through the transport to its dialler.
type destinationKey struct{}

func (d destination) String() string { return net.JoinHostPort(d.host, strconv.Itoa(int(d.port))) }

func destinationOf(u *url.URL) (destination, error) {
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if _, err := netip.ParseAddr(host); err != nil && !isHostName(host) {
		return destination{}, fmt.Errorf("%.253q is not a host name", host)
	}
	port, err := net.LookupPort("tcp", cmp.Or(u.Port(), u.Scheme))
	return destination{host: host, port: uint16(port)}, err
}

// isHostName admits only what means the same to a person, a rule and a resolver.
func isHostName(name string) bool {
	return name != "" && len(name) <= 253 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request, to destination) error {
	remote, early, err := p.connect(r.Context(), to)
	if err != nil {
		return err
	}
	defer remote.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	fmt.Fprintf(client, "HTTP/1.1 200 Connection established\r\n\r\n%s", early)
	_, _ = io.CopyN(remote, buffered, int64(buffered.Reader.Buffered())) // a failure shows in the copies that follow
	splice(p.ctx, client.(*net.TCPConn), remote)
	return nil
}
