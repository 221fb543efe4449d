package policy

import (
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// hostPattern is a host, * for all, or *.domain for all hosts under it. Any other * stays within one label.
// localhost:PORT is one service on this machine.
type hostPattern string

func parseHost(text string) (hostPattern, error) {
	text = strings.ToLower(strings.TrimSuffix(text, "."))
	if address, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return hostPattern(address.Unmap().String()), nil
	}
	if host, portText, _ := strings.Cut(text, ":"); host == "localhost" {
		if port, err := strconv.ParseUint(portText, 10, 16); err == nil {
			return hostPattern(effect.Reaches(host, uint16(port)).Name), nil
		}
	}
	if text == "" || strings.ContainsAny(text, "/:@ ?#") {
		return "", errors.New("a domain is a host name alone, with no scheme, port or path, as in domain:example.com; only localhost takes a port")
	}
	ascii, err := idna.Punycode.ToASCII(text)
	return hostPattern(ascii), err
}

func (h hostPattern) matches(host string) bool {
	if h == "*" {
		return true
	}
	if effect.IsLocalService(host) {
		return string(h) == host || slices.ContainsFunc([]string{"localhost", "127.0.0.1", "::1"}, h.matches)
	}
	host = strings.ToLower(strings.Trim(strings.TrimSuffix(host, "."), "[]"))
	pattern, anyDepth := strings.CutPrefix(string(h), "*.")
	want, got := strings.Split(pattern, "."), strings.Split(host, ".")
	if anyDepth {
		if len(got) <= len(want) {
			return false
		}
		got = got[len(got)-len(want):]
	}
	return slices.EqualFunc(want, got, func(w, label string) bool { return wildcard(w).matches(label) })
}

// hostRule returns the rule that matches a host. A service on this machine is allowed only by a rule with its port.
func (j *judge) hostRule(s *scope, host string) *rule {
	needsPort := s.verdict == Allow && effect.IsLocalService(host)
	return first(s.hosts, func(r *rule) bool { return r.host.matches(host) && (!needsPort || string(r.host) == host) })
}

// reachPermission judges a connection that a call declares.
func (j *judge) reachPermission(e *effect.Effect) Decision {
	r := j.hostRule(&j.granted, e.Name)
	switch {
	case e.How == effect.OwnServer:
		return allowed("The conversation's own servers need no permission.")
	case r == nil && effect.IsLocalService(e.Name):
		return j.noRule(e) // what allows the whole tool does not open this machine to it
	}
	return j.byRule(r, e)
}

// watchedReach judges a connection that a command is about to make from a private network.
func (j *judge) watchedReach(e *effect.Effect) Decision {
	if denied := j.objectionIn(&j.deny, e); denied.Verdict != "" {
		return denied
	}
	if listsHost(j.sandbox.Network.DeniedDomains, e.Name) && !j.restrictsOnly {
		return decided(Deny, "The setting sandbox.network.deniedDomains refuses %s.", j.describe(e))
	}
	wasApproved := j.met && slices.Contains(j.Effects, *e)
	if asked := j.objectionIn(&j.ask, e); asked.Verdict != "" && !wasApproved && j.Mode == tool.ModeContained {
		return asked
	}
	mayAsk := j.Mode == tool.ModeContained && !j.hasFixedHosts()
	switch {
	case j.restrictsOnly:
		return allowed("No rule matches.")
	case j.sandbox.HasAllowlist() && j.allowsHost(e.Name), !j.sandbox.HasAllowlist() && j.Mode != tool.ModeContained:
		return allowed("The sandbox's settings allow it.")
	case !mayAsk:
		return decided(Deny, "The sandbox blocked %s. A person can add the host to the setting sandbox.network.allowedDomains.", j.describe(e))
	case wasApproved:
		return allowed("A person has allowed it for this command.")
	}
	if r := j.hostRule(&j.granted, e.Name); r != nil {
		return r.decision()
	}
	return j.noRule(e)
}

// hasFixedHosts reports whether no answer can add to the hosts that the settings allow.
func (p *ruleset) hasFixedHosts() bool {
	network := p.sandbox.Network
	listedByAdmin := p.places.Boundary != nil && p.sandbox.HasAllowlist()
	return network.StrictAllowlist || network.AllowManagedDomainsOnly || listedByAdmin
}

func listsHost(domains []string, host string) bool {
	return slices.ContainsFunc(domains, func(domain string) bool {
		pattern, err := parseHost(domain)
		return err == nil && pattern.matches(host)
	})
}

// allowsHost reports whether allowedDomains, or one of WebFetch's domain rules, lists a host.
func (p *ruleset) allowsHost(host string) bool {
	network := p.sandbox.Network
	return listsHost(network.AllowedDomains, host) || slices.ContainsFunc(p.rules, func(r *rule) bool {
		overruled := network.AllowManagedDomainsOnly && !r.Managed || r.Source == config.SourceSaved && p.sandbox.HasAllowlist()
		return r.verdict == Allow && r.host != "" && !overruled && r.host.matches(host)
	})
}

func (p *ruleset) deniesHost(host string) bool {
	return listsHost(p.sandbox.Network.DeniedDomains, host) || slices.ContainsFunc(p.rules, func(r *rule) bool {
		return r.verdict == Deny && r.host != "" && r.host.matches(host)
	})
}

// hostFilter returns nil while the network is the host's: until it is closed, or sandbox.network lists a domain.
func (p *ruleset) hostFilter(closed bool) func(host string) bool {
	onlyListed := closed || p.sandbox.HasAllowlist()
	if !onlyListed && len(p.sandbox.Network.DeniedDomains) == 0 {
		return nil
	}
	return func(host string) bool { return !p.deniesHost(host) && (!onlyListed || p.allowsHost(host)) }
}

// SavesForUser reports whether the rules that [Policy.Suggest] gives belong in the user's own settings:
// in mode contained, a host that is allowed for good is allowed in all projects.
func (p *Policy) SavesForUser(req Request) bool {
	isOther := func(e effect.Effect) bool { return e.Kind != effect.Reach || effect.IsLocalService(e.Name) }
	return p.own.judge(req).Mode == tool.ModeContained && !slices.ContainsFunc(req.Effects, isOther)
}
