// Package policy judges what a call would do against the person's rules, and
// turns the same rules into a profile for the sandbox.
//
// A policy is the account's settings with any number of layers on top, and the strictest of them decides.
// Within the settings any deny wins, then any ask, and an allow must cover every effect of the call.
package policy

import (
	"encoding/json"
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/sandbox/sharedtmp"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// Places are the absolute paths that have a meaning of their own, and the names that rules can use.
type Places struct {
	Workspace, Home string
	// StateDir is denied in every mode, apart from OutputDir, which can be read without asking.
	StateDir, OutputDir string
	// ConfigDir, Binary and Guarded never change without a person. They need not exist.
	ConfigDir, Binary string
	Guarded           []string
	// TempClaims are the project's files in /tmp.
	TempClaims sharedtmp.Claims
	// Caches keeps what the project's commands add to the build caches.
	Caches string
	// Readable are further folders that can be read without asking.
	Readable []string
	// Spills are the folders in which clients save long results, readable too. A * stands for one part of a path.
	Spills []string

	// Boundary is the account's. With one, it has Workspace, Home and what is readable, and nothing else.
	Boundary *fspath.Boundary
	// Isolation is then the sandbox that enforces it, and Withheld are the server's own
	// places, which stay hidden even inside a folder that the admin shows.
	Isolation *confine.Isolation
	Withheld  []string
	// ServerState is the server's state folder, one of those.
	ServerState string

	// Builtins are the tools that rules can name.
	Builtins *Builtins
	// Parsed may be nil.
	Parsed *Parsed
}

// Request is a prepared call in its conversation.
type Request struct {
	// Tool is nil for an effect that belongs to no call.
	Tool    *tool.Tool
	Input   json.RawMessage
	Effects []effect.Effect
	// Mode is the mode in force; "" means that of the settings.
	Mode tool.Mode
	// RefusesAsks turns each ask into a deny, as mode dontAsk does, whatever Mode is.
	RefusesAsks bool
	// Root anchors path rules and is a working directory. Dir is the current directory. Both default to the workspace.
	Root, Dir string
	// Temp is the $TMPDIR of the conversation's sandbox, if it has one yet.
	Temp string
	// Grants are allow rules given for the conversation.
	Grants []string
	// HookAllowed is a PreToolUse hook's allow. It counts as an allow rule for the whole tool.
	HookAllowed bool
	// Approved is set once a person has said yes to the call.
	Approved bool
	// Sandbox is what the machine can enforce.
	Sandbox confine.Enforcement

	// met is set while one effect is judged, and not the call.
	met bool
}

// Policy is an account's settings, compiled, and the layers on top. It is immutable, and safe for concurrent use.
type Policy struct {
	own    *ruleset
	layers []Layer
}

// Compile parses the rules. A deny or ask rule that cannot be parsed is an
// error; an allow rule that cannot is left out with a warning.
func Compile(settings *config.Settings, places Places) (*Policy, error) {
	own, err := compile(settings, places)
	if err != nil {
		return nil, err
	}
	return &Policy{own: own}, nil
}

// With returns the policy with more layers.
func (p *Policy) With(layers ...Layer) *Policy {
	if len(layers) == 0 {
		return p
	}
	return &Policy{own: p.own, layers: slices.Concat(p.layers, layers)}
}

// Decide judges a call.
func (p *Policy) Decide(req Request) Decision {
	return p.combine(req, func(j *judge) Decision { return j.decide(nil) })
}

// DecideEffect judges one effect by itself: one that the running call req has met, or with no req.Tool one outside any call.
func (p *Policy) DecideEffect(req Request, e effect.Effect) Decision {
	req.met = true
	return p.combine(req, func(j *judge) Decision { return j.decideEffect(&e) })
}

// Explain is Decide with the decision on each part of the call.
func (p *Policy) Explain(req Request) Decision {
	decision := p.Decide(req)
	j := p.own.judge(req)
	j.decide(func(e *effect.Effect, d Decision) {
		// A command's own files are worth a line only when they stand in its way.
		if d.Verdict == Allow && e.How != effect.Directly {
			return
		}
		d = j.withoutPrompt(d)
		part := Part{Text: j.describe(e), Verdict: d.Verdict, Reason: d.Reason, Rule: d.Rule, Source: d.Source}
		if !slices.Contains(decision.Parts, part) {
			decision.Parts = append(decision.Parts, part)
		}
	})
	return decision
}

// question is what each layer is asked: about a whole call, or about one effect.
type question func(*judge) Decision

// combine puts the question to the settings and to each layer, and returns the strictest answer.
func (p *Policy) combine(req Request, ask question) Decision {
	own := p.own.judge(req)
	decision := ask(&own)
	for _, layer := range p.layers {
		decision = strictest(decision, layer.decide(req, ask))
	}
	return own.withoutPrompt(decision)
}

// Withholds reports whether a layer takes the tool away altogether.
func (p *Policy) Withholds(t *tool.Tool) bool {
	return slices.ContainsFunc(p.layers, func(layer Layer) bool { return layer.withholds(t) })
}

// Hides reports whether a deny rule of the settings names the whole tool, which is then not listed.
func (p *Policy) Hides(t *tool.Tool) bool { return p.own.hides(t) }

// HidesServer reports whether a deny rule of the settings covers every tool that an upstream server could have.
func (p *Policy) HidesServer(name string) bool { return p.own.serverRule(Deny, name) != nil }

// AsksAboutReads reports whether an ask rule names files to read. A search leaves those out, though the sandbox does not hide them.
func (p *Policy) AsksAboutReads() bool { return len(p.own.view(nil).ask.reads) > 0 }

// Warnings names the rules that can never match or look mistaken, each with its fix.
func (p *Policy) Warnings() []string { return p.own.warnings }

// Places returns those that the policy was compiled for.
func (p *Policy) Places() Places { return p.own.places }
