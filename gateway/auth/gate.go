// Package auth decides who an HTTP request comes from, and refuses those that a web page could have forged.
package auth

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/tool"
)

// ErrInvalidToken is a verifier's answer to a token that it does not accept.
var ErrInvalidToken = errors.New("the bearer token is missing or not valid")

// ErrBusy is wrapped by the answer to a caller who has made too many requests.
var ErrBusy = errors.New("over the limit")

// Caller is who a request comes from.
type Caller struct {
	Account *tool.Account
	// Valid, if set, ends when the token expires or is revoked. The request is cancelled with it.
	Valid context.Context
	// Done, if set, is called when the request is over.
	Done func()
}

// Verifier returns the caller that a bearer token stands for. The token is "" if none was sent.
type Verifier func(ctx context.Context, token string) (Caller, error)

// Gate checks Host, Origin and the bearer token.
type Gate struct {
	Verify Verifier
	// MetadataURL, if set, tells a client that is refused where to learn how to log in, and Scopes what to ask for there.
	MetadataURL string
	Scopes      []string
	// Hosts are the names, besides localhost and IP addresses, under which the server may be reached.
	Hosts []string
	// Origins are the web pages, besides the server's own, that may call it.
	Origins []string
	// Loopback narrows the IP addresses to those of loopback.
	Loopback bool
}

// Bearer returns a request's bearer token, or "".
func Bearer(req *http.Request) string {
	scheme, value, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(value)
}

// Require serves next to requests that pass every check.
func (g *Gate) Require(next func(http.ResponseWriter, *http.Request, *tool.Account)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !g.Admit(w, req) {
			return
		}
		if answered := g.allowOrigin(w, req); answered {
			return
		}
		token := Bearer(req)
		caller, err := g.Verify(req.Context(), token)
		if err != nil {
			g.refuse(w, token, err)
			return
		}
		if caller.Done != nil {
			defer caller.Done()
		}
		if caller.Valid != nil {
			ctx, cancel := context.WithCancel(req.Context())
			defer cancel()
			stop := context.AfterFunc(caller.Valid, cancel)
			defer stop()
			req = req.WithContext(ctx)
		}
		next(w, req, caller.Account)
	})
}

// refuse answers a request whose token was not accepted.
func (g *Gate) refuse(w http.ResponseWriter, token string, err error) {
	switch {
	case errors.Is(err, ErrInvalidToken):
		challenge := `Bearer realm="toolgate"`
		if token != "" {
			challenge += `, error="invalid_token"` // this tells a client to renew it
		}
		if g.MetadataURL != "" {
			challenge += `, resource_metadata="` + g.MetadataURL + `"`
		}
		if len(g.Scopes) > 0 {
			challenge += `, scope="` + strings.Join(g.Scopes, " ") + `"`
		}
		w.Header().Set("WWW-Authenticate", challenge)
		http.Error(w, err.Error()+"; send Authorization: Bearer TOKEN", http.StatusUnauthorized)
	case errors.Is(err, ErrBusy):
		w.Header().Set("Retry-After", "1")
		http.Error(w, err.Error(), http.StatusTooManyRequests)
	default:
		w.Header().Set("Retry-After", "5")
		http.Error(w, "the token could not be checked; try again", http.StatusServiceUnavailable)
	}
}

// RequireAdmin is Require for a handler that shows everyone's use. On a team's server it is for admins.
func (g *Gate) RequireAdmin(next http.Handler) http.Handler {
	return g.Require(func(w http.ResponseWriter, req *http.Request, account *tool.Account) {
		if account.Remote() && !account.Admin {
			http.Error(w, "this needs an admin's token", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, req)
	})
}

// Admit checks Host, against DNS rebinding, and Origin, against other sites' pages. It answers a request that fails.
func (g *Gate) Admit(w http.ResponseWriter, req *http.Request) bool {
	switch {
	case !g.knowsHost(req.Host):
		http.Error(w, "this Host is not one of the server's names; --allow-host adds one", http.StatusForbidden)
	case slices.ContainsFunc(req.Header["Origin"], func(origin string) bool { return !g.knowsOrigin(origin, req.Host) }):
		http.Error(w, "this Origin may not call the server; --allow-origin adds one", http.StatusForbidden)
	default:
		return true
	}
	return false
}

func (g *Gate) knowsHost(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	// DNS rebinding needs a name, so an IP address is safe.
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	if err == nil && (address.IsLoopback() || !g.Loopback) {
		return true
	}
	return strings.EqualFold(host, "localhost") || slices.ContainsFunc(g.Hosts, func(name string) bool { return strings.EqualFold(name, host) })
}

func (g *Gate) knowsOrigin(origin, host string) bool {
	parsed, err := url.Parse(origin)
	isOwn := err == nil && parsed.Host != "" && strings.EqualFold(parsed.Host, host)
	return isOwn || g.listsOrigin(origin)
}
