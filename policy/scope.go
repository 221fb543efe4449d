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
	// calls match the call as a whole, by its tool and perhaps a parameter.
	calls    []*rule
	commands []*rule
	reads    []*rule
	writes   []*rule
	hosts    []*rule
	names    []*rule
}

// view is the policy as one tool sees it.
type view struct{ deny, ask, allow scope }

type toolKey struct{ served, server, name string }

func (p *Policy) view(t *tool.Tool) *view {
	key := toolKey{served: t.Name}
	if t.Upstream != nil {
		key.server, key.name = t.Upstream.Server, t.Upstream.Name
	}
	return cached(p, p.views, key, func() *view {
		v := new(view)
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

func cached[K comparable, V any](p *Policy, cache map[K]V, key K, build func() V) V {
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

func (s *scope) add(r *rule, t *tool.Tool) {
	own := r.names(t)
	shell := own || r.tool == "Bash" && t.Name == "Monitor" && t.Upstream == nil
	switch {
	case r.command != nil:
		if shell {
			s.commands = append(s.commands, r)
		}
	case r.host != "":
		s.hosts = append(s.hosts, r)
	case r.name != "":
		if own {
			s.names = append(s.names, r)
		}
	case r.path == nil && shell:
		s.calls = append(s.calls, r)
	case r.param == nil:
		s.addPath(r, t, own)
	}
}

// addPath files a rule on paths, or a bare Read or Edit, which stands for every path.
func (s *scope) addPath(r *rule, t *tool.Tool, own bool) {
	patterned, restricts := r.path != nil, r.verdict != Allow
	var reads, writes bool
	switch r.tool {
	case "Read":
		reads, writes = true, patterned && r.verdict == Deny
	case "Edit":
		reads, writes = !restricts && (patterned || !takesCommand(t.Name) && t.Name != "Read" && t.Name != "Grep" && t.Name != "Glob"), true
	case "Write":
		reads, writes = own && !restricts, patterned && (own || restricts || takesCommand(t.Name))
	default:
		reads, writes = own, own
	}
	if !patterned && t.Upstream != nil {
		return
	}
	if reads {
		s.reads = append(s.reads, r)
	}
	if writes {
		s.writes = append(s.writes, r)
	}
}

// withGrants returns s with a conversation's allow rules added.
func (p *Policy) withGrants(s scope, t *tool.Tool, grants []string) scope {
	s = scope{slices.Clip(s.calls), slices.Clip(s.commands), slices.Clip(s.reads), slices.Clip(s.writes), slices.Clip(s.hosts), slices.Clip(s.names)}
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
