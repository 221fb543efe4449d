package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/server"
	"github.com/toolgate/toolgate/upstream"
)

func (a *app) serveHTTP(ctx context.Context, s serveOptions) error {
	host, port, err := net.SplitHostPort(s.address)
	if err != nil {
		host, port = "", s.address
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	defer listener.Close()
	gate, err := a.gate(s, host, listener.Addr().(*net.TCPAddr))
	if err != nil {
		return err
	}
	scheme := "http"
	if s.tlsCert != "" {
		if listener, err = withTLS(listener, s.tlsCert, s.tlsKey); err != nil {
			return err
		}
		scheme = "https"
	}
	metrics := server.NewMetrics()
	metrics.Gauge("toolgate_requests_running", "Requests being served.", a.door.Running)
	a.gateway.Observe = metrics.Observe
	routes := a.door.Routes(server.HTTPOptions{Gate: gate, Metrics: metrics.Handler(), Ready: a.ready})
	a.mountTriggers(routes, gate)
	a.mountConsole(routes, gate, a.siteAt(scheme, listener.Addr()))
	if a.team != nil && a.team.provider != nil {
		a.team.provider.Mount(routes)
	}
	fmt.Fprintf(os.Stderr, "toolgate: listening on %s://%s/mcp\n", scheme, listener.Addr())
	return a.door.Listen(ctx, listener, a.refuseLoops(routes), cmp.Or(s.drain, httpDrain))
}

// gate says who may come in, and under which names.
func (a *app) gate(s serveOptions, host string, address *net.TCPAddr) (gate *auth.Gate, err error) {
	gate = &auth.Gate{Hosts: append(s.hosts, host), Origins: s.origins, Loopback: address.IP.IsLoopback()}
	if name, err := os.Hostname(); err == nil && !gate.Loopback {
		gate.Hosts = append(gate.Hosts, name)
	}
	if public, err := url.Parse(a.options.publicURL); err == nil && public.Host != "" {
		gate.Hosts, gate.Origins = append(gate.Hosts, public.Hostname()), append(gate.Origins, a.options.publicURL)
	}
	if a.team == nil {
		gate.Verify, err = a.localVerifier(s.noAuth, gate.Loopback)
		return gate, err
	}
	a.team.port.Store(int64(address.Port))
	a.team.endStartup()
	if gate.Enter = a.team.enter; a.team.provider != nil {
		gate.MetadataURL = a.team.provider.MetadataURL()
	}
	return gate, nil
}

func (a *app) localVerifier(noAuth, loopback bool) (auth.Verifier, error) {
	switch token := os.Getenv("TOOLGATE_TOKEN"); {
	case noAuth && !loopback:
		return nil, errors.New("--no-auth is accepted on a loopback address only")
	case noAuth:
		return auth.Anyone(a.account()), nil
	case token != "":
		return auth.SingleUser(token, a.account()), nil
	}
	token, path, err := auth.StoredSecret(a.places.StateDir, "token")
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(os.Stderr, "toolgate: the bearer token is in %s\n", path)
	return auth.SingleUser(token, a.account()), nil
}

// refuseLoops stops this server from becoming its own upstream through an entry meant for its clients.
func (a *app) refuseLoops(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if via := req.Header[upstream.LoopHeader]; len(via) > 0 && via[0] == a.instance {
			http.Error(w, "this entry is toolgate itself", http.StatusLoopDetected)
			return
		}
		next.ServeHTTP(w, req)
	})
}

// withTLS serves the certificate in the files. It reads them again at most once a minute, so that a renewed one needs no restart.
func withTLS(listener net.Listener, certFile, keyFile string) (net.Listener, error) {
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err == nil {
			current.Store(&certificate)
		}
		return err
	}
	if err := load(); err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	renewal := rate.Sometimes{Interval: time.Minute}
	return tls.NewListener(listener, &tls.Config{
		NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			renewal.Do(func() { _ = load() }) // halfway through a renewal the old one holds
			return current.Load(), nil
		},
	}), nil
}
