package policy

import (
	"slices"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
)

// Layer narrows a policy: a skill's, a sub-agent's, a hook's or a stored prompt's limits. None can allow anything.
type Layer interface {
	// decide returns the layer's objection to the request, or no verdict.
	decide(req Request, ask question) Decision
	// withholds reports whether the layer takes the tool away altogether.
	withholds(t *tool.Tool) bool
}

// keepsTools is part of each layer that takes no tool away.
type keepsTools struct{}

func (keepsTools) withholds(*tool.Tool) bool { return false }

// Ruling is a layer that has made up its mind already, as a hook has.
func Ruling(decision Decision) Layer { return ruling{decision: decision} }

type ruling struct {
	keepsTools
	decision Decision
}

func (r ruling) decide(Request, question) Decision { return r.decision }

// Withhold is a layer that takes away each tool for which it returns true.
type Withhold func(*tool.Tool) bool

func (w Withhold) withholds(t *tool.Tool) bool { return w(t) }

func (Withhold) decide(Request, question) Decision { return Decision{} }

// Prohibition is a list of deny rules, such as a skill's disallowed tools.
type Prohibition struct {
	Rules []config.Rule
	// Note follows the reason for an objection.
	Note string
	// Lapsing is set where the rules may no longer be meant to hold. A person is then asked.
	Lapsing bool
}

// Forbid compiles a prohibition into a layer.
func (p *Policy) Forbid(prohibition Prohibition) (Layer, error) {
	settings := config.Settings{Permissions: config.Permissions{Deny: prohibition.Rules}, Sandbox: p.own.sandbox} // which says whether a run is watched
	rules, err := compile(&settings, p.own.places)
	if err != nil {
		return nil, err
	}
	rules.restrictsOnly = true
	return &forbidding{Prohibition: prohibition, rules: rules}, nil
}

type forbidding struct {
	keepsTools
	Prohibition
	rules *ruleset
}

func (f *forbidding) decide(req Request, ask question) Decision {
	req.Mode = tool.ModeDefault
	j := f.rules.judge(req)
	decision := ask(&j)
	if decision.Verdict == Allow {
		return Decision{}
	}
	decision.Reason += " " + f.Note
	decision.Personal = true
	if f.Lapsing {
		decision.Verdict = Ask
	}
	return decision
}

// KeepTo is a layer that denies a call which leaves the patterns given for its tool, such as Bash(git *).
// A tool for which patterns returns nil is not limited. name says whose patterns they are.
func (p *Policy) KeepTo(name string, patterns func(*tool.Tool) []string) Layer {
	return &keeping{name: name, patterns: patterns, places: p.own.places}
}

type keeping struct {
	keepsTools
	name     string
	patterns func(*tool.Tool) []string
	places   Places
}

func (k *keeping) decide(req Request, _ question) Decision {
	if req.Tool == nil || req.met {
		return Decision{}
	}
	patterns := k.patterns(req.Tool)
	if patterns == nil || k.covers(patterns, req) {
		return Decision{}
	}
	return Decision{Verdict: Deny, Reason: "This agent has only " + strings.Join(patterns, ", ") + ".", Rule: k.name}
}

// covers reports whether a call keeps to the patterns. A command line does if they alone would allow it in
// the default mode, and any other call if one matches it. A pattern that cannot be parsed covers nothing.
func (k *keeping) covers(patterns []string, req Request) bool {
	if !req.Tool.Rules.TakesCommand() {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			condition, err := ParseCondition(pattern, k.places)
			return err == nil && condition.Matches(req)
		})
	}
	none, _ := compile(&config.Settings{}, k.places) // there is no rule to be wrong
	req.Mode, req.Grants, req.HookAllowed = tool.ModeDefault, patterns, false
	j := none.judge(req)
	return j.decide(nil).Verdict == Allow
}

// Within is a layer of whole settings, such as those under which a prompt was stored.
// A call must be allowed by them too, in their own mode, and runs in their sandbox too.
func (p *Policy) Within(settings *config.Settings) (Layer, error) {
	rules, err := compile(settings, p.own.places)
	if err != nil {
		return nil, err
	}
	return &within{rules: rules}, nil
}

type within struct {
	rules *ruleset
	// narrowed holds each profile that has been narrowed, so that the sandbox is handed the same one again.
	narrowed sync.Map // [2]*confine.Profile to *confine.Profile
}

func (w *within) judge(req Request) judge {
	req.Mode = ""
	return w.rules.judge(req)
}

func (w *within) decide(req Request, ask question) Decision {
	j := w.judge(req)
	return j.withoutPrompt(ask(&j))
}

func (w *within) withholds(t *tool.Tool) bool { return w.rules.hides(t) }

func (w *within) narrow(profile, own *confine.Profile) *confine.Profile {
	key := [2]*confine.Profile{profile, own}
	narrowed, known := w.narrowed.Load(key)
	if !known {
		narrowed, _ = w.narrowed.LoadOrStore(key, confine.Intersect(profile, own))
	}
	return narrowed.(*confine.Profile)
}
