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

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/server"
	"github.com/toolgate/toolgate/upstream"
)

// A stdio client kills its server a few seconds after asking it to stop; an HTTP server's supervisor waits longer.
const (
	stdioDrain = 3 * time.Second
	httpDrain  = 20 * time.Second
)

type serveOptions struct {
	address         string
	noAuth          bool
	hosts, origins  []string
	drain           time.Duration
	tlsCert, tlsKey string
}

func serveCommand(o *options) *cobra.Command {
	var s serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve MCP on stdio, or on HTTP",
		Long: "Serve MCP on stdio. With --http, serve /mcp, the legacy /sse, /healthz, /readyz, /metrics and the console.\n" +
			"HTTP needs a bearer token: $TOOLGATE_TOKEN, or one that is made and stored for you.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.team && (s.address == "" || s.noAuth) {
				return errors.New("--team needs --http, and cannot go with --no-auth")
			}
			ctx, stop := untilSignalled(cmd.Context())
			defer stop()
			a, err := o.open(lasting)
			if err != nil {
				return err
			}
			defer a.Close()
			a.logFindings()
			if s.address == "" {
				return a.serveStdio(ctx, cmp.Or(s.drain, stdioDrain))
			}
			return a.serveHTTP(ctx, s)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.address, "http", "", "listen on this `address`; with no host, on loopback")
	flags.BoolVar(&o.team, "team", false, "serve many users, each in a private workspace; see toolgate token")
	flags.StringVar(&s.tlsCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `file`")
	flags.StringVar(&s.tlsKey, "tls-key", "", "the PEM `file` with the certificate's key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	flags.BoolVar(&s.noAuth, "no-auth", false, "need no token (on loopback only)")
	flags.Var(listOf(&s.hosts), "allow-host", "another `name` under which the server is reached")
	flags.Var(listOf(&s.origins), "allow-origin", "the `origin` of a web page that may call the server")
	flags.DurationVar(&s.drain, "drain", 0, "how long running calls may go on at shutdown (default 3s on stdio, 20s on HTTP)")
	return o.addModelFlags(o.addSettingsFlags(cmd))
}

// logFindings repeats on stderr what each conversation is told.
func (a *app) logFindings() {
	for _, finding := range a.findings() {
		a.log.Warn(finding)
	}
}

func (a *app) serveStdio(ctx context.Context, drain time.Duration) error {
	// Whatever a library prints must not land in the protocol.
	in, out, restore := pollable(os.Stdin, os.Stdout)
	defer restore()
	os.Stdout = os.Stderr
	err := a.door.ServeStdio(ctx, a.principal(), in, out)
	draining, cancel := context.WithTimeout(context.Background(), drain)
	defer cancel()
	a.door.Shutdown(draining)
	return err
}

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

// withTLS reads the files again each minute, so that a renewed certificate needs no restart.
func withTLS(listener net.Listener, certFile, keyFile string) (net.Listener, error) {
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	var current atomic.Pointer[tls.Certificate]
	current.Store(&first)
	go func() {
		for range time.Tick(time.Minute) {
			if renewed, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil {
				current.Store(&renewed)
			}
		}
	}()
	return tls.NewListener(listener, &tls.Config{
		NextProtos:     []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil },
	}), nil
}

func (a *app) localVerifier(noAuth, loopback bool) (auth.Verifier, error) {
	switch token := os.Getenv("TOOLGATE_TOKEN"); {
	case noAuth && !loopback:
		return nil, errors.New("--no-auth is accepted on a loopback address only")
	case noAuth:
		return auth.Anyone(a.principal()), nil
	case token != "":
		return auth.SingleUser(token, a.principal()), nil
	}
	token, path, err := auth.StoredSecret(a.places.StateDir, "token")
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(os.Stderr, "toolgate: the bearer token is in %s\n", path)
	return auth.SingleUser(token, a.principal()), nil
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
