package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// maxSuggestions is as many rules as a person can be expected to check at a prompt.
const maxSuggestions = 5

// Suggest returns narrow allow rules that together let the call through, or nil if none can.
// Leaving the sandbox is a separate matter: see [Policy.SuggestExcluded].
func (p *Policy) Suggest(req Request) []string {
	req.Effects = slices.DeleteFunc(slices.Clone(req.Effects), func(e effect.Effect) bool { return e.Kind == effect.Unsandbox })
	given := len(req.Grants)
	// One rule at a time, since a command's rule also covers its files and what it starts.
	for len(req.Grants)-given <= maxSuggestions {
		var next string
		j := p.own.judge(req)
		d := j.decide(func(e *effect.Effect, d Decision) {
			if d.Verdict == Ask && next == "" {
				next = j.ruleFor(e)
			}
		})
		if d.Verdict == Allow && len(req.Grants) > given {
			return req.Grants[given:]
		}
		if d.Verdict != Ask || d.Personal || next == "" || slices.Contains(req.Grants, next) {
			break
		}
		req.Grants = append(slices.Clip(req.Grants), next)
	}
	return nil
}

func (j *judge) ruleFor(e *effect.Effect) string {
	switch e.Kind {
	case effect.Run:
		// A rule for a command that reads its program from its input would allow every program.
		if e.Command != nil && !e.Command.RunsInput {
			return string(j.Tool.Rules) + "(" + j.commandSpecifier(e.Command) + ")"
		}
	case effect.Read, effect.Write:
		unknownOperand := e.Path.Real == "" && e.Command != nil && e.How != effect.Directly
		if unknownOperand || e.How == effect.AsRepository {
			return string(j.Tool.Rules) + "(" + exactSpecifier(e.Command) + ")"
		}
		return j.pathRuleFor(e)
	case effect.Fetch, effect.Push:
		return repositoryRuleFor(e)
	case effect.Open:
		return j.pathRuleFor(new(effect.Writes(e.Path)))
	case effect.Reach:
		return "WebFetch(domain:" + e.Name + ")"
	case effect.Use:
		if u := j.Tool.Upstream; u != nil {
			return strings.ReplaceAll(sanitize("mcp__"+u.Server+"__"+u.Name), "*", "_")
		}
		if e.Name == "" || j.Tool.Rules != tool.SkillRules {
			return j.Tool.Name
		}
		if !strings.Contains(e.Name, "*") {
			return "Skill(" + e.Name + ")"
		}
	}
	return ""
}

func (j *judge) pathRuleFor(e *effect.Effect) string {
	if e.Path.Real == "" {
		return ""
	}
	name := string(tool.ReadRules)
	if e.Kind == effect.Write {
		name = string(tool.EditRules)
	}
	spell := func(path string) string {
		if below, ok := under(j.Root, path); ok {
			return "./" + below
		}
		return "/" + filepath.ToSlash(path)
	}
	spec := glob.QuoteMeta(spell(e.Path.Real))
	if e.Path.Given != e.Path.Real && j.workdir(e.Path.Given) != "" {
		// An allow rule must match both the link and its target.
		either := strings.NewReplacer(",", `\,`)
		link, target := either.Replace(glob.QuoteMeta(filepath.ToSlash(e.Path.Given)[1:])), either.Replace(glob.QuoteMeta(filepath.ToSlash(e.Path.Real)[1:]))
		return name + "(//{" + link + "," + target + "})"
	}
	if isDir(e.Path.Real) {
		spec = strings.TrimSuffix(spec, "/") + "/**"
	}
	return name + "(" + spec + ")"
}

// commandSpecifier allows the kind of thing that a command does, where that can be named, and else the command only as it stands.
func (j *judge) commandSpecifier(c *effect.Command) string {
	if c.Role != effect.Opaque || c.FoldCase {
		return exactSpecifier(c)
	}
	if request, isPlain := cmdline.PlainRequest(c.Argv); isPlain {
		return spellCommand(c, request.RuleWords())
	}
	if n := cmdline.RoutineLength(c.Argv); n > 0 {
		return spellCommand(c, c.Argv[:n]) + " *"
	}
	return exactSpecifier(c)
}

func exactSpecifier(c *effect.Command) string {
	gapped := slices.ContainsFunc(slices.Concat(c.Env, c.Argv), func(w string) bool { return strings.Contains(w, effect.Gap) })
	if gapped && c.Text == "" && c.Via != nil {
		return exactSpecifier(c.Via)
	}
	hasWildcards := strings.ContainsAny(c.Text, "*?") && !strings.ContainsAny(c.Text, "\n;&|")
	if gapped || hasWildcards {
		return strings.ReplaceAll(c.Text, "*", `\*`)
	}
	return spellCommand(c, c.Argv)
}

func spellCommand(c *effect.Command, argv []string) string {
	words := append(slices.DeleteFunc(slices.Clone(c.Env), cmdline.SafeAssignment), argv...)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\r\n&|;<>'\"\\*$~`") {
			words[i] = "'" + strings.NewReplacer("'", `'"'"'`, "*", `'\*'`).Replace(word) + "'"
		}
	}
	return strings.Join(words, " ")
}

// SuggestExcluded returns the entries for sandbox.excludedCommands that let the
// call run outside the sandbox without asking, or nil if none can.
func (p *Policy) SuggestExcluded(req Request) []string {
	j := p.own.judge(req)
	trial := &ruleset{excluded: slices.Clip(p.own.excluded)}
	var entries []string
	for len(entries) < maxSuggestions && !trial.isExcluded(req) {
		confined, _ := trial.notExcluded(req)
		if len(confined) == 0 || confined[0].RunsInput {
			break
		}
		entry := j.commandSpecifier(confined[0])
		pattern, err := parseExclusion(entry, p.own.places.Home)
		if err != nil {
			break
		}
		entries, trial.excluded = append(entries, entry), append(trial.excluded, pattern)
	}
	if !trial.isExcluded(req) {
		return nil
	}
	return entries
}

// Covers reports whether a suggested rule allows all that any one of some others does.
func Covers(rule string, others []string) bool {
	start, isOpenEnded := strings.CutSuffix(rule, "*)")
	start = strings.TrimSuffix(start, "*")
	return slices.ContainsFunc(others, func(other string) bool {
		startsAlike := strings.HasPrefix(other, start) || other == strings.TrimSpace(start)+")"
		return rule == other || isOpenEnded && startsAlike || strings.HasPrefix(other, rule+"(")
	})
}

// IsRoutine reports whether a suggested rule is one to keep for good: it names no command that destroys, or that carries its own code.
func IsRoutine(rule string) bool {
	name, specifier, _ := strings.Cut(strings.TrimSuffix(rule, ")"), "(")
	if !tool.RuleFamily(name).TakesCommand() {
		return true
	}
	pattern, err := parseCommand(specifier, "", false)
	return err == nil && len(pattern.steps) == 1 && cmdline.IsRoutine(pattern.steps[0].words)
}
