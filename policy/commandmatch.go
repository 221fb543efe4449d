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
	isBareProgram := len(last.words) == 1 && len(last.redirects) == 0
	if last.op == "|" && isBareProgram && last.program == c.program {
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
			*work++
			if *work > maxChained {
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
	case !c.programHasGap && !s.wildProgram && s.program != c.program:
		return no
	case strings.Contains(c.argv[0], effect.Gaps):
		return maybe
	case s.host != "":
		return s.catchesHost(c)
	}
	program := matchWord(s.program, c.program)
	if program == no && !s.wildProgram || !s.hasEnvAndRedirects(c) {
		return no
	}
	line := strings.ReplaceAll(c.line, innerSpace, " ")
	if matchLine(s.loose, line) || matchLine(s.loose, c.program+line[len(c.argv[0]):]) {
		return yes
	}
	if program == no {
		return no
	}
	if strings.HasPrefix(s.words[0], star) {
		return s.catchesAnywhere(c, program)
	}
	// A rule such as ./scripts/* is about that folder, not about every program.
	namesFolder := strings.Contains(s.words[0], "/") && strings.Contains(s.program, star)
	if namesFolder && !matchWild(path.Clean(s.words[0]), star, path.Clean(c.argv[0])) {
		return no
	}
	return min(program, s.catchesSpelling(c))
}

// catchesHost matches any use of curl that names the step's host, but for a plain request with another method than the step names.
func (s *step) catchesHost(c *subject) certainty {
	request, isPlain := cmdline.PlainRequest(c.argv)
	namesMethod := len(s.words) > 2
	switch {
	case isPlain && namesMethod && !strings.EqualFold(request.Method, s.words[2]):
		return no
	case strings.Contains(strings.ToLower(c.line), strings.ToLower(s.host)):
		return yes
	case strings.Contains(c.line, effect.Gap):
		return maybe
	}
	return no
}

// catchesAnywhere is for a rule that starts with a wildcard, and so is about text anywhere in a command.
func (s *step) catchesAnywhere(c *subject, program certainty) certainty {
	result := no
	if c.Role < effect.Harmless && strings.Contains(c.line, effect.Gap) {
		result = maybe // a gap may hold any text
	}
	// One such as "*git push --force*" is about a program's options as well.
	namesProgram := s.program != star
	if namesProgram && len(s.spelling().Options) > 0 {
		result = max(result, min(program, s.catchesSpelling(c)))
	}
	return result
}

func (s *step) catchesSpelling(c *subject) certainty {
	if c.spelling == nil {
		c.spelling = new(cmdline.Spell(c.argv))
	}
	result := no
	for _, want := range s.spellings() {
		result = max(result, s.matchSpelling(&want, c.spelling))
	}
	return result
}

// matchSpelling compares options as a set and operands in their order.
func (s *step) matchSpelling(want, got *cmdline.Spelling) certainty {
	// An exact "git push" means just that, but "git push origin main" is about its target.
	isBareCommand := !s.wild && len(want.Options) == 0 && len(want.Operands) < 2
	if isBareCommand && len(got.Options) > 0 {
		return no
	}
	result := yes
	for _, option := range want.Options {
		result = min(result, matchOption(option, got))
	}
	if result == no {
		return no
	}
	// With options, or a wildcard at its end, a rule is not undone by one more operand.
	openEnded := len(want.Options) > 0 && len(want.Operands) > 0 || strings.HasSuffix(s.line, star)
	return min(result, matchOperands(want.Operands, got.Operands, openEnded))
}

// matchOption says whether a command has an option under any of its names.
func matchOption(want string, got *cmdline.Spelling) certainty {
	if matchesAny(want, got.Synonyms) {
		return yes
	}
	result := no
	if got.MoreOptions {
		result = maybe
	}
	for _, have := range got.Options {
		result = max(result, matchWord(want, have), surely(abbreviates(have, want)))
	}
	return result
}

func matchesAny(pattern string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return matchWild(pattern, star, word) })
}

// abbreviates reports whether short is the start of a long option, which programs accept in its place.
// A start that ends at a dash is taken for an option of its own, as --force is beside --force-rm.
func abbreviates(short, long string) bool {
	isLongOption := len(short) > 2 && strings.HasPrefix(short, "--")
	rest, isStart := strings.CutPrefix(long, short)
	return isLongOption && isStart && rest != "" && rest[0] != '-'
}

// matchOperands matches word by word. A word that may be an option's value can
// be skipped, and if openEnded, so can those that follow the pattern's end.
func matchOperands(want, got []cmdline.Operand, openEnded bool) certainty {
	if len(want) > 0 && len(got) > 0 && isOtherSubcommand(want[0], got[0]) {
		return no // the usual case
	}
	// rest[j] says whether what remains of want matches got[j:], and next the same for want less its first word.
	rest := make([]certainty, len(got)+1)
	next := slices.Clone(rest)
	rest[len(got)] = yes
	for j, word := range slices.Backward(got) {
		rest[j] = max(surely(openEnded), min(rest[j+1], skippable(word)))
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
				// What looks like a path is caught wherever it stands among the operands.
				mayComeLater := surely(openEnded && strings.Contains(w.Text, "/"))
				here := min(matchOperand(w.Text, word), next[j+1])
				later := min(max(skippable(word), mayComeLater), rest[j+1])
				rest[j] = max(here, later)
			}
		}
	}
	return rest[0]
}

// isOtherSubcommand reports whether the first operands are plain words that differ.
func isOtherSubcommand(want, got cmdline.Operand) bool {
	arePlain := !strings.ContainsAny(want.Text+got.Text, star+effect.Gap+"/")
	return arePlain && skippable(got) == no && want.Text != got.Text && !slices.Contains(got.Synonyms, want.Text)
}

func matchOperand(pattern string, word cmdline.Operand) certainty {
	samePath := word.Text != "" && matchWild(path.Clean(pattern), star, path.Clean(word.Text))
	if samePath || matchesAny(pattern, word.Synonyms) {
		return yes
	}
	return matchWord(pattern, word.Text)
}

// skippable says whether a word may be no operand after all.
func skippable(word cmdline.Operand) certainty {
	if !word.AfterOption && strings.HasPrefix(word.Text, effect.Gap) {
		return maybe
	}
	return surely(word.AfterOption)
}

func matchWord(pattern, word string) certainty {
	if matchWild(pattern, star, word) {
		return yes
	}
	head, _, isPrefix := strings.Cut(pattern, star)
	if cmdline.CouldBe(word, head, isPrefix) {
		return maybe
	}
	return no
}
