package team

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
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
func (r Repository) Credential() string { return gitCredential(r.URL.Host) }

func gitCredential(host string) string { return "git:" + host }

// GitLogin picks the login for a host from a user's credentials.
func GitLogin(credentials map[string]string, host string) (user, password string, err error) {
	credential := credentials[gitCredential(host)]
	if credential == "" {
		return "", "", fmt.Errorf("it wants the user's own token, which they can add as %s under Credentials in toolgate's console", gitCredential(host))
	}
	if user, token, isPaired := strings.Cut(credential, ":"); isPaired {
		return user, token, nil
	}
	return "oauth2", credential, nil
}
