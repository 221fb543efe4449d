package policy

import (
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

func (j *judge) subject(c *effect.Command) *subject {
	if j.last == nil || j.last.source != c {
		j.last = newSubject(c)
		j.last.root = j.Root
	}
	return j.last
}

func (j *judge) commandRestriction(rules []*rule, c *effect.Command) (found *rule, match certainty) {
	if c == nil {
		return nil, no
	}
	for _, r := range rules {
		if m := r.command.catches(j.subject(c), &j.chained); m > match {
			if found, match = r, m; m == yes {
				break
			}
		}
	}
	return found, match
}

// inlineRestriction returns a rule whose programs and subcommands are all named in code that is not followed.
func inlineRestriction(rules []*rule, code string) (*rule, certainty) {
	if len(rules) == 0 {
		return nil, no
	}
	named := map[string]bool{}
	for _, word := range cmdline.InlineWords(composed(code)) {
		named[word], named[cmdline.ProgramName(word)] = true, true
	}
	for _, r := range rules {
		if code == effect.Gap || r.command.namedIn(named) {
			return r, maybe
		}
	}
	return nil, no
}

// namedIn reports whether the pattern has words that are neither options nor wildcards, and named has them all.
func (p *commandPattern) namedIn(named map[string]bool) bool {
	some := false
	for _, s := range p.steps {
		if !s.wildProgram && !named[s.program] {
			return false
		}
		some = some || !s.wildProgram || s.head != "" && named[cmdline.ProgramName(s.head)]
		for _, operand := range s.spelling().Operands {
			if !operand.AfterOption && !strings.ContainsAny(operand.Text, star+" /:=") && !named[operand.Text] {
				return false
			}
		}
	}
	return some
}

func (j *judge) commandPermission(e *effect.Effect) Decision {
	c := e.Command
	switch {
	case c == nil:
		return j.byRule(nil, e)
	case c.Role >= effect.Harmless:
		return allowed("The command changes nothing by itself.")
	case j.Mode == tool.ModePlan:
		return decided(Deny, "Mode plan refuses %s, which is not known to be read-only, until the plan is approved.", quoteCommand(c))
	case c.Role == effect.Editing && j.editsFreely(c):
		return allowed("The command only changes files that may be edited.")
	}
	return j.byRule(j.commandRule(c), e)
}

// editsFreely reports whether the mode accepts a command's edits. Each file is judged as an effect of its own.
func (j *judge) editsFreely(c *effect.Command) bool {
	if j.Mode == tool.ModeAcceptEdits && j.editing == nil {
		j.editing = map[*effect.Command]bool{}
		for _, e := range j.Effects {
			j.editing[e.Command] = j.editing[e.Command] || e.Kind == effect.Write
		}
	}
	return j.editing[c]
}

// commandRule returns the allow rule that covers a command, or the wrapper that starts it.
func (j *judge) commandRule(c *effect.Command) *rule {
	for outer := c; outer != nil; outer = outer.Via {
		s := j.subject(outer)
		for _, r := range j.granted.commands {
			// "timeout *" is about timeout, and allows whatever it starts only if it names that too.
			if r.command.admits(s, j.Effects) && !j.suspends(r) && (outer == c || outer.Role != effect.Harmless || r.command.mentions(c.Argv[0])) {
				return r
			}
		}
	}
	return nil
}

func (p *commandPattern) mentions(word string) bool {
	return slices.ContainsFunc(p.steps, func(s *step) bool { return slices.Contains(s.words[1:], word) })
}

// suspends reports whether mode auto sets an allow rule aside because it lets arbitrary code run.
func (j *judge) suspends(r *rule) bool {
	if j.Mode != tool.ModeAuto || r.verdict != Allow {
		return false
	}
	if r.command == nil {
		return r.bare() && (takesCommand(r.tool) || r.tool == "Agent")
	}
	return slices.ContainsFunc(r.command.steps, func(s *step) bool {
		named := slices.DeleteFunc(strings.Fields(strings.ReplaceAll(s.loose, star, " ")), func(w string) bool { return w == "-c" || w == "-e" })
		return s.wild && (strings.HasPrefix(s.line, star) || cmdline.RunsAnything(named))
	})
}

// Excluded reports whether the call runs outside the sandbox without asking:
// one of its commands is in sandbox.excludedCommands, and the others are too or are harmless.
func (p *Policy) Excluded(req Request) bool {
	if len(p.excluded) == 0 || slices.ContainsFunc(req.Effects, func(e effect.Effect) bool { return e.Kind == effect.Unknown && !cmdline.IsInline(&e) }) {
		return false
	}
	confined, some := p.notExcluded(req)
	return some && len(confined) == 0
}

// notExcluded returns the commands that keep a call in the sandbox, and whether any is excluded.
func (p *Policy) notExcluded(req Request) (confined []*effect.Command, some bool) {
	effects := req.Effects
	for _, e := range effects {
		switch {
		case (e.Kind == effect.Read || e.Kind == effect.Write) && !fspath.Within(req.Root, e.Path.Real) && e.Command != nil:
			// A harmless command must not ride along to read what the sandbox hides.
			if !p.excludes(e.Command, effects) || e.How == effect.Directly && e.Path.Real == "" {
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

func (p *Policy) excludes(c *effect.Command, effects []effect.Effect) bool {
	s := newSubject(c)
	return slices.ContainsFunc(p.excluded, func(pattern *commandPattern) bool { return pattern.admits(s, effects) }) ||
		c.Via != nil && c.Via.Role < effect.Harmless && p.excludes(c.Via, effects)
}

// confines reports whether the call's commands are to run in the sandbox.
func (p *Policy) confines(req Request) bool {
	return p.sandbox.Enabled && !has(req.Effects, effect.Unsandbox) && !p.Excluded(req)
}
