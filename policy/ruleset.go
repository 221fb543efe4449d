package policy

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
)

// ruleset is one set of settings, compiled. It is safe for concurrent use.
type ruleset struct {
	permissions config.Permissions
	sandbox     config.Sandbox
	passEnv     []string
	places      Places
	// managedOnly means that a conversation's grants do not count.
	managedOnly bool
	// restrictsOnly means that the deny and ask rules are all there is: whatever they do not match is allowed.
	restrictsOnly bool
	rules         []*rule
	excluded      []*commandPattern
	warnings      []string
	// resolved is places with every link followed, which costs system calls that a start need not wait for.
	resolved func() *realPlaces
	anyCase  func() bool

	mu          sync.RWMutex // guards the caches below
	views       map[toolKey]*view
	grants      map[string]*rule
	profiles    map[profileKey]*confine.Profile
	serverRules map[serverKey]*rule
}

func compile(s *config.Settings, places Places) (*ruleset, error) {
	p := &ruleset{
		permissions: s.Permissions,
		sandbox:     s.Sandbox,
		passEnv:     s.PassEnv,
		places:      places,
		managedOnly: s.AllowManagedPermissionRulesOnly,
		views:       map[toolKey]*view{},
		grants:      map[string]*rule{},
		profiles:    map[profileKey]*confine.Profile{},
		serverRules: map[serverKey]*rule{},
	}
	p.resolved = sync.OnceValue(p.resolvePlaces)
	p.anyCase = sync.OnceValue(func() bool { return ignoresCase(places.Workspace) })
	err := errors.Join(
		p.add(Deny, s.Permissions.Deny),
		p.add(Ask, s.Permissions.Ask),
		p.addApprovers(s.Approvers),
		p.add(Allow, s.Permissions.Allow),
	)
	if err != nil {
		return nil, err
	}
	for _, text := range s.Sandbox.ExcludedCommands {
		pattern, err := parseExclusion(text, places.Home)
		if err != nil {
			p.warnings = append(p.warnings, fmt.Sprintf("sandbox.excludedCommands: %q is ignored: %v", text, err))
			continue
		}
		p.excluded = append(p.excluded, pattern)
	}
	for _, domain := range s.Sandbox.Network.DeniedDomains {
		if _, err := parseHost(domain); err != nil {
			p.warnings = append(p.warnings, fmt.Sprintf("sandbox.network.deniedDomains: %q is ignored: %v", domain, err))
		}
	}
	return p, nil
}

func (p *ruleset) add(verdict Verdict, written []config.Rule) error {
	var errs []error
	for _, w := range written {
		r, err := p.places.Parsed.parse(w, verdict, p.places)
		switch {
		case err != nil && verdict != Allow:
			errs = append(errs, fmt.Errorf("%s: %s rule %q: %w", origin(w), verdict, w.Text, err))
		case err != nil:
			p.warn(w, verdict, "it is ignored: "+err.Error())
		case r.path != nil && r.path.negated:
			p.exempt(r)
		default:
			p.rules = append(p.rules, r)
			if r.doubt != "" {
				p.warn(w, verdict, r.doubt)
			}
		}
	}
	return errors.Join(errs...)
}

// addApprovers adds each entry's rules as ask rules that remember who must answer.
func (p *ruleset) addApprovers(approvers []config.Approver) error {
	for _, entry := range approvers {
		if entry.Group == "" || len(entry.Rules) == 0 {
			return errors.New(`each entry of approvers needs "rules" and a "group"`)
		}
		if entry.Webhook != "" && !isWebAddress(entry.Webhook) {
			return fmt.Errorf("approvers: the webhook of the group %q is not an http or https URL", entry.Group)
		}
		first := len(p.rules)
		if err := p.add(Ask, entry.Ask()); err != nil {
			return err
		}
		for i := first; i < len(p.rules); i++ {
			marked := *p.rules[i] // other accounts may share the parsed rule
			marked.approver = &entry
			p.rules[i] = &marked
		}
	}
	return nil
}

func isWebAddress(text string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Host != "" && (address.Scheme == "https" || address.Scheme == "http")
}

// exempt attaches a !pattern to the earlier rules that it makes an exception to.
func (p *ruleset) exempt(exception *rule) {
	used := false
	for i, r := range p.rules {
		sameList := r.verdict == exception.verdict && r.Source == exception.Source
		if !sameList || r.tool != exception.tool || r.path == nil || !r.path.relative {
			continue
		}
		narrowed, path := *r, *r.path // other accounts may share the parsed rule
		path.except = append(slices.Clip(path.except), exception.path)
		narrowed.path = &path
		p.rules[i] = &narrowed
		used = true
	}
	if !used {
		p.warn(exception.Rule, exception.verdict, "it makes an exception to nothing: put it after a relative rule for the same tool in the same list")
	}
}

func (p *ruleset) warn(w config.Rule, verdict Verdict, doubt string) {
	p.warnings = append(p.warnings, fmt.Sprintf("%s: %s rule %q: %s", origin(w), verdict, w.Text, doubt))
}

func origin(w config.Rule) string {
	if w.Line == 0 {
		return w.Source
	}
	return fmt.Sprintf("%s:%d", w.Source, w.Line)
}

// hides reports whether a deny rule names the whole tool.
func (p *ruleset) hides(t *tool.Tool) bool {
	// It builds no view, since listing would then keep one for every tool and every account.
	return slices.ContainsFunc(p.rules, func(r *rule) bool { return r.verdict == Deny && r.bare() && r.bindsCalls(t) })
}

type serverKey struct {
	verdict Verdict
	server  string
}

// serverRule returns a deny or ask rule that covers every tool which an upstream server could have.
func (p *ruleset) serverRule(verdict Verdict, server string) *rule {
	return cached(p, p.serverRules, serverKey{verdict, server}, func() *rule {
		return first(p.rules, func(r *rule) bool { return r.verdict == verdict && r.bare() && r.namesServer(server) })
	})
}
