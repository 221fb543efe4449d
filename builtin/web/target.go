package web

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/toolgate/toolgate/tool/effect"
)

const maxURL = 8192

// target is a URL in the one spelling that is both judged and requested.
type target struct {
	*url.URL
	// private is set when the host may have a private address: the settings list it, or it is local.
	private bool
	// local is the port of a service on this machine's loopback that the settings do not list, and which is asked about by its port.
	local uint16
}

// parseTarget takes a local service for one only if mayBeLocal is set.
func parseTarget(text string, privateHosts []string, mayBeLocal bool) (target, error) {
	if len(text) > maxURL {
		return target{}, fmt.Errorf("the URL is longer than %d bytes", maxURL)
	}
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return target{}, fmt.Errorf("the URL is not valid: %w", withoutURL(err))
	}
	isWeb := u.Scheme == "http" || u.Scheme == "https"
	if !isWeb || u.Host == "" {
		return target{}, fmt.Errorf("%.200q is not a full URL that starts with https:// or http://", text)
	}
	host, err := normalHost(u.Hostname())
	if err != nil {
		return target{}, err
	}
	port := u.Port()
	private := slices.ContainsFunc(privateHosts, func(entry string) bool { return lists(entry, host, portOf(u)) })
	var local uint16
	number, _ := strconv.ParseUint(portOf(u), 10, 16)
	if !private && mayBeLocal && isLoopback(host) && number != 0 {
		private, local = true, uint16(number)
	}
	if u.Scheme == "http" && !private {
		u.Scheme = "https"
		if port == "80" {
			port = ""
		}
	}
	u.Host = strings.TrimSuffix(net.JoinHostPort(host, port), ":")
	u.User, u.Fragment, u.RawFragment = nil, "", ""
	u.RawQuery = escapeQuery(u.RawQuery)
	return target{u, private, local}, nil
}

// escapeQuery escapes what a browser would. Go sends a query as it is written, and servers refuse such bytes.
func escapeQuery(query string) string {
	var escaped []byte
	for _, c := range []byte(query) {
		if c > '~' || strings.IndexByte(` "<>`, c) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// isLoopback leaves out names under localhost, which a resolver may answer with any address.
func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback() || address.IsUnspecified()
}

func (t target) effect() effect.Effect {
	if t.local != 0 {
		return effect.Reaches(t.Hostname(), t.local)
	}
	return effect.Effect{Kind: effect.Reach, Name: t.Hostname()}
}

func portOf(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "http":
		return "80"
	}
	return "443"
}

// lists reports whether an entry of allowPrivateHosts, a host with an optional port, names this one.
func lists(entry, host, port string) bool {
	if name, only, err := net.SplitHostPort(entry); err == nil && only == port {
		entry = name
	}
	listed, err := normalHost(strings.Trim(entry, "[]"))
	return err == nil && listed == host
}

// normalHost gives a host in lower-case ASCII with no final dot, or an address in its usual form.
func normalHost(host string) (string, error) {
	name := host
	if !strings.Contains(host, ":") {
		var err error
		// As in browsers, underscores and doubled hyphens pass.
		name, err = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false)).ToASCII(host)
		if err != nil {
			return "", fmt.Errorf("%.200q is not a valid host name", host)
		}
		name = strings.TrimSuffix(name, ".")
	}
	if address, err := netip.ParseAddr(name); err == nil && address.Zone() == "" {
		return address.Unmap().String(), nil
	}
	labels := strings.Split(name, ".")
	if slices.Contains(labels, "") || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return "", fmt.Errorf("%.200q is not a valid host name", host)
	}
	// Resolvers and proxies read 127.1 and 0x7f000001 as addresses, which no rule would recognise.
	if last := labels[len(labels)-1]; strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return "", fmt.Errorf("%.200q is not a valid host; write an address as four decimal numbers", host)
	}
	return name, nil
}

// withoutURL drops the URL that net/url and net/http repeat in their errors.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
