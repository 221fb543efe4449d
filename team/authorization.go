package team

import (
	"context"
	"errors"
	"maps"
	"net/url"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// A browser opens these in an MCP client's login: the first to ask the person, and the second on its way back from the provider.
const (
	AuthorizePath = "/oauth/authorize"
	CallbackPath  = "/oauth/callback"
)

// maxReturnBytes lets an encrypted [Return] fit in a cookie.
const maxReturnBytes = 2800

// Authorization is an MCP client's request for a login, found to be in order.
//
// The provider sees only toolgate's client, and lets it in unasked if the person has ever logged in there.
// So it is for toolgate to ask the person whether this client may act for them.
type Authorization struct {
	Client Client
	Return Return
	// Scopes are what the provider will be asked for.
	Scopes []string
	// OnDevice is set if the code goes to a program on the person's machine, which could claim to be any client.
	OnDevice bool

	challenge string
}

// Return is the way back to an MCP client.
type Return struct {
	URI   string `json:"uri"`
	State string `json:"state,omitempty"`
}

// ReadAuthorization checks the query with which a client has sent a browser to [AuthorizePath].
func (p *Provider) ReadAuthorization(ctx context.Context, query url.Values) (*Authorization, error) {
	back := Return{URI: query.Get("redirect_uri"), State: query.Get("state")}
	switch {
	case !p.mayRedirect(back.URI):
		return nil, errRedirect
	case query.Get("code_challenge") == "" || query.Get("code_challenge_method") != "S256":
		return nil, errors.New("the client must use PKCE with S256")
	case len(rawjson.Encode(back)) > maxReturnBytes:
		return nil, errors.New("the client's state and redirect_uri are too long")
	}
	client, err := p.findClient(ctx, query.Get("client_id"), back.URI)
	if err != nil {
		return nil, err
	}
	return &Authorization{
		Client: client, Return: back, Scopes: p.settings.Scopes,
		OnDevice: staysOnDevice(back.URI), challenge: query.Get("code_challenge"),
	}, nil
}

// AuthorizationURL is where the browser goes once the person has agreed. It comes back to [CallbackPath] with state.
func (p *Provider) AuthorizationURL(ctx context.Context, asked *Authorization, state string) (string, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return "", errors.New("the identity provider cannot be reached; try again")
	}
	more := p.forResource(url.Values{"code_challenge": {asked.challenge}, "code_challenge_method": {"S256"}})
	return p.oauth(provider, p.publicURL+CallbackPath).AuthCodeURL(state) + "&" + more.Encode(), nil
}

// ReturnURL takes the code or the error in outcome to the client.
func (p *Provider) ReturnURL(back Return, outcome url.Values) (string, error) {
	to, err := url.Parse(back.URI)
	if err != nil {
		return "", errRedirect
	}
	query := to.Query()
	maps.Copy(query, pick(outcome, "code", "error", "error_description"))
	if back.State != "" {
		query.Set("state", back.State)
	}
	query.Set("iss", p.publicURL)
	to.RawQuery = query.Encode()
	return to.String(), nil
}
