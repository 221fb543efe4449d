package policy

import (
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/tool"
)

// maxCached bounds each cache, whose keys come from outside.
const maxCached = 4096

// scope holds the rules of one verdict that bear on one tool, sorted by what they match.
type scope struct {
	verdict Verdict
	// calls match the call as a whole, by its tool and perhaps a parameter.
	calls        []*rule
	commands     []*rule
	reads        []*rule
	writes       []*rule
	hosts        []*rule
	names        []*rule
	repositories []*rule
}

// view is the policy as one tool sees it, or as an effect outside any call does.
type view struct{ deny, ask, allow scope }

type toolKey struct{ served, server, name string }

func (p *ruleset) view(t *tool.Tool) *view {
	var key toolKey
	if t != nil {
		key.served = t.Name
	}
	if t != nil && t.Upstream != nil {
		key.server, key.name = t.Upstream.Server, t.Upstream.Name
	}
	return cached(p, p.views, key, func() *view {
		v := &view{deny: scope{verdict: Deny}, ask: scope{verdict: Ask}, allow: scope{verdict: Allow}}
		for _, r := range p.rules {
			switch r.verdict {
			case Deny:
				v.deny.add(r, t)
			case Ask:
				v.ask.add(r, t)
			case Allow:
				v.allow.add(r, t)
			}
		}
		return v
	})
}

func cached[K comparable, V any](p *ruleset, cache map[K]V, key K, build func() V) V {
	p.mu.RLock()
	value, ok := cache[key]
	p.mu.RUnlock()
	if ok {
		return value
	}
	value = build()
	p.mu.Lock()
	defer p.mu.Unlock()
	if first, ok := cache[key]; ok {
		return first
	}
	if len(cache) >= maxCached {
		clear(cache)
	}
	cache[key] = value
	return value
}

// add files a rule under what it matches in a call of t, if anything.
func (s *scope) add(r *rule, t *tool.Tool) {
	switch {
	case r.command != nil:
		if r.bindsCalls(t) {
			s.commands = append(s.commands, r)
		}
	case r.tool == gitRule:
		s.repositories = append(s.repositories, r)
	case r.host != "":
		s.hosts = append(s.hosts, r)
	case r.name != "":
		if r.names(t) {
			s.names = append(s.names, r)
		}
	case r.path == nil && r.bindsCalls(t):
		s.calls = append(s.calls, r)
	case r.param == nil:
		s.addPath(r, t)
	}
}

// addPath files a rule on paths, or a bare Read or Edit, which stands for every path.
func (s *scope) addPath(r *rule, t *tool.Tool) {
	isUpstream := t != nil && t.Upstream != nil
	if r.path == nil && isUpstream {
		return // which of a server's arguments are paths is only a guess
	}
	if r.bindsReads(t) {
		s.reads = append(s.reads, r)
	}
	if r.bindsWrites(t) {
		s.writes = append(s.writes, r)
	}
}

// bindsReads reports whether a rule on paths bears on what a call of t reads.
func (r *rule) bindsReads(t *tool.Tool) bool {
	switch {
	case r.is(tool.ReadRules):
		return true
	case r.is(tool.EditRules):
		// What may be edited may be read. A bare Edit says so only for a tool that reads in order to edit.
		readsAtLarge := t == nil || takesCommand(t) || t.Rules == tool.ReadRules
		return r.verdict == Allow && (r.path != nil || !readsAtLarge)
	case r.tool == writeRule:
		return r.verdict == Allow && r.names(t)
	}
	return r.names(t)
}

// bindsWrites reports whether a rule on paths bears on what a call of t changes.
func (r *rule) bindsWrites(t *tool.Tool) bool {
	switch {
	case r.is(tool.ReadRules):
		// What may not be read may not be changed either.
		return r.verdict == Deny && r.path != nil
	case r.is(tool.EditRules):
		return true
	case r.tool == writeRule && r.path == nil:
		return false
	case r.tool == writeRule:
		// It restricts as Edit does, but allows only its own tool and a shell's redirects.
		return r.verdict != Allow || r.names(t) || takesCommand(t)
	}
	return r.names(t)
}

// withGrants returns s with a conversation's allow rules added.
func (p *ruleset) withGrants(s scope, t *tool.Tool, grants []string) scope {
	s = scope{Allow, slices.Clip(s.calls), slices.Clip(s.commands), slices.Clip(s.reads), slices.Clip(s.writes), slices.Clip(s.hosts), slices.Clip(s.names), slices.Clip(s.repositories)}
	for _, text := range grants {
		r := cached(p, p.grants, text, func() *rule {
			r, err := parseRule(config.Rule{Text: text, Source: SourceSession}, Allow, p.places)
			if err != nil {
				return nil
			}
			return r
		})
		if r != nil {
			s.add(r, t)
		}
	}
	return s
}
