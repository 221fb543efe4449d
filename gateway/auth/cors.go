package auth

import (
	"net/http"
	"slices"
	"strings"
)

// exposedHeaders are those of a response that an MCP client has to read.
const exposedHeaders = "Mcp-Session-Id, Mcp-Protocol-Version, WWW-Authenticate, Retry-After"

// CORS lets the pages at Origins call a handler that needs no token, and read its responses.
func (g *Gate) CORS(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if answered := g.allowOrigin(w, req); !answered {
			next.ServeHTTP(w, req)
		}
	})
}

// allowOrigin adds the CORS headers for a listed origin, and answers its preflight, which carries no token.
// Cookies are never allowed.
func (g *Gate) allowOrigin(w http.ResponseWriter, req *http.Request) (answered bool) {
	origin := req.Header.Get("Origin")
	if origin == "" || !g.listsOrigin(origin) {
		return false
	}
	header := w.Header()
	header.Add("Vary", "Origin")
	header.Set("Access-Control-Allow-Origin", origin)
	isPreflight := req.Method == http.MethodOptions && req.Header.Get("Access-Control-Request-Method") != ""
	if !isPreflight {
		header.Set("Access-Control-Expose-Headers", exposedHeaders)
		return false
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	// No fixed list would do: a tool's schema can name Mcp-Param headers of its own.
	header.Set("Access-Control-Allow-Headers", req.Header.Get("Access-Control-Request-Headers"))
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true
}

// listsOrigin also matches an origin that was copied from an address bar, with its slash.
func (g *Gate) listsOrigin(origin string) bool {
	return slices.ContainsFunc(g.Origins, func(listed string) bool { return strings.EqualFold(strings.TrimSuffix(listed, "/"), origin) })
}
