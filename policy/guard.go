package policy

import (
	"context"
	"errors"
	"slices"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool/effect"
)

// Guard applies the rules to what an allowed call comes across. It is safe for concurrent use.
type Guard struct {
	policy *Policy
	req    Request
	// hiders has one entry for each layer of whole settings, the account's own first.
	hiders []hider
}

// hider leaves out of a walk what one ruleset forbids reading.
type hider struct {
	*ruleset
	anchors anchors
	hiding  []*rule
	// folders are hidden whole.
	folders []string
}

// Guard returns the guard for a call that was allowed or approved.
func (p *Policy) Guard(req Request) *Guard {
	own := p.own.judge(req)
	g := &Guard{policy: p, req: req, hiders: []hider{own.hider()}}
	for _, layer := range p.layers {
		if settings, ok := layer.(*within); ok {
			j := settings.judge(req)
			g.hiders = append(g.hiders, j.hider())
		}
	}
	return g
}

func (j *judge) hider() hider {
	h := hider{ruleset: j.ruleset, anchors: j.anchors, hiding: slices.Clip(j.deny.reads), folders: j.hiddenFromCommands()}
	for _, r := range j.ask.reads {
		// A person has already answered an ask rule that matches the call itself.
		answered := slices.ContainsFunc(j.Effects, func(e effect.Effect) bool {
			return e.Kind == effect.Read && (r.path == nil || r.path.matches(j.anchors, e.Path.Real))
		})
		if !answered {
			h.hiding = append(h.hiding, r)
		}
	}
	return h
}

// Hides implements [tool.Guard].
func (g *Guard) Hides(path string, _ bool) bool {
	for i := range g.hiders {
		if pathRule(g.hiders[i].hiding, g.hiders[i].anchors, path) != nil || holder(g.hiders[i].folders, path) != "" {
			return true
		}
	}
	return g.policy.own.secret(path) || g.policy.own.foreign(path)
}

// Decide judges an effect that the running call has met. What was allowed or approved with the call does not ask again.
func (g *Guard) Decide(e effect.Effect) Decision {
	req := g.req
	req.HookAllowed = false // a hook that allowed the call has not seen this effect
	decision := g.policy.DecideEffect(req, e)
	if decision.Verdict == Ask && e.How != effect.Watched && slices.ContainsFunc(req.Effects, func(own effect.Effect) bool { return g.covers(own, e) }) {
		return allowed("It is part of the call that was allowed.")
	}
	return decision
}

// Seek implements [tool.Guard] for work outside any call, where nobody can be asked.
func (g *Guard) Seek(_ context.Context, e effect.Effect, _ string) error { return g.Check(e) }

// With returns the guard as it is once a person has said yes to one more effect, and perhaps granted more rules.
func (g *Guard) With(e effect.Effect, grants []string) *Guard {
	wider := *g
	wider.req.Effects, wider.req.Grants = append(slices.Clip(g.req.Effects), e), grants
	return &wider
}

// Under returns the guard for the same call under a newer policy and grants.
func (g *Guard) Under(p *Policy, grants []string) *Guard {
	req := g.req
	req.Grants = grants
	return p.Guard(req)
}

// Denies implements [tool.Guard].
func (g *Guard) Denies(e effect.Effect) bool { return g.Decide(e).Verdict == Deny }

// Watches implements [tool.Guard].
func (g *Guard) Watches() bool {
	own := g.policy.own.judge(g.req)
	if own.watched() {
		return true
	}
	return slices.ContainsFunc(g.policy.layers, func(layer Layer) bool {
		settings, ok := layer.(*within)
		if !ok {
			return false
		}
		j := settings.judge(g.req)
		return j.watched()
	})
}

// Check implements [tool.Guard].
func (g *Guard) Check(e effect.Effect) error {
	switch decision := g.Decide(e); decision.Verdict {
	case Allow:
		return nil
	case Ask:
		return errors.New(decision.Reason + " Make it a call of its own, so that a person can be asked.")
	default:
		return errors.New(decision.Reason)
	}
}

// covers reports whether permission for own, an effect of the call, extends to e.
func (g *Guard) covers(own, e effect.Effect) bool {
	samePath := own.Path.Real == e.Path.Real && e.Path.Real != ""
	switch {
	case e.Kind == effect.Write:
		return own.Kind == effect.Write && samePath
	case e.Kind != effect.Read:
		return own == e
	case samePath:
		return own.Kind == effect.Read || own.Kind == effect.Write
	}
	inFolderRead := own.Kind == effect.Read && fspath.Within(own.Path.Real, e.Path.Real)
	return inFolderRead && !g.Hides(e.Path.Real, false) && !g.Hides(e.Path.Given, false)
}

// Profile implements [tool.Guard].
func (g *Guard) Profile() *confine.Profile {
	own := g.policy.own.judge(g.req)
	profile, limits := own.profile(), own.limits()
	for _, layer := range g.policy.layers {
		if settings, ok := layer.(*within); ok {
			j := settings.judge(g.req)
			profile, limits = settings.narrow(profile, j.profile()), limits.And(j.limits())
		}
	}
	opened := own.opened()
	if limits == (confine.Limits{}) && opened == nil {
		return profile
	}
	return profile.ForCommand(limits, opened)
}
