package team

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
)

const (
	// registeredPrefix starts the id of a client that has registered. The rest is its metadata, so no replica has to store it.
	// It needs no signature, since anyone may register anything that the id could say.
	registeredPrefix = "mcp-"
	maxClientIDBytes = 2000
)

// Client is what an MCP client says about itself (RFC 7591).
type Client struct {
	ID           string   `json:"client_id,omitempty"`
	Name         string   `json:"client_name,omitempty"`
	RedirectURIs []string `json:"redirect_uris"`
	// Publisher is the host that serves the client's metadata document. It is "" for any other client.
	Publisher string `json:"-"`
}

func (p *Provider) register(w http.ResponseWriter, req *http.Request) {
	var client Client
	if err := json.NewDecoder(io.LimitReader(req.Body, maxFormBytes)).Decode(&client); err != nil {
		refuse(w, http.StatusBadRequest, "invalid_client_metadata", "the body must be a JSON object of at most 64 KiB, with a list of redirect_uris")
		return
	}
	// A client may offer several ways back, such as a desktop's and a web site's, and needs only one.
	client.RedirectURIs = slices.DeleteFunc(client.RedirectURIs, func(uri string) bool { return !p.mayRedirect(uri) })
	metadata := rawjson.Encode(Client{Name: client.Name, RedirectURIs: client.RedirectURIs})
	client.ID = registeredPrefix + base64.RawURLEncoding.EncodeToString(metadata)
	switch {
	case len(client.RedirectURIs) == 0:
		refuse(w, http.StatusBadRequest, "invalid_redirect_uri", errRedirect.Error())
	case len(client.ID) > maxClientIDBytes:
		refuse(w, http.StatusBadRequest, "invalid_client_metadata", "client_name and redirect_uris are too long")
	default:
		reply(w, http.StatusCreated, struct {
			Client
			AuthMethod string `json:"token_endpoint_auth_method"`
		}{client, "none"})
	}
}

// findClient returns the client with an id, if it has registered the redirect URI.
func (p *Provider) findClient(ctx context.Context, id, redirectURI string) (client Client, err error) {
	switch {
	case id == p.settings.ClientID:
		// A client may be set up with toolgate's own id in advance. It then has no name.
		return Client{ID: id}, nil
	case len(id) > maxClientIDBytes:
		err = errUnknownClient
	case strings.HasPrefix(id, "https://"):
		client, err = p.documents.get(ctx, id)
	default:
		client, err = registeredClient(id)
	}
	if err != nil {
		return Client{}, err
	}
	if !slices.ContainsFunc(client.RedirectURIs, func(registered string) bool { return sameRedirect(registered, redirectURI) }) {
		return Client{}, fmt.Errorf("the client has not registered the redirect_uri %.200q", redirectURI)
	}
	return client, nil
}

var errUnknownClient = errors.New("the client_id is not known here; clear the client's login to this server, so that it registers again")

func registeredClient(id string) (Client, error) {
	encoded, hasPrefix := strings.CutPrefix(id, registeredPrefix)
	metadata, err := base64.RawURLEncoding.DecodeString(encoded)
	var client Client
	if !hasPrefix || err != nil || json.Unmarshal(metadata, &client) != nil {
		return Client{}, errUnknownClient
	}
	client.ID = id
	return client, nil
}

var errRedirect = errors.New("the redirect_uri must be on loopback, be Cursor's, or be listed in team.oidc.redirectURIs")

// mayRedirect keeps a code from going to a stranger's site, even if the person is talked into agreeing.
func (p *Provider) mayRedirect(uri string) bool {
	return staysOnDevice(uri) || slices.Contains(p.settings.RedirectURIs, uri)
}

// staysOnDevice reports whether a redirect URI leads to a program on the person's own machine.
// Not every private scheme does: some open a web address in a browser.
func staysOnDevice(uri string) bool {
	to, err := url.Parse(uri)
	if err != nil || to.User != nil || strings.Contains(uri, "#") {
		return false
	}
	isCursor := to.Scheme == "cursor" && to.Host == "anysphere.cursor-mcp"
	return isCursor || isLoopback(to)
}

func isLoopback(to *url.URL) bool {
	address, _ := netip.ParseAddr(to.Hostname()) // a name is no loopback address
	return to.Scheme == "http" && (to.Hostname() == "localhost" || address.IsLoopback())
}

// sameRedirect compares exactly, but for the port on loopback, which a client picks at each login (RFC 8252, section 7.3).
func sameRedirect(registered, asked string) bool {
	return withoutLoopbackPort(registered) == withoutLoopbackPort(asked)
}

func withoutLoopbackPort(uri string) string {
	to, err := url.Parse(uri)
	if err != nil || !isLoopback(to) {
		return uri
	}
	return strings.Replace(uri, to.Host, strings.TrimSuffix(to.Host, ":"+to.Port()), 1)
}
