package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool/effect"
)

// certainty is how surely a deny or ask rule matches.
type certainty uint8

const (
	no certainty = iota
	// maybe depends on something that is known only when the call runs.
	maybe
	yes
)

func surely(ok bool) certainty {
	if ok {
		return yes
	}
	return no
}

// catches says whether the pattern, in a deny or ask rule, matches the command under any spelling.
// Looking back along a chain of commands is counted in work.
func (p *commandPattern) catches(c *subject, work *int) certainty {
	if len(p.steps) == 1 {
		if p.expands && matchLine(p.written, c.Text) {
			return yes
		}
		return p.steps[0].catches(c)
	}
	return catchChain(p.steps, c, map[chainLink]certainty{}, work)
}

// maxChained is how many earlier commands are looked at for one call.
const maxChained = 100_000

type chainLink struct {
	steps   int
	command *effect.Command
}

func catchChain(steps []*step, c *subject, seen map[chainLink]certainty, work *int) certainty {
	last := steps[len(steps)-1]
	here := last.catches(c)
	// Whatever is piped into a program, "| bash" is about the program and not its options.
	if last.op == "|" && len(last.words) == 1 && len(last.redirects) == 0 && last.program == c.program {
		here = yes
	}
	if here == no || len(steps) == 1 {
		return here
	}
	before := no
	for join := c.After; join != nil && before != yes; join = join.Outer {
		for _, left := range join.Left {
			if join.Op != last.op || before == yes {
				break
			}
			if *work++; *work > maxChained {
				return maybe
			}
			link := chainLink{len(steps) - 1, left}
			if _, ok := seen[link]; !ok {
				seen[link] = catchChain(steps[:link.steps], newSubject(left), seen, work)
			}
			before = max(before, seen[link])
		}
	}
	return min(here, before)
}

func (s *step) catches(c *subject) certainty {
	switch {
	case !c.vague && !s.wildProgram && s.program != c.program:
		return no
	case strings.Contains(c.argv[0], effect.Gaps):
		return maybe
	}
	program := matchWord(s.program, c.program)
	if program == no && !s.wildProgram || !s.hasSurroundings(c) {
		return no
	}
	line := strings.ReplaceAll(c.line, innerSpace, " ")
	if matchLine(s.loose, line) || matchLine(s.loose, c.program+line[len(c.argv[0]):]) {
		return yes
	}
	switch {
	case program == no:
		return no
	case strings.HasPrefix(s.words[0], star):
		// The rule is about text anywhere in a command, and a gap may hold any text.
		if c.Role < effect.Harmless && strings.Contains(line, effect.Gap) {
			return maybe
		}
		return no
	case strings.Contains(s.words[0], "/") && strings.Contains(s.program, star) && !matchWild(path.Clean(s.words[0]), star, path.Clean(c.argv[0])):
		return no
	}
	if c.spelling == nil {
		spelling := cmdline.Spell(c.argv)
		c.spelling = &spelling
	}
	return min(program, s.catchesSpelling(c.spelling))
}

// catchesSpelling compares options as a set and operands in their order.
func (s *step) catchesSpelling(got *cmdline.Spelling) certainty {
	want := s.spelling()
	// An exact "git push" means just that, but "git push origin main" is about its target.
	if !s.wild && len(want.Options) == 0 && len(want.Operands) < 2 && len(got.Options) > 0 {
		return no
	}
	result := yes
	for _, option := range want.Options {
		found := no
		for _, have := range got.Options {
			// Programs accept any unambiguous start of a long option.
			abbreviated := len(have) > 3 && strings.HasPrefix(have, "--") && strings.HasPrefix(option, have) && option != have && option[len(have)] != '-'
			found = max(found, matchWord(option, have), surely(abbreviated))
		}
		if got.MoreOptions {
			found = max(found, maybe)
		}
		result = min(result, found)
	}
	if result == no {
		return no
	}
	// With options, or a wildcard at its end, a rule is not undone by one more operand.
	open := len(want.Options) > 0 && len(want.Operands) > 0 || strings.HasSuffix(s.line, star)
	return min(result, matchOperands(want.Operands, got.Operands, open))
}

// matchOperands matches word by word. A word that may be an option's value can
// be passed over, and if open, so can those that follow the pattern's end.
func matchOperands(want, got []cmdline.Operand, open bool) certainty {
	if len(want) > 0 && len(got) > 0 && passable(got[0]) == no && !strings.ContainsAny(want[0].Text+got[0].Text, star+effect.Gap+"/") && want[0].Text != got[0].Text {
		return no // another subcommand, which is the usual case
	}
	// rest[j] says whether what remains of want matches got[j:].
	rest := make([]certainty, len(got)+1)
	next := slices.Clone(rest)
	rest[len(got)] = yes
	for j, word := range slices.Backward(got) {
		rest[j] = max(surely(open), min(rest[j+1], passable(word)))
	}
	for _, w := range slices.Backward(want) {
		rest, next = next, rest
		rest[len(got)] = min(next[len(got)], surely(w.Text == star))
		for j, word := range slices.Backward(got) {
			switch {
			case w.Text == star:
				rest[j] = max(next[j], rest[j+1])
			case strings.Contains(word.Text, effect.Gaps):
				rest[j] = max(maybe, min(matchWord(w.Text, word.Text), next[j+1]))
			default:
				same := max(matchWord(w.Text, word.Text), surely(word.Text != "" && matchWild(path.Clean(w.Text), star, path.Clean(word.Text))))
				// What looks like a path is caught wherever it stands among the operands.
				anywhere := surely(open && strings.Contains(w.Text, "/"))
				rest[j] = max(min(same, next[j+1]), min(max(passable(word), anywhere), rest[j+1]))
			}
		}
	}
	return rest[0]
}

func passable(word cmdline.Operand) certainty {
	if !word.AfterOption && strings.HasPrefix(word.Text, effect.Gap) {
		return maybe
	}
	return surely(word.AfterOption)
}

func matchWord(pattern, word string) certainty {
	if matchWild(pattern, star, word) {
		return yes
	}
	if head, _, _ := strings.Cut(pattern, star); cmdline.CouldBe(word, head, head != pattern) {
		return maybe
	}
	return no
}
