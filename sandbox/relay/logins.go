package relay

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/http/httpproxy"

	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/sandbox/confine"
)

// logins is where credentials for HTTP come from: the person's own tools, or a team's vault.
type logins interface {
	// remotes are the project's own.
	remotes() []remote
	// route says how a remote is reached, before any login.
	route(ctx context.Context, to remote) (*route, error)
	// authorization returns the header for a remote that has asked for one, or "" if there is no login for it.
	authorization(ctx context.Context, to remote) (string, error)
}

// route is the way to one remote.
type route struct {
	transport *http.Transport
	// header is added to each request, and may hold a login.
	header http.Header
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func newTransport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableCompression = true
	return transport
}

// teamLogins are those that a team's user has stored, for the repositories that the admin lists.
type teamLogins struct{ *confine.Isolation }

func (t teamLogins) remotes() (listed []remote) {
	for _, text := range t.Repositories() {
		if r, err := parseRemote(text); err == nil {
			r.alias = "origin"
			listed = append(listed, r)
		}
	}
	return listed
}

func (teamLogins) route(context.Context, remote) (*route, error) {
	return &route{transport: newTransport(), header: http.Header{}}, nil
}

func (t teamLogins) authorization(ctx context.Context, to remote) (string, error) {
	user, password, err := t.GitLogin(ctx, strings.TrimSuffix(net.JoinHostPort(to.host, to.port), ":"))
	return basic(user, password), err
}

// person has the logins of whoever runs toolgate, as their own git would find them.
type person struct {
	host
	// repository is the project's, if it has one, and config what that held before any command ran.
	repository gitrepo.Repository
	config     gitrepo.Config
	own        []remote
}

func newPerson(h host, workdirs []string) *person {
	p := &person{host: h}
	for i, dir := range workdirs {
		repository, ok := gitrepo.Find(dir)
		if !ok {
			continue
		}
		config, _ := repository.Config() // what git cannot read has no remotes
		files, included := repository.Included(h.env.Get("HOME"))
		if i == 0 {
			p.repository, p.config = repository, slices.Concat(config, included)
		}
		// An earlier command may have put a remote in such a file, with nobody asked.
		if slices.ContainsFunc(files, h.isWritable) {
			p.own = append(p.own, remotesIn(config)...)
		} else if files != nil || slices.ContainsFunc(config, isRemoteURL) {
			p.own = append(p.own, h.remotesOf(repository)...)
		}
	}
	return p
}

func isRemoteURL(e gitrepo.Entry) bool {
	return e.Section == "remote" && (e.Key == "url" || e.Key == "pushurl")
}

// remotesIn takes the URLs as one file spells them.
func remotesIn(config gitrepo.Config) (remotes []remote) {
	for _, entry := range config {
		if r, err := parseRemote(entry.Value); isRemoteURL(entry) && err == nil {
			r.alias = entry.Subsection
			remotes = append(remotes, r)
		}
	}
	return remotes
}

// remotesOf asks git, which follows includes and rewrites URLs by insteadOf.
func (h host) remotesOf(repository gitrepo.Repository) (remotes []remote) {
	for line := range strings.Lines(h.output(context.Background(), "", "git", "--git-dir", repository.GitDir, "remote", "-v")) {
		alias, rest, _ := strings.Cut(line, "\t")
		address, _, _ := strings.Cut(rest, " (")
		if r, err := parseRemote(address); err == nil {
			r.alias = alias
			remotes = append(remotes, r)
		}
	}
	return remotes
}

func (p *person) remotes() []remote { return p.own }

// git runs the person's git. The project's own config counts only while it names no program that it did not at first.
func (p *person) git(ctx context.Context, input string, args ...string) string {
	now, err := p.repository.Config()
	_, included := p.repository.Included(p.env.Get("HOME"))
	now = append(now, included...)
	isNewProgram := func(e gitrepo.Entry) bool { return e.Power() == gitrepo.Runs && !slices.Contains(p.config, e) }
	if p.repository.GitDir != "" && err == nil && !slices.ContainsFunc(now, isNewProgram) {
		args = append([]string{"--git-dir", p.repository.GitDir}, args...)
	}
	return p.output(ctx, input, "git", args...)
}

func (p *person) setting(ctx context.Context, name string) string {
	return p.git(ctx, "", "config", "--get", name)
}

