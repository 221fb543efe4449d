package relay

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/tool/effect"
)

// remote is a repository elsewhere. For SSH, its path is the one that the server is given.
type remote struct {
	scheme, user, host, port, path string
	// alias is what the project calls it, such as origin, or "".
	alias string
}

// isPlain admits what can be no option, and means the same to a person, a rule and a shell.
var isPlain = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w~/][\w.:@~+/%= -]*$`) })

// parseRemote reads a URL, or SSH's short form user@host:path.
func parseRemote(text string) (remote, error) {
	if host, path, ok := strings.Cut(text, ":"); ok && !strings.Contains(host, "/") && !strings.HasPrefix(path, "//") {
		return sshRemote(host, "", path)
	}
	u, err := url.Parse(text)
	if err != nil {
		return remote{}, errors.Unwrap(err) // the URL in it may hold a password
	}
	r := remote{scheme: u.Scheme, user: u.User.Username(), host: strings.ToLower(u.Hostname()), port: u.Port(), path: u.Path}
	if r.scheme != "ssh" {
		r.path = u.EscapedPath()
	}
	return r, r.check()
}

func sshRemote(destination, port, path string) (remote, error) {
	r := remote{scheme: "ssh", host: strings.ToLower(destination), port: port, path: path}
	if at := strings.LastIndexByte(destination, '@'); at >= 0 {
		r.user, r.host = destination[:at], r.host[at+1:]
	}
	return r, r.check()
}

func (r remote) check() error {
	unescaped, _ := url.PathUnescape(r.path)
	climbs := strings.Contains("/"+unescaped+"/", "/../")
	isUsable := slices.Contains([]string{"https", "http", "ssh"}, r.scheme) && !climbs && strings.Trim(r.port, "0123456789") == ""
	isUserPlain := r.scheme != "ssh" || isPlain().MatchString(cmp.Or(r.user, "none"))
	if !isUsable || !isUserPlain || !isPlain().MatchString(r.host) || !isPlain().MatchString(cmp.Or(r.path, "/")) {
		return fmt.Errorf("toolgate does not carry git's traffic to %.200q", r.host+":"+r.path)
	}
	return nil
}

// name is the same for a repository's HTTPS and SSH URLs, as in github.com/acme/shop.
func (r remote) name() string {
	host := r.host
	if r.port != "" && r.port != r.usualPort() {
		host += ":" + r.port
	}
	return path.Join(host, strings.TrimSuffix(strings.TrimRight(r.path, "/"), ".git"))
}

func (r remote) usualPort() string {
	return map[string]string{"https": "443", "http": "80", "ssh": "22"}[r.scheme]
}

// isSameAs reports whether reaching r is reaching the project's remote own, as the same user.
func (r remote) isSameAs(own remote) bool {
	isOtherUser := r.scheme == "ssh" && r.user != own.user && r.user != "git"
	isDowngrade := r.scheme == "http" && own.scheme != "http"
	return strings.EqualFold(r.name(), own.name()) && !isOtherUser && !isDowngrade
}

// url has no password.
func (r remote) url() string {
	host := strings.TrimSuffix(net.JoinHostPort(r.host, r.port), ":")
	if r.user != "" {
		host = url.User(r.user).String() + "@" + host
	}
	return r.scheme + "://" + host + strings.TrimRight(r.path, "/")
}

func (r remote) portNumber() uint16 {
	port, _ := strconv.ParseUint(cmp.Or(r.port, r.usualPort()), 10, 16)
	return uint16(port)
}

// reach is the connection that the remote takes.
func (r remote) reach() effect.Effect {
	reach := effect.Reaches(r.host, r.portNumber())
	reach.How = effect.Watched
	return reach
}

func (r remote) effect(kind effect.Kind) effect.Effect {
	return effect.Effect{Kind: kind, How: effect.Watched, Name: r.name(), Remote: &effect.Remote{Host: r.reach().Name}}
}
