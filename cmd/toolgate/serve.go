package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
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
	address        string
	noAuth         bool
	hosts, origins []string
	drain          time.Duration
}

func serveCommand(o *options) *cobra.Command {
	var s serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve MCP on stdio, or on HTTP",
		Long: "Serve MCP on stdio. With --http, serve /mcp, the legacy /sse, /healthz, /readyz and /metrics.\n" +
			"HTTP needs a bearer token: $TOOLGATE_TOKEN, or one that is made and stored for you.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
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
	flags.BoolVar(&s.noAuth, "no-auth", false, "need no token (on loopback only)")
	flags.StringArrayVar(&s.hosts, "allow-host", nil, "another `name` under which the server is reached")
	flags.StringArrayVar(&s.origins, "allow-origin", nil, "the `origin` of a web page that may call the server")
	flags.DurationVar(&s.drain, "drain", 0, "how long running calls may go on at shutdown (default 3s on stdio, 20s on HTTP)")
	return o.addModelFlags(o.addSettingsFlags(cmd))
}

// logFindings repeats on stderr what each conversation is told.
func (a *app) logFindings() {
	rules := a.local.current()
	for _, finding := range append(rules.Config.Ignored, rules.Notices...) {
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
	gate := &auth.Gate{Hosts: append(s.hosts, host), Origins: s.origins, Loopback: listener.Addr().(*net.TCPAddr).IP.IsLoopback()}
	if name, err := os.Hostname(); err == nil && !gate.Loopback {
		gate.Hosts = append(gate.Hosts, name)
	}
	if gate.Verify, err = a.localVerifier(s.noAuth, gate.Loopback); err != nil {
		return err
	}
	metrics := server.NewMetrics()
	metrics.Gauge("toolgate_requests_running", "Requests being served.", a.door.Running)
	a.gateway.Observe = metrics.Observe
	routes := a.door.Routes(server.HTTPOptions{Gate: gate, Metrics: metrics.Handler(), Ready: a.ready})
	a.mountTriggers(routes, gate)
	fmt.Fprintf(os.Stderr, "toolgate: listening on http://%s/mcp\n", listener.Addr())
	return a.door.Listen(ctx, listener, a.refuseLoops(routes), cmp.Or(s.drain, httpDrain))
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
	token, path, err := auth.StoredToken(a.places.StateDir)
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
