package team

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

const (
	metadataPath = "/.well-known/oauth-protected-resource"
	maxFormBytes = 64 << 10
)

// MetadataURL is where a client that is refused learns how to log in.
func (p *Provider) MetadataURL() string { return p.publicURL + metadataPath + "/mcp" }

// ResourceScopes are those that a client should ask for. A refresh token is the client's wish, and no need of the resource.
func (p *Provider) ResourceScopes() []string {
	return slices.DeleteFunc(slices.Clone(p.settings.Scopes), func(scope string) bool { return scope == "offline_access" })
}

// Mount adds the routes that MCP clients call to log in by themselves, each behind cors.
//
// With no client of its own, toolgate only points at the provider. With one, it stands in front as an authorization
// server that takes every MCP client there under that one id, once the person has agreed; see [Authorization].
// It issues no token: PKCE runs from the MCP client to the provider, and the provider knows a single redirect URI.
func (p *Provider) Mount(mux *http.ServeMux, cors func(http.Handler) http.Handler) {
	handle := func(method, path string, serve http.HandlerFunc) {
		mux.Handle(method+" "+path, cors(serve))
		mux.Handle("OPTIONS "+path, cors(http.NotFoundHandler()))
	}
	handle(http.MethodGet, metadataPath, p.describeResource)
	handle(http.MethodGet, metadataPath+"/mcp", p.describeResource)
	if p.HasClient() {
		handle(http.MethodGet, "/.well-known/oauth-authorization-server", p.describeServer)
		handle(http.MethodPost, "/oauth/register", p.register)
		handle(http.MethodPost, "/oauth/token", p.redeem)
	}
}

func (p *Provider) describeResource(w http.ResponseWriter, _ *http.Request) {
	server := p.settings.Issuer
	if p.HasClient() {
		server = p.publicURL
	}
	reply(w, http.StatusOK, oauthex.ProtectedResourceMetadata{
		Resource: p.resource(), ResourceName: "toolgate", AuthorizationServers: []string{server},
		ScopesSupported: p.ResourceScopes(), BearerMethodsSupported: []string{"header"},
	})
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}

func refuse(w http.ResponseWriter, status int, code, description string) {
	reply(w, status, map[string]string{"error": code, "error_description": description})
}

func (p *Provider) describeServer(w http.ResponseWriter, _ *http.Request) {
	type list = []string
	reply(w, http.StatusOK, struct {
		Issuer        string `json:"issuer"`
		Authorization string `json:"authorization_endpoint"`
		Token         string `json:"token_endpoint"`
		Registration  string `json:"registration_endpoint"`
		Scopes        list   `json:"scopes_supported"`
		Responses     list   `json:"response_types_supported"`
		Grants        list   `json:"grant_types_supported"`
		AuthMethods   list   `json:"token_endpoint_auth_methods_supported"`
		Challenges    list   `json:"code_challenge_methods_supported"`
		NamesIssuer   bool   `json:"authorization_response_iss_parameter_supported"`
		Documents     bool   `json:"client_id_metadata_document_supported"`
	}{
		p.publicURL, p.publicURL + AuthorizePath, p.publicURL + "/oauth/token", p.publicURL + "/oauth/register",
		p.settings.Scopes, list{"code"}, list{"authorization_code", "refresh_token"}, list{"none"}, list{"S256"}, true, p.documents.areAccepted(),
	})
}

// forResource asks for a token that is for this server. Providers with an audience of their own refuse the standard way.
func (p *Provider) forResource(form url.Values) url.Values {
	if p.settings.Audience == "" {
		form.Set("resource", p.resource())
	} else {
		form.Set("audience", p.settings.Audience)
	}
	return form
}

func pick(from url.Values, names ...string) url.Values {
	picked := url.Values{}
	for _, name := range names {
		if from.Has(name) {
			picked.Set(name, from.Get(name))
		}
	}
	return picked
}

// redeem passes on the two grants that need a person to have logged in. Any other would borrow toolgate's secret.
func (p *Provider) redeem(w http.ResponseWriter, req *http.Request) {
	req.Body = http.MaxBytesReader(w, req.Body, maxFormBytes)
	var form url.Values
	grant := req.PostFormValue("grant_type")
	switch {
	case grant == "authorization_code" && req.PostForm.Get("code_verifier") != "":
		form = pick(req.PostForm, "grant_type", "code", "code_verifier")
		form.Set("redirect_uri", p.publicURL+CallbackPath)
	case grant == "refresh_token":
		form = pick(req.PostForm, "grant_type", "refresh_token")
	default:
		refuse(w, http.StatusBadRequest, "unsupported_grant_type", "use authorization_code with PKCE, or refresh_token")
		return
	}
	response, err := p.postToken(req, p.forResource(form))
	if err != nil {
		refuse(w, http.StatusBadGateway, "temporarily_unavailable", "the identity provider cannot be reached")
		return
	}
	defer response.Body.Close()
	var answer map[string]json.RawMessage
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer) != nil {
		refuse(w, http.StatusBadGateway, "server_error", "the identity provider answered "+response.Status)
		return
	}
	delete(answer, "id_token") // it names another issuer than the one that the client knows
	reply(w, response.StatusCode, answer)
}

func (p *Provider) postToken(req *http.Request, form url.Values) (*http.Response, error) {
	provider, err := p.discover(req.Context())
	if err != nil {
		return nil, err
	}
	inHeader := provider.endpoint.AuthStyle == oauth2.AuthStyleInHeader
	if !inHeader {
		form.Set("client_id", p.settings.ClientID)
		if p.secret != "" {
			form.Set("client_secret", p.secret)
		}
	}
	post, err := http.NewRequestWithContext(req.Context(), http.MethodPost, provider.endpoint.TokenURL, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	if inHeader {
		post.SetBasicAuth(url.QueryEscape(p.settings.ClientID), url.QueryEscape(p.secret))
	}
	post.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	post.Header.Set("Accept", "application/json")
	return p.client.Do(post)
}
