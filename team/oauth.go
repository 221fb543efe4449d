package team

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

const (
	metadataPath = "/.well-known/oauth-protected-resource"
	callbackPath = "/oauth/callback"
	maxFormBytes = 64 << 10
	badRedirect  = "the redirect_uri must be on loopback, or listed in team.oidc.redirectURIs"
)

// MetadataURL is where a client that is refused learns how to log in.
func (p *Provider) MetadataURL() string { return p.publicURL + metadataPath + "/mcp" }

// Mount adds the routes by which MCP clients log in by themselves.
//
// With no client of its own, toolgate only points at the provider. With one, it stands in front as
// an authorization server that registers anyone as that client. It keeps nothing and issues no token:
// PKCE runs from the MCP client to the provider, and the provider knows a single redirect URI.
func (p *Provider) Mount(mux *http.ServeMux) {
	server := p.settings.Issuer
	if p.HasClient() {
		server = p.publicURL
		mux.HandleFunc("GET /.well-known/oauth-authorization-server", p.describeServer)
		mux.HandleFunc("POST /oauth/register", p.register)
		mux.HandleFunc("GET /oauth/authorize", p.authorize)
		mux.HandleFunc("GET "+callbackPath, p.callback)
		mux.HandleFunc("POST /oauth/token", p.redeem)
	}
	// A refresh token is the client's wish, and no need of the resource.
	scopes := slices.DeleteFunc(slices.Clone(p.settings.Scopes), func(scope string) bool { return scope == "offline_access" })
	describe := func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, oauthex.ProtectedResourceMetadata{
			Resource: p.resource(), ResourceName: "toolgate", AuthorizationServers: []string{server},
			ScopesSupported: scopes, BearerMethodsSupported: []string{"header"},
		})
	}
	mux.HandleFunc("GET "+metadataPath, describe)
	mux.HandleFunc("GET "+metadataPath+"/mcp", describe)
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
	}{
		p.publicURL, p.publicURL + "/oauth/authorize", p.publicURL + "/oauth/token", p.publicURL + "/oauth/register",
		p.settings.Scopes, list{"code"}, list{"authorization_code", "refresh_token"}, list{"none"}, list{"S256"}, true,
	})
}

// mayRedirect keeps a code from going to a stranger's site, with the consent that the person once gave toolgate.
func (p *Provider) mayRedirect(uri string) bool {
	to, err := url.Parse(uri)
	if err != nil {
		return false
	}
	address, _ := netip.ParseAddr(to.Hostname())
	onLoopback := to.Hostname() == "localhost" || address.IsLoopback()
	isLocalApp := to.Scheme == "http" && to.User == nil && onLoopback
	return isLocalApp || slices.Contains(p.settings.RedirectURIs, uri)
}

func (p *Provider) register(w http.ResponseWriter, req *http.Request) {
	var client struct {
		ID         string   `json:"client_id"`
		Redirects  []string `json:"redirect_uris"`
		AuthMethod string   `json:"token_endpoint_auth_method"`
	}
	if json.NewDecoder(io.LimitReader(req.Body, maxFormBytes)).Decode(&client) != nil || !slices.ContainsFunc(client.Redirects, p.mayRedirect) {
		refuse(w, http.StatusBadRequest, "invalid_redirect_uri", badRedirect)
		return
	}
	client.ID, client.AuthMethod = p.settings.ClientID, "none"
	reply(w, http.StatusCreated, client)
}

func (p *Provider) authorize(w http.ResponseWriter, req *http.Request) {
	asked := req.URL.Query()
	provider, err := p.discover(req.Context())
	switch {
	case !p.mayRedirect(asked.Get("redirect_uri")):
		refuse(w, http.StatusBadRequest, "invalid_request", badRedirect)
	case asked.Get("code_challenge") == "" || asked.Get("code_challenge_method") != "S256":
		refuse(w, http.StatusBadRequest, "invalid_request", "PKCE with S256 is required")
	case err != nil:
		refuse(w, http.StatusBadGateway, "temporarily_unavailable", "the identity provider cannot be reached")
	default:
		back := url.Values{"redirect_uri": asked["redirect_uri"], "state": asked["state"]}
		to := p.oauth(provider, p.publicURL+callbackPath).AuthCodeURL(base64.RawURLEncoding.EncodeToString([]byte(back.Encode())))
		http.Redirect(w, req, to+"&"+p.forResource(pick(asked, "code_challenge", "code_challenge_method")).Encode(), http.StatusFound)
	}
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

func (p *Provider) callback(w http.ResponseWriter, req *http.Request) {
	// What does not decode has no redirect URI.
	state, _ := base64.RawURLEncoding.DecodeString(req.FormValue("state"))
	back, _ := url.ParseQuery(string(state))
	to, err := url.Parse(back.Get("redirect_uri"))
	if err != nil || !p.mayRedirect(back.Get("redirect_uri")) {
		refuse(w, http.StatusBadRequest, "invalid_request", badRedirect)
		return
	}
	query := to.Query()
	maps.Copy(query, pick(req.Form, "code", "error", "error_description"))
	maps.Copy(query, pick(back, "state"))
	query.Set("iss", p.publicURL)
	to.RawQuery = query.Encode()
	http.Redirect(w, req, to.String(), http.StatusFound)
}

// redeem passes on the two grants that need a person to have logged in. Any other would borrow toolgate's secret.
func (p *Provider) redeem(w http.ResponseWriter, req *http.Request) {
	req.Body = http.MaxBytesReader(w, req.Body, maxFormBytes)
	var form url.Values
	grant := req.PostFormValue("grant_type")
	switch {
	case grant == "authorization_code" && req.PostForm.Get("code_verifier") != "":
		form = pick(req.PostForm, "grant_type", "code", "code_verifier")
		form.Set("redirect_uri", p.publicURL+callbackPath)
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
