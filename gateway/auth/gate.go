// Package auth decides who an HTTP request comes from, and turns away those that a web page could have forged.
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

// Visit is a request of a team's member.
type Visit struct {
	Account *tool.Account
	// Valid ends when their token does, and the request with it.
	Valid context.Context
	Leave func()
}

// Verifier returns the account that a bearer token stands for. The token is "" if none was sent.
type Verifier func(ctx context.Context, token string) (*tool.Account, error)

// Gate checks Host, Origin and the bearer token.
type Gate struct {
	Verify Verifier
	// Enter takes the place of Verify on a team's server.
	Enter func(ctx context.Context, token string) (*Visit, error)
	// MetadataURL, if set, tells a client that is refused where to learn how to log in.
	MetadataURL string
	// Hosts are the names, besides localhost and IP addresses, under which the server may be reached.
	Hosts []string
	// Origins are the web pages, besides the server's own, that may call it.
	Origins []string
	// Loopback narrows the IP addresses to those of loopback.
	Loopback bool
}

// Bearer returns a request's bearer token, or "".
func Bearer(req *http.Request) string {
	if scheme, value, _ := strings.Cut(req.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(value)
	}
	return ""
}

// Require serves next to requests that pass every check.
func (g *Gate) Require(next func(http.ResponseWriter, *http.Request, *tool.Account)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !g.Admit(w, req) {
			return
		}
		token := Bearer(req)
		if g.Enter == nil {
			if account, err := g.Verify(req.Context(), token); !g.turnAway(w, token, err) {
				next(w, req, account)
			}
			return
		}
		if visit, err := g.Enter(req.Context(), token); !g.turnAway(w, token, err) {
			defer visit.Leave()
			ctx, cancel := context.WithCancel(req.Context())
			defer cancel()
			defer context.AfterFunc(visit.Valid, cancel)()
			next(w, req.WithContext(ctx), visit.Account)
		}
	})
}

// turnAway answers a request whose token was not accepted, and reports whether this is one.
func (g *Gate) turnAway(w http.ResponseWriter, token string, err error) bool {
	switch {
	case errors.Is(err, ErrInvalidToken):
		challenge := `Bearer realm="toolgate"`
		if token != "" {
			challenge += `, error="invalid_token"` // which has a client renew it
		}
		if g.MetadataURL != "" {
			challenge += `, resource_metadata="` + g.MetadataURL + `"`
		}
		w.Header().Set("WWW-Authenticate", challenge)
		http.Error(w, err.Error()+"; send Authorization: Bearer TOKEN", http.StatusUnauthorized)
	case errors.Is(err, ErrBusy):
		w.Header().Set("Retry-After", "1")
		http.Error(w, err.Error(), http.StatusTooManyRequests)
	case err != nil:
		w.Header().Set("Retry-After", "5")
		http.Error(w, "the token could not be checked; try again", http.StatusServiceUnavailable)
	}
	return err != nil
}

// Protect is Require for a handler that shows everyone's use. On a team's server it is for admins.
func (g *Gate) Protect(next http.Handler) http.Handler {
	return g.Require(func(w http.ResponseWriter, req *http.Request, account *tool.Account) {
		if g.Enter != nil && !account.Admin {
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
	// An address cannot be rebound; only a name can.
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil && (address.IsLoopback() || !g.Loopback) {
		return true
	}
	return strings.EqualFold(host, "localhost") || slices.ContainsFunc(g.Hosts, func(name string) bool { return strings.EqualFold(name, host) })
}

func (g *Gate) knowsOrigin(origin, host string) bool {
	parsed, err := url.Parse(origin)
	return err == nil && parsed.Host != "" && strings.EqualFold(parsed.Host, host) || slices.Contains(g.Origins, origin)
}
