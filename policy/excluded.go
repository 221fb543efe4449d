package policy

import (
	"slices"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool/effect"
)

// isExcluded reports whether the call runs outside the sandbox without asking:
// one of its commands is in sandbox.excludedCommands, and the others are too or are harmless.
func (p *ruleset) isExcluded(req Request) bool {
	hidesCommands := func(e effect.Effect) bool { return e.Kind == effect.Unknown && !cmdline.IsInline(&e) }
	if len(p.excluded) == 0 || slices.ContainsFunc(req.Effects, hidesCommands) {
		return false
	}
	confined, some := p.notExcluded(req)
	return some && len(confined) == 0
}

// notExcluded returns the commands that keep a call in the sandbox, and whether any is excluded.
func (p *ruleset) notExcluded(req Request) (confined []*effect.Command, some bool) {
	effects := req.Effects
	for _, e := range effects {
		touchesPath := e.Kind == effect.Read || e.Kind == effect.Write
		switch {
		case touchesPath && e.Command != nil && !fspath.Within(req.Root, e.Path.Real):
			// A harmless command must not ride along to read what the sandbox hides.
			unknownRedirect := e.How == effect.Directly && e.Path.Real == ""
			if unknownRedirect || !p.excludes(e.Command, effects) {
				confined = append(confined, e.Command)
			}
		case e.Kind != effect.Run || e.Command == nil:
		case p.excludes(e.Command, effects):
			some = true
		case e.Command.Role < effect.Harmless:
			confined = append(confined, e.Command)
		}
	}
	return confined, some
}

func (p *ruleset) excludes(c *effect.Command, effects []effect.Effect) bool {
	s := newSubject(c)
	if slices.ContainsFunc(p.excluded, func(pattern *commandPattern) bool { return pattern.admits(s, effects) }) {
		return true
	}
	return c.Via != nil && c.Via.Role < effect.Harmless && p.excludes(c.Via, effects)
}

// confines reports whether the call's commands are to run in the sandbox.
func (p *ruleset) confines(req Request) bool {
	return p.sandbox.Enabled && !has(req.Effects, effect.Unsandbox) && !p.isExcluded(req)
}
