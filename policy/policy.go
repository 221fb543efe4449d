// Package policy judges what a call would do against the person's rules, and
// turns the same rules into a profile for the sandbox.
//
// Any deny wins, then any ask, and an allow must cover every effect of the call.
package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// Places are the absolute paths that have a meaning of their own.
type Places struct {
	Workspace, Home string
	// StateDir is denied in every mode, apart from OutputDir, which can be read without asking.
	StateDir, OutputDir string
	// ConfigDir, Binary and Guarded never change without a person. They need not exist.
	ConfigDir, Binary string
	Guarded           []string
	// Readable are further folders that can be read without asking.
	Readable []string
	// Spills are the folders in which clients save long results, readable too. A * stands for one part of a path.
	Spills []string
	// Isolation is set for a member of a team, who has Workspace, Home and what is readable, and nothing else.
	// Withheld are then the server's own places, which stay hidden even inside a folder that the admin shows.
	Isolation *confine.Isolation
	Boundary  fspath.Boundary
	Withheld  []string
	// Parsed may be nil.
	Parsed *Parsed
}

// Verdict is the answer to a request.
type Verdict string

// The verdicts.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// Request is a prepared call in its conversation.
type Request struct {
	Tool    *tool.Tool
	Input   json.RawMessage
	Effects []effect.Effect
	// Mode is the mode in force; "" means that of the settings.
	Mode tool.Mode
	// Root anchors path rules and is a working directory. Dir is the current directory.
	Root, Dir string
	// Temp is the $TMPDIR of the conversation's sandbox, if it has one yet.
	Temp string
	// Grants are allow rules given for the conversation.
	Grants []string
	// HookAllowed is a PreToolUse hook's allow. It counts as an allow rule for the whole tool.
	HookAllowed bool
	// Sandboxed says that the machine has a working sandbox.
	Sandboxed bool
}

// Decision is a verdict and its grounds.
type Decision struct {
	Verdict Verdict
	// Reason is a sentence for a model or a person. Rule and Source are set if a rule decided.
	Reason, Rule, Source string
	// Parts explain each part of the call. Only [Policy.Explain] fills them in.
	Parts []Part
	// Personal marks an ask that no allow rule lifts and only a person may answer.
	Personal bool
}

// Part is the decision on one command or other effect.
type Part struct {
	Text                 string
	Verdict              Verdict
	Reason, Rule, Source string
}

// Policy is a compiled set of rules. It is safe for concurrent use.
type Policy struct {
	hiddenServers sync.Map // server name to bool

	permissions config.Permissions
	sandbox     config.Sandbox
	places      Places
	// managedOnly means that a conversation's grants do not count.
	managedOnly bool
	rules       []*rule
	excluded    []*commandPattern
	warnings    []string
	// resolved is places with every link followed, which costs system calls that a start need not wait for.
	resolved func() *realPlaces
	anyCase  func() bool

	mu       sync.RWMutex // guards the caches below
	views    map[toolKey]*view
	grants   map[string]*rule
	profiles map[string]*confine.Profile
}

// Compile parses the rules. A deny or ask rule that cannot be parsed is an
// error; an allow rule that cannot is left out with a warning.
func Compile(s *config.Settings, places Places) (*Policy, error) {
	p := &Policy{
		permissions: s.Permissions,
		sandbox:     s.Sandbox,
		places:      places,
		managedOnly: s.AllowManagedPermissionRulesOnly,
		views:       map[toolKey]*view{},
		grants:      map[string]*rule{},
		profiles:    map[string]*confine.Profile{},
	}
	p.resolved = sync.OnceValue(p.resolvePlaces)
	p.anyCase = sync.OnceValue(func() bool { return ignoresCase(places.Workspace) })
	err := errors.Join(p.add(Deny, s.Permissions.Deny), p.add(Ask, s.Permissions.Ask), p.add(Allow, s.Permissions.Allow))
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

func (p *Policy) add(verdict Verdict, written []config.Rule) error {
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

// exempt attaches a !pattern to the earlier rules that it makes an exception to.
func (p *Policy) exempt(exception *rule) {
	used := false
	for i, r := range p.rules {
		if r.verdict == exception.verdict && r.Source == exception.Source && r.tool == exception.tool && r.path != nil && r.path.relative {
			// Other policies may hold the same rule.
			narrowed, path := *r, *r.path
			path.except, narrowed.path = append(slices.Clip(path.except), exception.path), &path
			p.rules[i] = &narrowed
			used = true
		}
	}
	if !used {
		p.warn(exception.Rule, exception.verdict, "it makes an exception to nothing: put it after a relative rule for the same tool in the same list")
	}
}

func (p *Policy) warn(w config.Rule, verdict Verdict, doubt string) {
	p.warnings = append(p.warnings, fmt.Sprintf("%s: %s rule %q: %s", origin(w), verdict, w.Text, doubt))
}

func origin(w config.Rule) string {
	if w.Line == 0 {
		return w.Source
	}
	return fmt.Sprintf("%s:%d", w.Source, w.Line)
}

// Warnings names the rules that can never match or look mistaken, each with its fix.
func (p *Policy) Warnings() []string { return p.warnings }

// Hides reports whether a deny rule names the whole tool, which is then not listed.
func (p *Policy) Hides(t *tool.Tool) bool {
	// Not by its view: listing would keep one for every tool, for every member of a team.
	var denied scope
	for _, r := range p.rules {
		if r.verdict == Deny && r.bare() {
			denied.add(r, t)
		}
	}
	return len(denied.calls) > 0
}

// HidesServer reports whether a deny rule covers every tool that an upstream server could have.
func (p *Policy) HidesServer(name string) bool {
	hidden, known := p.hiddenServers.Load(name)
	if !known {
		const anyTool = "\x00"
		hidden = p.Hides(&tool.Tool{Spec: tool.Spec{Name: name + "__" + anyTool}, Upstream: &tool.Upstream{Server: name, Name: anyTool}})
		p.hiddenServers.Store(name, hidden)
	}
	return hidden.(bool)
}

// The sources of an allow that no settings file gave.
const (
	SourceSession = "this conversation"
	SourceHook    = "a hook"
)

// Condition is a hook's "if": one rule, tested against a call.
type Condition struct {
	policy *Policy
}

// ParseCondition parses a hook's "if".
func ParseCondition(rule string, places Places) (*Condition, error) {
	settings := config.Settings{Permissions: config.Permissions{Ask: []config.Rule{{Text: rule, Source: "if"}}}}
	p, err := Compile(&settings, places)
	if err != nil {
		return nil, err
	}
	return &Condition{p}, nil
}

// Matches reports whether the rule matches, or might match, any part of the call.
func (c *Condition) Matches(req Request) bool {
	j := c.policy.judge(req)
	if j.callRule(&j.ask) != nil {
		return true
	}
	// A rule on paths binds other tools too, but a hook expects the input of the tools that the rule names.
	if len(c.policy.rules) == 0 || !c.policy.rules[0].concerns(req.Tool) {
		return false
	}
	return slices.ContainsFunc(req.Effects, func(e effect.Effect) bool {
		r, _ := j.restriction(&j.ask, &e)
		return r != nil
	})
}
