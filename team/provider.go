package team

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/rawjson"
)

const (
	providerTimeout = 10 * time.Second
	// rediscovery bounds how long a signing key is believed after the provider has withdrawn it.
	rediscovery = time.Hour
)

// Provider is the team's OIDC provider. It is first contacted when it is needed.
type Provider struct {
	settings          config.OIDC
	publicURL, secret string
	client            *http.Client
	documents         *clientDocuments

	metadata    atomic.Pointer[discovery]
	discovering singleflight.Group
}

// discovery is the provider's description of itself, with the keys fetched since.
type discovery struct {
	*oidc.Provider
	endpoint oauth2.Endpoint
	at       time.Time
}

// NewProvider returns the provider that the settings name, or nil if they name none.
func NewProvider(settings config.OIDC, publicURL, clientSecret string) (*Provider, error) {
	switch {
	case settings.Issuer == "":
		return nil, nil
	case publicURL == "":
		return nil, errors.New("team.oidc needs --public-url, which says what its tokens must be for")
	}
	if settings.Scopes == nil {
		settings.Scopes = []string{oidc.ScopeOpenID, "email", "profile"}
	}
	return &Provider{
		settings: settings, publicURL: publicURL, secret: clientSecret,
		client: &http.Client{Timeout: providerTimeout}, documents: &clientDocuments{hosts: settings.ClientDocumentHosts},
	}, nil
}

func (p *Provider) resource() string { return p.publicURL + "/mcp" }

// discover returns the provider's metadata. Concurrent callers share one request, and while the provider is down the last answer is used.
func (p *Provider) discover(ctx context.Context) (*discovery, error) {
	known := p.metadata.Load()
	if known != nil && time.Since(known.at) < rediscovery {
		return known, nil
	}
	answer := p.discovering.DoChan("", func() (any, error) { return nil, p.refresh() })
	if known != nil {
		return known, nil
	}
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("reaching team.oidc.issuer: %w", ctx.Err())
	case result := <-answer:
		return p.metadata.Load(), result.Err
	}
}

func (p *Provider) refresh() error {
	provider, err := oidc.NewProvider(oidc.ClientContext(context.Background(), p.client), p.settings.Issuer)
	var offered struct {
		Methods []string `json:"token_endpoint_auth_methods_supported"`
	}
	if err == nil {
		err = provider.Claims(&offered)
	}
	if err != nil {
		return fmt.Errorf("reaching team.oidc.issuer: %w", err)
	}
	// A provider takes HTTP Basic unless it says otherwise. The library would try both ways, and the first try could use up the code.
	endpoint := provider.Endpoint()
	takesBasic := offered.Methods == nil || slices.Contains(offered.Methods, "client_secret_basic")
	endpoint.AuthStyle = oauth2.AuthStyleInParams
	if p.secret != "" && takesBasic {
		endpoint.AuthStyle = oauth2.AuthStyleInHeader
	}
	p.metadata.Store(&discovery{provider, endpoint, time.Now()})
	return nil
}

// Verify checks an access token. The caller next calls [Directory.RecordClaims], which says whether the person may come in.
// The error for one that is not accepted wraps [auth.ErrInvalidToken].
func (p *Provider) Verify(ctx context.Context, accessToken string) (Identity, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return Identity{}, err
	}
	token, claims, err := provider.verify(ctx, accessToken, &oidc.Config{ClientID: cmp.Or(p.settings.Audience, p.resource())})
	switch {
	case err != nil:
		return Identity{}, err
	case rawjson.Text(claims, "typ") == "ID": // Keycloak can give one an access token's audience
		return Identity{}, fmt.Errorf("%w: it is an ID token", auth.ErrInvalidToken)
	case rawjson.Get(claims, "cnf") != nil:
		return Identity{}, fmt.Errorf("%w: it is bound to a key, and toolgate takes only bearer tokens", auth.ErrInvalidToken)
	}
	who, err := p.identityOf(token, claims)
	who.groupsMissing = p.groupsIn(claims) == nil
	return who, err
}

