package app

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/server"
	"github.com/toolgate/toolgate/upstream"
)

// HTTPOptions say where and to whom the app serves HTTP.
type HTTPOptions struct {
	// Listener is on a TCP address. TLS says that it speaks TLS.
	Listener net.Listener
	TLS      bool
	// Team serves many accounts, and NoAuth the owner's with no token.
	Team, NoAuth bool
	// Hosts and Origins are further names under which requests may come.
	Hosts, Origins []string
	// Tell gives a line to whoever started the server.
	Tell func(string)
}

func (o *HTTPOptions) address() *net.TCPAddr { return o.Listener.Addr().(*net.TCPAddr) }

func (o *HTTPOptions) scheme() string {
	if o.TLS {
		return "https"
	}
	return "http"
}

// ServeStdio serves one MCP client until it leaves or ctx ends. Running calls then get drain to finish.
func (a *App) ServeStdio(ctx context.Context, in, out *os.File, drain time.Duration) error {
	err := a.server.ServeStdio(ctx, a.Owner.Account(), in, out)
	draining, cancel := context.WithTimeout(context.Background(), drain)
	defer cancel()
	a.server.Shutdown(draining)
	return err
}

// Listen serves MCP, the webhooks and the console until ctx ends. Running calls then get drain to finish.
func (a *App) Listen(ctx context.Context, drain time.Duration) error {
	options := a.options.HTTP
	gate, err := a.newGate()
	if err != nil {
		return err
	}
	a.metrics.Gauge("toolgate_requests_running", "Requests being served.", a.server.Running)
	ready := func(context.Context) error { return a.Audit.Ready() }
	routes := a.server.Routes(server.HTTPOptions{Gate: gate, Metrics: a.metrics.Handler(), Ready: ready})
	a.mountTriggers(routes, gate)
	a.mountConsole(routes, gate)
	options.Tell(fmt.Sprintf("listening on %s://%s/mcp", options.scheme(), options.address()))
	return a.server.Listen(ctx, options.Listener, a.refuseLoops(routes), drain)
}

// newGate says who may come in, and under which names.
func (a *App) newGate() (*auth.Gate, error) {
	options := a.options.HTTP
	gate := &auth.Gate{Hosts: options.Hosts, Origins: options.Origins, Loopback: options.address().IP.IsLoopback()}
	if name, err := os.Hostname(); err == nil && !gate.Loopback {
		gate.Hosts = append(gate.Hosts, name)
	}
	if public, err := url.Parse(a.options.PublicURL); err == nil && public.Host != "" {
		gate.Hosts = append(gate.Hosts, public.Hostname())
		gate.Origins = append(gate.Origins, a.options.PublicURL)
	}
	return gate, a.accounts.guardHTTP(gate)
}

// refuseLoops stops this server from becoming its own upstream through an entry meant for its clients.
func (a *App) refuseLoops(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if via := req.Header[upstream.LoopHeader]; len(via) > 0 && via[0] == a.instance {
			http.Error(w, "this entry is toolgate itself", http.StatusLoopDetected)
			return
		}
		next.ServeHTTP(w, req)
	})
}
