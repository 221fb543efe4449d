package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/toolgate/toolgate/gateway/auth"
)

// HTTPOptions say who may reach the HTTP endpoints, and what else they serve.
type HTTPOptions struct {
	Gate *auth.Gate
	// Metrics is served at /metrics, to the local user or a team's admins.
	Metrics http.Handler
	// Ready says why calls cannot be served, or returns nil.
	Ready func(context.Context) error
}

// Routes returns the endpoints, to which the caller can add its own.
func (s *Server) Routes(options HTTPOptions) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("/mcp", options.Gate.Require(s.ServeMCP))
	mux.Handle("/sse", options.Gate.Require(s.ServeSSE))
	mux.Handle("GET /metrics", options.Gate.RequireAdmin(options.Metrics))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, req *http.Request) {
		err := errors.New("shutting down")
		if !s.Draining() {
			err = options.Ready(req.Context())
		}
		if err != nil {
			s.Log.Warn("not ready", "error", err)
			http.Error(w, "not ready; the server's log says why", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ready\n")
	})
	return mux
}

// Listen serves handler until ctx ends, and then shuts down, giving running calls that much grace.
func (s *Server) Listen(ctx context.Context, listener net.Listener, handler http.Handler, grace time.Duration) error {
	web := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		BaseContext:       func(net.Listener) context.Context { return s.lifetime },
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	// The listener stays open meanwhile: a running call may need the client's answer or cancellation.
	draining, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	s.Shutdown(draining)
	flushing, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if err := web.Shutdown(flushing); err != nil {
		web.Close()
	}
	return err
}