func (d *discovery) verify(ctx context.Context, raw string, checks *oidc.Config) (token *oidc.IDToken, claims json.RawMessage, err error) {
	token, err = d.Verifier(checks).Verify(ctx, raw)
	if err == nil {
		err = token.Claims(&claims)
	}
	// A client that is told its token is bad throws it away. The library gives only text to tell the cases by.
	if err != nil && !strings.HasPrefix(err.Error(), "failed to verify signature: fetching keys") {
		err = fmt.Errorf("%w: %w", auth.ErrInvalidToken, err)
	}
	return token, claims, err
}

func (p *Provider) identityOf(token *oidc.IDToken, claims []byte) (Identity, error) {
	who, err := p.identify(claims)
	if err != nil {
		return Identity{}, fmt.Errorf("%w: %w", auth.ErrInvalidToken, err)
	}
	who.Issued, who.Expires = token.IssuedAt, token.Expiry
	confirmed := time.Now()
	if !who.Issued.IsZero() && who.Issued.Before(confirmed) {
		confirmed = who.Issued
	}
	if period := p.settings.Lapse(); period > 0 {
		who.Lapses = confirmed.Add(period)
	}
	if who.Issued.IsZero() {
		who.Issued = token.Expiry // this too orders a user's tokens by age
	}
	return who, nil
}

// HasClient reports whether toolgate has a client of its own at the provider, which LoginURL needs.
func (p *Provider) HasClient() bool { return p != nil && p.settings.ClientID != "" }

// Login is one person's way through the provider in a browser. State, Nonce and Verifier must be random.
type Login struct {
	RedirectURL, State, Nonce, Verifier string
}

func (p *Provider) oauth(provider *discovery, redirectURL string) *oauth2.Config {
	return &oauth2.Config{ClientID: p.settings.ClientID, ClientSecret: p.secret, Endpoint: provider.endpoint, RedirectURL: redirectURL, Scopes: p.settings.Scopes}
}

// LoginURL is where a browser goes to log in.
func (p *Provider) LoginURL(ctx context.Context, login Login) (string, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	return p.oauth(provider, login.RedirectURL).AuthCodeURL(login.State, oidc.Nonce(login.Nonce), oauth2.S256ChallengeOption(login.Verifier)), nil
}

// FinishLogin redeems the code that the browser came back with. The caller has checked the state, and next calls [Directory.RecordClaims].
func (p *Provider) FinishLogin(ctx context.Context, login Login, code string) (Identity, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return Identity{}, err
	}
	ctx = oidc.ClientContext(ctx, p.client)
	tokens, err := p.oauth(provider, login.RedirectURL).Exchange(ctx, code, oauth2.VerifierOption(login.Verifier))
	if err != nil {
		return Identity{}, fmt.Errorf("the provider refused the login: %w", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, claims, err := provider.verify(ctx, raw, &oidc.Config{ClientID: p.settings.ClientID})
	switch {
	case err != nil:
		return Identity{}, err
	case token.Nonce != login.Nonce:
		return Identity{}, errors.New("the provider's answer belongs to another login")
	}
	claims, err = p.complete(ctx, provider, claims, tokens)
	if err != nil {
		return Identity{}, err
	}
	return p.identityOf(token, claims)
}

// complete finds the name and groups where the ID token lacks them. The standard puts them at the UserInfo endpoint,
// and Keycloak has roles in the access token alone. A login that missed them would take the user out of their groups.
func (p *Provider) complete(ctx context.Context, provider *discovery, claims []byte, tokens *oauth2.Token) ([]byte, error) {
	isComplete := func() bool { return rawjson.Get(claims, p.settings.UserClaim) != nil && p.groupsIn(claims) != nil }
	if isComplete() {
		return claims, nil
	}
	_, more, accessErr := provider.verify(ctx, tokens.AccessToken, &oidc.Config{SkipClientIDCheck: true})
	if accessErr == nil {
		claims = mergeClaims(claims, more)
	}
	if isComplete() || provider.UserInfoEndpoint() == "" {
		return claims, nil
	}
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err == nil {
		err = info.Claims(&more)
	}
	switch {
	case err == nil:
		return mergeClaims(claims, more), nil
	case accessErr == nil:
		return claims, nil // UserInfo may refuse a token that is for an API; the token's own claims then have to do
	}
	return nil, fmt.Errorf("asking the provider about you: %w", err)
}
