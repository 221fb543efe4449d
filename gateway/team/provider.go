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
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// Identity is what the provider says about a person.
type Identity struct {
	Name            string
	Groups          []string
	Admin           bool
	Issued, Expires time.Time
}

// Provider is the team's OIDC provider. It is first contacted when it is needed.
type Provider struct {
	settings          config.OIDC
	publicURL, secret string
	client            *http.Client

	mu    sync.Mutex // guards found
	found *oidc.Provider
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
	return &Provider{settings: settings, publicURL: publicURL, secret: clientSecret, client: &http.Client{Timeout: 10 * time.Second}}, nil
}

func (p *Provider) resource() string { return p.publicURL + "/mcp" }

func (p *Provider) discover(ctx context.Context) (_ *oidc.Provider, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.found == nil {
		if p.found, err = oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.settings.Issuer); err != nil {
			return nil, fmt.Errorf("reaching team.oidc.issuer: %w", err)
		}
	}
	return p.found, nil
}

// Verify checks an access token. The error for one that is not accepted wraps [auth.ErrInvalidToken].
func (p *Provider) Verify(ctx context.Context, accessToken string) (Identity, error) {
	_, who, err := p.verify(ctx, accessToken, cmp.Or(p.settings.Audience, p.resource()))
	return who, err
}

func (p *Provider) verify(ctx context.Context, raw, audience string) (*oidc.IDToken, Identity, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return nil, Identity{}, err
	}
	var claims json.RawMessage
	var who Identity
	token, err := provider.Verifier(&oidc.Config{ClientID: audience}).Verify(ctx, raw)
	if err == nil {
		err = token.Claims(&claims)
	}
	if err == nil {
		who, err = p.identify(claims)
	}
	if err != nil {
		return nil, Identity{}, fmt.Errorf("%w: %w", auth.ErrInvalidToken, err)
	}
	who.Issued, who.Expires = token.IssuedAt, token.Expiry
	if who.Issued.IsZero() {
		who.Issued = token.Expiry // it only has to put one user's tokens in order
	}
	return token, who, nil
}

func (p *Provider) identify(claims []byte) (Identity, error) {
	who := Identity{Name: rawjson.Text(claims, p.settings.UserClaim)}
	if p.settings.UserClaim == "email" {
		if strings.Trim(string(rawjson.Get(claims, "email_verified")), `"`) == "false" {
			return who, errors.New("its email address is not verified")
		}
		// Only ASCII is folded: the Kelvin sign's lower case is another person's k.
		who.Name = strings.Map(func(c rune) rune {
			if 'A' <= c && c <= 'Z' {
				return c - 'A' + 'a'
			}
			return c
		}, who.Name)
	}
	if !isUserName(who.Name) {
		return who, fmt.Errorf("it has no usable %q claim; team.oidc.userClaim names another", p.settings.UserClaim)
	}
	groups := rawjson.Get(claims, p.settings.GroupsClaim)
	if groups == nil {
		groups = rawjson.Get(claims, strings.Split(p.settings.GroupsClaim, ".")...)
	}
	if json.Unmarshal(groups, &who.Groups) != nil {
		who.Groups = []string{rawjson.Text(groups)}
	}
	who.Groups = slices.DeleteFunc(who.Groups, func(group string) bool { return !isLabel(group) })
	inAny := func(wanted []string) bool {
		return slices.ContainsFunc(who.Groups, func(group string) bool { return slices.Contains(wanted, group) })
	}
	if who.Admin = inAny(p.settings.AdminGroups); !who.Admin && len(p.settings.AllowedGroups) > 0 && !inAny(p.settings.AllowedGroups) {
		return who, errors.New("its user is in none of team.oidc.allowedGroups")
	}
	return who, nil
}

// HasClient reports whether toolgate has a client of its own at the provider, which LoginURL needs.
func (p *Provider) HasClient() bool { return p != nil && p.settings.ClientID != "" }

// Login is one person's way through the provider in a browser. State, Nonce and Verifier must be random.
type Login struct {
	RedirectURL, State, Nonce, Verifier string
}

func (p *Provider) oauth(ctx context.Context, redirectURL string) (*oauth2.Config, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	return &oauth2.Config{ClientID: p.settings.ClientID, ClientSecret: p.secret, Endpoint: provider.Endpoint(), RedirectURL: redirectURL, Scopes: p.settings.Scopes}, nil
}

// LoginURL is where a browser goes to log in.
func (p *Provider) LoginURL(ctx context.Context, login Login) (string, error) {
	client, err := p.oauth(ctx, login.RedirectURL)
	if err != nil {
		return "", err
	}
	return client.AuthCodeURL(login.State, oidc.Nonce(login.Nonce), oauth2.S256ChallengeOption(login.Verifier)), nil
}

// FinishLogin redeems the code that the browser came back with. The caller has checked the state, and next calls [Directory.Admit].
func (p *Provider) FinishLogin(ctx context.Context, login Login, code string) (Identity, error) {
	client, err := p.oauth(ctx, login.RedirectURL)
	if err != nil {
		return Identity{}, err
	}
	tokens, err := client.Exchange(oidc.ClientContext(ctx, p.client), code, oauth2.VerifierOption(login.Verifier))
	if err != nil {
		return Identity{}, fmt.Errorf("the provider refused the login: %w", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, who, err := p.verify(ctx, raw, p.settings.ClientID)
	if err == nil && token.Nonce != login.Nonce {
		return Identity{}, errors.New("the provider's answer belongs to another login")
	}
	return who, err
}
