package login

import (
	"context"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

const (
	probeTimeout = 3 * time.Second
	probeMemory  = 5 * time.Minute
)

// Prober finds out which servers have a login, and remembers that for a while. The zero value is ready.
type Prober struct {
	// known holds a probeResult for each URL.
	known sync.Map
}

type probeResult struct {
	hasMetadata, wantsBearer bool
	at                       time.Time
}

// HasLogin reports whether a login to the server could work. It sends no credential.
func (p *Prober) HasLogin(ctx context.Context, server config.Server) bool {
	if server.OAuth != nil {
		return true
	}
	// A server that takes a key can answer like one from before OAuth discovery, and one that is down could be either.
	hasKey := len(server.Credentials()) > 0 || len(server.Headers) > 0 || server.HeadersHelper != ""
	result, err := p.resultFor(ctx, server)
	if err != nil {
		return !hasKey
	}
	return result.hasMetadata || result.wantsBearer && !hasKey
}

func (p *Prober) resultFor(ctx context.Context, server config.Server) (probeResult, error) {
	stored, _ := p.known.Load(server.URL)
	if result, ok := stored.(probeResult); ok && time.Since(result.at) < probeMemory {
		return result, nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	result, err := probe(ctx, server)
	if err == nil {
		p.known.Store(server.URL, result)
	}
	return result, err
}

// probe looks where [Authorize] would: in the challenge, and at the well-known paths.
func probe(ctx context.Context, server config.Server) (probeResult, error) {
	result := probeResult{at: time.Now()}
	request, response, err := requestChallenge(ctx, server) //nolint:bodyclose // it has no body
	if err != nil {
		return result, err
	}
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")) // what does not parse leads to no login
	for _, challenge := range challenges {
		result.wantsBearer = result.wantsBearer || challenge.Scheme == "bearer"
		result.hasMetadata = result.hasMetadata || challenge.Params["resource_metadata"] != ""
	}
	const resourceMetadata = "/.well-known/oauth-protected-resource"
	paths := []string{resourceMetadata + request.URL.EscapedPath(), resourceMetadata, "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"}
	for _, path := range paths {
		if result.hasMetadata {
			break
		}
		document, _ := getDocument(ctx, request.URL.Scheme+"://"+request.URL.Host+path) // most of these do not exist
		result.hasMetadata = rawjson.Get(document, "authorization_servers") != nil || rawjson.Get(document, "authorization_endpoint") != nil
	}
	return result, ctx.Err()
}
