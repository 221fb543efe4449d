package team

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/sandbox/confine"
)

// Repository is one that the admin lists. Git reaches it through the server,
// which adds the user's credential on the way, so that no process of theirs ever holds it.
type Repository struct {
	URL *url.URL
	// Dir is relative to the workspace.
	Dir string
}

// Repositories checks the settings' list, and puts each folder before those inside it: git clones only into an empty one.
func Repositories(listed []config.Repository) (repositories []Repository, err error) {
	for _, entry := range listed {
		address, err := url.Parse(strings.TrimSuffix(entry.URL, "/"))
		if err != nil || !isWebURL(address) || address.User != nil {
			return nil, fmt.Errorf("team.repositories: entry %d needs an https:// URL with no user or password in it", len(repositories)+1)
		}
		dir := cmp.Or(entry.Dir, strings.TrimSuffix(path.Base(address.Path), ".git"))
		if !filepath.IsLocal(dir) {
			return nil, fmt.Errorf("team.repositories: the dir %q is not inside the workspace", dir)
		}
		dir = filepath.Clean(dir)
		if slices.ContainsFunc(repositories, func(r Repository) bool { return r.Dir == dir }) {
			return nil, fmt.Errorf("team.repositories: two entries would be cloned into %q; give one another dir", dir)
		}
		repositories = append(repositories, Repository{address, dir})
	}
	slices.SortFunc(repositories, func(a, b Repository) int { return strings.Compare(path.Join("/", a.Dir), path.Join("/", b.Dir)) })
	return repositories, nil
}

func isWebURL(address *url.URL) bool {
	return address.Host != "" && (address.Scheme == "https" || address.Scheme == "http")
}

// Credential is the name under which a user stores their token for the repository's host, as TOKEN or USER:TOKEN.
func (r Repository) Credential() string { return "git:" + r.URL.Host }

// relayPath is the repository's path at [confine.ServicesHost].
func (r Repository) relayPath() string {
	return "/" + r.URL.Scheme + "/" + r.URL.Host + r.URL.EscapedPath()
}

// GitEnv returns the variables that lead git to the relay.
func GitEnv(repositories []Repository) []string {
	env := []string{"GIT_TERMINAL_PROMPT=0", fmt.Sprint("GIT_CONFIG_COUNT=", len(repositories))}
	for i, r := range repositories {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=url.http://%s%s.insteadOf", i, confine.ServicesHost, r.relayPath()), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, r.URL))
	}
	return env
}

// RelayGit passes on a request of git's, and nothing else that the credential might be good for.
func RelayGit(w http.ResponseWriter, req *http.Request, repositories []Repository, credentials func(context.Context) (map[string]string, error)) {
	for _, r := range repositories {
		service := strings.TrimPrefix(req.URL.EscapedPath(), r.relayPath()+"/")
		switch service {
		case "info/refs", "git-upload-pack", "git-receive-pack":
			known, err := credentials(req.Context())
			if err != nil {
				http.Error(w, "toolgate could not read your credentials; try again", http.StatusServiceUnavailable)
				return
			}
			r.relay(w, req, service, known[r.Credential()])
			return
		}
	}
	// insteadOf also catches other repositories whose URL begins like a listed one. Send git back to those, with no credential.
	scheme, rest, _ := strings.Cut(strings.TrimPrefix(req.URL.RequestURI(), "/"), "/")
	http.Redirect(w, req, scheme+"://"+rest, http.StatusTemporaryRedirect)
}

func (r Repository) relay(w http.ResponseWriter, req *http.Request, service, credential string) {
	proxy := httputil.ReverseProxy{
		FlushInterval: -1,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL, p.Out.Host, p.Out.Header = r.URL.JoinPath(service), "", http.Header{}
			p.Out.URL.RawQuery = pick(req.URL.Query(), "service").Encode()
			for _, name := range []string{"Accept", "Accept-Encoding", "Content-Type", "Content-Encoding", "Git-Protocol", "User-Agent"} {
				if value := req.Header.Get(name); value != "" {
					p.Out.Header.Set(name, value)
				}
			}
			if user, token, paired := strings.Cut(credential, ":"); paired {
				p.Out.SetBasicAuth(user, token)
			} else if credential != "" {
				p.Out.SetBasicAuth("oauth2", credential)
			}
		},
		ModifyResponse: func(response *http.Response) error {
			response.Header.Del("Set-Cookie")
			if response.StatusCode != http.StatusUnauthorized {
				return nil
			}
			return fmt.Errorf("it wants the user's own token, which they can add as %s under Credentials in toolgate's console", r.Credential())
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, r.URL.Host+": "+err.Error(), http.StatusForbidden)
		},
	}
	if req.Method != http.MethodGet && req.Method != http.MethodPost {
		http.Error(w, "only git's requests are relayed", http.StatusMethodNotAllowed)
		return
	}
	proxy.ServeHTTP(w, req)
}
