// Package login gets OAuth tokens for remote servers, keeps them, and renews them.
package login

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/toolgate/toolgate/config"
)

const (
	grantVersion   = 1
	requestTimeout = 30 * time.Second
)

// Grant is a login: a token, and what it takes to renew it.
type Grant struct {
	Version      int              `json:"version"`
	Resource     string           `json:"resource"`
	Token        *oauth2.Token    `json:"token"`
	TokenURL     string           `json:"token_url"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitempty"`
	Scopes       Scopes           `json:"scopes,omitzero"`
}

// Authorize logs in to a server: discovery, registration unless its entry names a client, and PKCE.
// visit takes the person to a URL, and returns the query with which they came back to redirect.
// earlier are the scopes of the login that this one replaces.
func Authorize(ctx context.Context, server config.Server, earlier Scopes, redirect string, visit auth.AuthorizationCodeFetcher) (*Grant, error) {
	if server.Type == "stdio" {
		return nil, errors.New("a stdio server takes its credentials from its env, not from a login")
	}
	grant, steps := &Grant{Version: grantVersion}, &transport{}
	if server.OAuth != nil && server.OAuth.AuthServerMetadataURL != "" {
		if err := steps.skipDiscovery(ctx, server.OAuth.AuthServerMetadataURL, server.URL); err != nil {
			return nil, fmt.Errorf("its authServerMetadataUrl cannot be used: %w", err)
		}
	}
	settings := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect, Client: &http.Client{Timeout: requestTimeout, Transport: steps}, RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			grant.Resource = queryOf(args.URL).Get("resource")
			result, err := visit(ctx, args)
			if refused, ok := errors.AsType[*refusal](err); ok {
				steps.refusal = refused
				return refused.result, nil
			}
			return result, err
		},
		ScopeFilter: func(discovered []string) []string { return earlier.next(server, discovered) },
		NewTokenSource: func(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			grant.Token, grant.TokenURL, grant.AuthStyle = token, c.Endpoint.TokenURL, c.Endpoint.AuthStyle
			grant.ClientID, grant.ClientSecret = c.ClientID, c.ClientSecret
			grant.Scopes = Scopes{Asked: c.Scopes, Added: union(earlier.Added, earlier.Missing)}
			return oauth2.StaticTokenSource(token), nil
		},
	}
	describeClient(settings, server.OAuth)
	handler, err := auth.NewAuthorizationCodeHandler(settings)
	if err != nil {
		return nil, err
	}
	request, challenge, err := requestChallenge(ctx, server) //nolint:bodyclose // Authorize closes it
	if err != nil {
		return nil, err
	}
	if err := handler.Authorize(ctx, request, challenge); err != nil {
		if refused, ok := errors.AsType[*refusal](err); ok {
			return nil, refused
		}
		return nil, err
	}
	return grant, nil
}

func describeClient(settings *auth.AuthorizationCodeHandlerConfig, entry *config.OAuth) {
	if entry == nil || entry.ClientID == "" {
		settings.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "toolgate", RedirectURIs: []string{settings.RedirectURL}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return
	}
	settings.PreregisteredClient = &oauthex.ClientCredentials{ClientID: entry.ClientID}
	if entry.ClientSecret != "" {
		settings.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: entry.ClientSecret}
	} else if isDocumentURL(entry.ClientID) {
		settings.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: entry.ClientID}
	}
}

// isDocumentURL reports whether a client's id can be the address of a Client ID Metadata Document.
func isDocumentURL(id string) bool {
	address, err := url.Parse(id)
	return err == nil && address.Scheme == "https" && len(address.Path) > 1
}

// requestChallenge makes a request with no token, for the challenge that says where to log in.
func requestChallenge(ctx context.Context, server config.Server) (*http.Request, *http.Response, error) {
	method, body := http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	if server.Type == "sse" {
		method, body = http.MethodGet, ""
	}
	request, err := http.NewRequestWithContext(ctx, method, server.URL, strings.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := (&http.Client{Timeout: requestTimeout}).Do(request)
	if err != nil {
		return nil, nil, err
	}
	response.Body.Close()
	// A server may ask for a login only at some calls. Its well-known metadata then has to do.
	response.StatusCode, response.Body = http.StatusUnauthorized, http.NoBody
	return request, response, nil
}

// Renew exchanges the refresh token for a new token.
func (g *Grant) Renew(ctx context.Context) error {
	// Of the library's grants, only this one can name the resource (RFC 8707), and its type may be overridden.
	settings := clientcredentials.Config{
		ClientID: g.ClientID, ClientSecret: g.ClientSecret, TokenURL: g.TokenURL, AuthStyle: g.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Token.RefreshToken}, "resource": {g.Resource}},
	}
	// Once the request is out, the old refresh token may be spent, so its answer must not be dropped.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, directClient())
	token, err := settings.Token(ctx)
	if err != nil {
		return fmt.Errorf("renewing its login: %w", err)
	}
	g.Token = token
	return nil
}
