// Package login gets OAuth tokens for remote servers, keeps them, and renews them.
package login

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/toolgate/toolgate/config"
)

const (
	grantVersion   = 1
	requestTimeout = 30 * time.Second
)

// Grant is a login: a token, and what it takes to renew it.
type Grant struct {
	Version      int              `json:"version"`
	URL          string           `json:"url"`
	Token        *oauth2.Token    `json:"token"`
	TokenURL     string           `json:"token_url"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitempty"`
}

// Authorize logs in to a server: discovery, registration unless its entry names a client, and PKCE.
// visit takes the person to a URL, and returns the query with which they came back to redirect.
func Authorize(ctx context.Context, server config.Server, redirect string, visit auth.AuthorizationCodeFetcher) (*Grant, error) {
	if server.Type == "stdio" {
		return nil, errors.New("a stdio server takes its credentials from its env, not from a login")
	}
	grant := &Grant{Version: grantVersion, URL: server.URL}
	client := &http.Client{Timeout: requestTimeout}
	settings := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect, AuthorizationCodeFetcher: visit, Client: client, RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		NewTokenSource: func(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			grant.Token, grant.TokenURL, grant.AuthStyle = token, c.Endpoint.TokenURL, c.Endpoint.AuthStyle
			grant.ClientID, grant.ClientSecret = c.ClientID, c.ClientSecret
			return oauth2.StaticTokenSource(token), nil
		},
	}
	describeClient(settings, server.OAuth)
	handler, err := auth.NewAuthorizationCodeHandler(settings)
	if err != nil {
		return nil, err
	}
	request, challenge, err := knock(ctx, client, server) //nolint:bodyclose // Authorize closes it
	if err != nil {
		return nil, err
	}
	if err := handler.Authorize(ctx, request, challenge); err != nil {
		return nil, err
	}
	return grant, nil
}

func describeClient(settings *auth.AuthorizationCodeHandlerConfig, entry *config.OAuth) {
	if entry != nil && entry.Scopes != "" {
		settings.ScopeFilter = func([]string) []string { return strings.Fields(entry.Scopes) }
	}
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
	}
}

// knock makes a request with no token, for the challenge that says where to log in.
func knock(ctx context.Context, client *http.Client, server config.Server) (*http.Request, *http.Response, error) {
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
	response, err := client.Do(request)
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
	settings := oauth2.Config{ClientID: g.ClientID, ClientSecret: g.ClientSecret, Endpoint: oauth2.Endpoint{TokenURL: g.TokenURL, AuthStyle: g.AuthStyle}}
	client := &http.Client{Timeout: requestTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	// Once the request is out, the old refresh token may be spent, so its answer must not be dropped.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, client)
	token, err := settings.TokenSource(ctx, &oauth2.Token{RefreshToken: g.Token.RefreshToken}).Token()
	if err != nil {
		return fmt.Errorf("renewing its login: %w", err)
	}
	g.Token = token
	return nil
}
