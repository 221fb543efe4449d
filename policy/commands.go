package policy

import (
	"slices"
	"strings"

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
			found, match = r, m
		}
		if match == yes {
			break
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
		headNamed := s.head != "" && named[cmdline.ProgramName(s.head)]
		some = some || !s.wildProgram || headNamed
		for _, operand := range s.spelling().Operands {
			isSubcommand := !operand.AfterOption && !strings.ContainsAny(operand.Text, star+" /:=")
			if isSubcommand && !named[operand.Text] {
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
	case j.roleOf(c) >= effect.Harmless:
		return allowed("The command changes nothing by itself.")
	case j.Mode == tool.ModePlan:
		return decided(Deny, "Mode plan refuses %s, which is not known to be read-only, until the plan is approved.", quoteCommand(c))
	case j.roleOf(c) == effect.Editing && j.editsFreely(c):
		return allowed("The command only changes files that may be edited.")
	}
	return j.byRule(j.commandRule(c), e)
}

// editsFreely reports whether the mode accepts a command's edits. Each file is judged as an effect of its own.
func (j *judge) editsFreely(c *effect.Command) bool {
	if j.acceptsEdits() && j.editing == nil {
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
			if !r.command.admits(s, j.Effects) || j.suspends(r) {
				continue
			}
			// "timeout *" is about timeout, and allows whatever it starts only if it names that too.
			onlyWraps := outer != c && outer.Role == effect.Harmless
			if !onlyWraps || r.command.mentions(c.Argv[0]) {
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
		return r.bare() && (r.family.TakesCommand() || r.family == tool.AgentRules)
	}
	return slices.ContainsFunc(r.command.steps, func(s *step) bool {
		named := slices.DeleteFunc(strings.Fields(strings.ReplaceAll(s.loose, star, " ")), func(w string) bool { return w == "-c" || w == "-e" })
		return s.wild && (strings.HasPrefix(s.line, star) || cmdline.RunsAnything(named))
	})
}
