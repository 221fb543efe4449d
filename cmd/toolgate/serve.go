package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/toolgate/toolgate/app"

	"github.com/spf13/cobra"
)

// A stdio client kills its server a few seconds after asking it to stop; an HTTP server's supervisor waits longer.
const (
	stdioDrain = 3 * time.Second
	httpDrain  = 20 * time.Second
)

type serveOptions struct {
	address         string
	team, noAuth    bool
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
			if s.team && (s.address == "" || s.noAuth) {
				return errors.New("--team needs --http, and cannot go with --no-auth")
			}
			return o.serve(cmd.Context(), s)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.address, "http", "", "listen on this `address`; with no host, on loopback")
	flags.BoolVar(&s.team, "team", false, "serve many users, each in a private workspace; see toolgate token")
	flags.StringVar(&s.tlsCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `file`")
	flags.StringVar(&s.tlsKey, "tls-key", "", "the PEM `file` with the certificate's key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	flags.BoolVar(&s.noAuth, "no-auth", false, "need no token (on loopback only)")
	flags.Var(listOf(&s.hosts), "allow-host", "another `name` under which the server is reached")
	flags.Var(listOf(&s.origins), "allow-origin", "the `origin` of a web page that may call the server")
	flags.DurationVar(&s.drain, "drain", 0, "how long running calls may go on at shutdown (default 3s on stdio, 20s on HTTP)")
	return o.addModelFlags(o.addSettingsFlags(cmd))
}

func (o *options) serve(ctx context.Context, s serveOptions) (err error) {
	ctx, stop := untilSignalled(ctx)
	defer stop()
	tightHeap.Store(s.team)
	if s.address != "" {
		o.http, err = s.listen()
		if err != nil {
			return err
		}
		defer o.http.Listener.Close()
	}
	a, err := o.open(app.Lasting)
	if err != nil {
		return err
	}
	defer a.Close()
	for _, finding := range a.Findings() {
		o.logger().Warn(finding)
	}
	if o.http != nil {
		return a.Listen(ctx, cmp.Or(s.drain, httpDrain))
	}
	in, out, restore := pollable(os.Stdin, os.Stdout)
	defer restore()
	os.Stdout = os.Stderr // whatever a library prints must not land in the protocol
	return a.ServeStdio(ctx, in, out, cmp.Or(s.drain, stdioDrain))
}