// path is setting for one that may start with ~.
func (p *person) path(ctx context.Context, name string) string {
	return p.git(ctx, "", "config", "--type=path", "--get", name)
}

// route follows git's http settings for the URL.
func (p *person) route(ctx context.Context, to remote) (*route, error) {
	settings := map[string]string{}
	for line := range strings.Lines(p.git(ctx, "", "config", "--get-urlmatch", "http", to.url())) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[strings.TrimPrefix(name, "http.")] = value
	}
	r := &route{transport: p.transport(settings["proxy"]), header: http.Header{}}
	if name, value, ok := strings.Cut(settings["extraheader"], ":"); ok {
		r.header.Set(name, strings.TrimSpace(value))
	}
	file := func(variable, setting string) string {
		if rest, ok := strings.CutPrefix(settings[setting], "~/"); ok {
			return cmp.Or(p.env.Get(variable), p.env.Get("HOME")+"/"+rest)
		}
		return cmp.Or(p.env.Get(variable), settings[setting])
	}
	verify, isSet := settings["sslverify"]
	if isSet {
		verify = p.git(ctx, "", "config", "--type=bool", "--get-urlmatch", "http.sslVerify", to.url())
	}
	config := &tls.Config{InsecureSkipVerify: verify == "false" || p.env.Get("GIT_SSL_NO_VERIFY") != ""}
	if name := file("GIT_SSL_CAINFO", "sslcainfo"); name != "" {
		authorities, err := os.ReadFile(name)
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("http.sslCAInfo: %w", cmp.Or(err, errors.New("it holds no certificate")))
		}
	}
	if name := file("GIT_SSL_CERT", "sslcert"); name != "" {
		certificate, err := tls.LoadX509KeyPair(name, cmp.Or(file("GIT_SSL_KEY", "sslkey"), name))
		if err != nil {
			return nil, fmt.Errorf("http.sslCert: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	r.transport.TLSClientConfig = config
	return r, nil
}

// transport goes through the proxy that is named, or else that of the person's variables.
func (p *person) transport(proxy string) *http.Transport {
	get := func(name string) string { return cmp.Or(p.env.Get(name), p.env.Get(strings.ToUpper(name))) }
	choose := (&httpproxy.Config{
		HTTPProxy: cmp.Or(proxy, get("http_proxy"), get("all_proxy")), HTTPSProxy: cmp.Or(proxy, get("https_proxy"), get("all_proxy")), NoProxy: get("no_proxy"),
	}).ProxyFunc()
	transport := newTransport()
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return choose(r.URL) }
	return transport
}

// authorization asks git's credential helpers, and then gh.
func (p *person) authorization(ctx context.Context, to remote) (string, error) {
	fields := map[string]string{}
	for line := range strings.Lines(p.git(ctx, "url="+to.url()+"\n", "-c", "credential.interactive=false", "credential", "fill")) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		fields[name] = value
	}
	if fields["password"] != "" {
		return basic(fields["username"], fields["password"]), nil
	}
	if to.scheme != "https" || to.port != "" {
		return "", nil
	}
	if token := p.ghToken(ctx, to.host); token != "" {
		return basic("x-access-token", token), nil
	}
	return "", nil
}

// ghToken returns gh's login for a host, or "". gh would hand any host the token in GH_ENTERPRISE_TOKEN, so it must know the host.
func (p *person) ghToken(ctx context.Context, host string) string {
	if host != "github.com" && !slices.Contains(p.ghHosts(), host) {
		return ""
	}
	return p.output(ctx, "", "gh", "auth", "token", "--hostname", host)
}

// ghHosts lists those that gh has been told of.
func (p *person) ghHosts() (hosts []string) {
	dir := cmp.Or(p.env.Get("GH_CONFIG_DIR"), filepath.Join(cmp.Or(p.env.Get("XDG_CONFIG_HOME"), filepath.Join(p.env.Get("HOME"), ".config")), "gh"))
	text, _ := os.ReadFile(filepath.Join(dir, "hosts.yml")) // there is none before the first login
	var known map[string]struct{}
	_ = yaml.Unmarshal(text, &known)
	hosts = slices.Sorted(maps.Keys(known))
	if named := p.env.Get("GH_HOST"); named != "" && !slices.Contains(hosts, named) {
		hosts = append(hosts, named)
	}
	return hosts
}
