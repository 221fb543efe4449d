package network

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// halfOpenTime is how long one side may go on after the other has finished.
	halfOpenTime = 10 * time.Minute
)

var errPrivateAddress = errors.New("that is the server itself or a private address; an admin can list other hosts in team.privateHosts")

// localError means that a name has led to this machine, or to its link.
type localError struct{ to netip.AddrPort }

func (e *localError) Error() string {
	return "the name leads to " + e.to.Addr().String() + ", which must be allowed itself"
}

// connect opens a connection, through the host's own proxy if it has one. early is what the other side has sent already.
func (p *Proxy) connect(ctx context.Context, to destination) (conn *net.TCPConn, early []byte, err error) {
	address := to.String()
	outer, err := p.outerProxy((&http.Request{URL: &url.URL{Scheme: "https", Host: address}}).WithContext(ctx))
	if err != nil {
		return nil, nil, err
	}
	if outer == nil {
		conn, err = p.dial(ctx, to)
		return conn, nil, err
	}
	conn, err = dialTCP(ctx, net.JoinHostPort(outer.Hostname(), cmp.Or(outer.Port(), "80")), nil)
	if err != nil {
		return nil, nil, err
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
	early, _ = reader.Peek(reader.Buffered())
	return conn, early, nil
}

// outerProxy returns the host's own proxy for a request. That one does the dialling, so a team's limits are checked here.
func (p *Proxy) outerProxy(r *http.Request) (*url.URL, error) {
	outer, err := p.outer(r)
	if outer == nil || p.isolation == nil {
		return outer, err
	}
	to, err := destinationOf(r.URL)
	if err != nil {
		return nil, err
	}
	addresses, err := net.DefaultResolver.LookupNetIP(r.Context(), "ip", to.host)
	isPrivate := func(address netip.Addr) bool {
		return !p.isolation.MayDial(to.host, netip.AddrPortFrom(address, to.port))
	}
	if slices.ContainsFunc(addresses, isPrivate) {
		return nil, errPrivateAddress
	}
	return outer, err
}

// dialForRequest is the transport's dialler. It is asked for the request's destination, or else for the host's own proxy.
func (p *Proxy) dialForRequest(ctx context.Context, _, address string) (net.Conn, error) {
	to := ctx.Value(destinationKey{}).(destination)
	if outer, _ := p.outer(&http.Request{URL: &url.URL{Scheme: "http", Host: to.String()}}); outer != nil {
		return dialTCP(ctx, address, nil)
	}
	return p.dial(ctx, to)
}

// dial judges the address that a name resolved to, so that an allowed name cannot lead back to this machine unasked.
func (p *Proxy) dial(ctx context.Context, to destination) (*net.TCPConn, error) {
	conn, err := dialTCP(ctx, to.String(), func(resolved netip.AddrPort) error { return p.checkAddress(to.host, resolved) })
	local, isLocal := errors.AsType[*localError](err)
	if !isLocal || to.gate(ctx, local.to.Addr().String(), to.port) != nil {
		return conn, err
	}
	return dialTCP(ctx, local.to.String(), nil)
}

func (p *Proxy) checkAddress(host string, to netip.AddrPort) error {
	if p.isolation != nil {
		if !p.isolation.MayDial(host, to) {
			return errPrivateAddress
		}
		return nil
	}
	address := to.Addr().Unmap()
	isLocal := address.IsLoopback() || address.IsLinkLocalUnicast() || address.IsUnspecified()
	wasJudged := host == address.String() || host == "localhost" && address.IsLoopback()
	if isLocal && !wasJudged {
		return &localError{netip.AddrPortFrom(address, to.Port())}
	}
	return nil
}

// dialTCP gives check, if not nil, the very address about to be dialled.
func dialTCP(ctx context.Context, address string, check func(netip.AddrPort) error) (*net.TCPConn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	if check != nil {
		dialer.Control = func(_, resolved string, _ syscall.RawConn) error {
			to, err := netip.ParseAddrPort(resolved)
			if err != nil {
				return err
			}
			return check(to)
		}
	}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// splice copies both ways until both sides have finished or ctx ends, and closes them. On Linux the bytes stay in the kernel.
func splice(ctx context.Context, a, b *net.TCPConn) {
	closeBoth := func() {
		a.Close()
		b.Close()
	}
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	carry := func(to, from *net.TCPConn) {
		if _, err := io.Copy(to, from); err != nil {
			closeBoth()
		}
		_ = to.CloseWrite()
		_ = to.SetReadDeadline(time.Now().Add(halfOpenTime))
	}
	var carrying sync.WaitGroup
	carrying.Go(func() { carry(a, b) })
	carry(b, a)
	carrying.Wait()
}
