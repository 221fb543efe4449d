package policy

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	// star is a wildcard in a parsed pattern, where * is an escaped, literal one.
	star = "\x03"
	// innerSpace is a space inside a word, which an allow rule must not take for the end of one.
	innerSpace = "\x01"
)

// commandPattern is the specifier of a shell rule: one command, or several joined by operators.
type commandPattern struct {
	// written is the specifier with * for star, to be matched against a command as it was written.
	written string
	// expands is set if written holds a variable or a substitution, which only the written form can match.
	expands bool
	steps   []*step
}

// step is the pattern for one command.
type step struct {
	// op joins the step to the one before it.
	op        string
	env       []string
	words     []string
	redirects []effect.Redirect
	// line is the words joined, and loose the same with inner spaces as plain ones.
	line, loose string
	// wild is set if there is a wildcard at all, and wildProgram if the first word has one.
	wild, wildProgram bool
	// head is the line up to its first wildcard, less the space ahead of that.
	head string
	// program is the base name of the first word.
	program string
	// host is set for a rule such as "curl domain:example.com".
	host string
	// spellings are the ways to read the words as options and operands. There is at least one.
	spellings func() []cmdline.Spelling
}

func parseCommand(spec, home string, fold bool) (*commandPattern, error) {
	if head, ok := strings.CutSuffix(spec, ":*"); ok {
		spec = head + " *"
	}
	spec = composed(spec)
	if fold {
		spec = strings.ToLower(spec)
	}
	p := &commandPattern{expands: strings.ContainsAny(spec, "$`"), written: strings.ReplaceAll(strings.ReplaceAll(spec, "*", star), `\`+star, "*")}
	current := new(step)
	p.steps = append(p.steps, current)
	for rest := spec; ; {
		rest = strings.TrimLeft(rest, " \t\r")
		if rest == "" {
			break
		}
		var word string
		switch op := leadingOperator(rest); {
		case op == "":
			word, rest = cutWord(rest, home, fold)
			if name, _, ok := strings.Cut(word, "="); ok && len(current.words) == 0 && cmdline.IsName(name) {
				current.env = append(current.env, word)
			} else {
				current.words = append(current.words, word)
			}
		case strings.ContainsAny(op, "<>"):
			word, rest = cutWord(strings.TrimLeft(rest[len(op):], " \t"), home, fold)
			current.redirects = append(current.redirects, effect.Redirect{Op: strings.TrimLeft(op, "012"), Target: word})
		default:
			current = &step{op: strings.NewReplacer("\n", ";", "|&", "|").Replace(op)}
			p.steps = append(p.steps, current)
			rest = rest[len(op):]
		}
	}
	if strings.Trim(spec, " \t\r\n*") == "" && !strings.HasPrefix(spec, "*") {
		return nil, errors.New("the command is empty")
	}
	for _, s := range p.steps {
		s.finish()
	}
	return p, nil
}

// parseExclusion parses an entry of sandbox.excludedCommands, where a program's name alone stands for all its uses.
func parseExclusion(text, home string) (*commandPattern, error) {
	text = strings.TrimSpace(text)
	if text != "" && !strings.ContainsAny(text, " *") {
		text += " *"
	}
	return parseCommand(text, home, false)
}

func (s *step) finish() {
	if len(s.words) == 0 {
		s.words = []string{star}
	}
	s.line = joinWords(s.words)
	s.loose = strings.ReplaceAll(s.line, innerSpace, " ")
	s.wild = strings.Contains(s.line, star)
	s.wildProgram = strings.Contains(s.words[0], star)
	s.head, _, _ = strings.Cut(s.line, star)
	s.head = strings.TrimSuffix(s.head, " ")
	s.program = cmdline.ProgramName(s.words[0])
	s.host = cmdline.RuleHost(s.words)
	s.spellings = sync.OnceValue(func() []cmdline.Spelling { return spellRule(s.words) })
}

// spelling reads the words as they are written.
func (s *step) spelling() cmdline.Spelling { return s.spellings()[0] }

// spellRule spells a rule's words. A wildcard may stand for a space, so "push*--force" is also read as "push* --force".
func spellRule(words []string) []cmdline.Spelling {
	spellings := []cmdline.Spelling{cmdline.Spell(words)}
	const separator = "\x00"
	var apart []string
	for _, word := range words {
		apart = append(apart, strings.Split(strings.ReplaceAll(word, star+"-", star+separator+"-"), separator)...)
	}
	if len(apart) > len(words) {
		spellings = append(spellings, cmdline.Spell(apart))
	}
	return spellings
}

func joinWords(words []string) string {
	if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, " ") }) {
		words = slices.Clone(words)
		for i, word := range words {
			words[i] = strings.ReplaceAll(word, " ", innerSpace)
		}
	}
	return strings.Join(words, " ")
}

func leadingOperator(text string) string {
	if !strings.ContainsAny(text[:1], "&|;\n<>12") {
		return ""
	}
	for _, op := range []string{"&&", "||", "|&", "&>>", "&>", "2>>", "2>&", "2>", "1>&", "1>", ">>", ">&", ">|", "<<<", "<<", "|", ";", "&", "\n", ">", "<"} {
		if strings.HasPrefix(text, op) {
			return op
		}
	}
	return ""
}

// cutWord takes a word off text and removes its quotes. An open quote runs to
// the end, since saved rules such as Bash(git commit -m ':*) have them.
func cutWord(text, home string, powerShell bool) (word, rest string) {
	var out []byte
	for _, prefix := range []string{"~", "$HOME", "${HOME}"} {
		tail, ok := strings.CutPrefix(text, prefix)
		endsThere := tail == "" || strings.ContainsAny(tail[:1], "/ *")
		if ok && endsThere && home != "" {
			out, text = []byte(composed(home)), tail
		}
	}
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text) && isEscapable(text[i+1], quote, powerShell):
			i++
			out = append(out, text[i])
		case c == '*':
			out = append(out, star...)
		case c == quote:
			quote = 0
		case quote != 0:
			if c != ' ' || text[i:] != " *" {
				out = append(out, c)
			}
		case c == '\'' || c == '"':
			quote = c
		case strings.IndexByte(" \t\r\n&|;<>", c) >= 0:
			return string(out), text[i:]
		default:
			out = append(out, c)
		}
	}
	return string(out), ""
}

// isEscapable reports whether a backslash escapes c, inside the given quote or none. In PowerShell it escapes only a rule's *.
func isEscapable(c, quote byte, powerShell bool) bool {
	switch {
	case c == '*':
		return true
	case powerShell:
		return false
	case quote == '"':
		return strings.IndexByte("\"\\$`", c) >= 0
	}
	return quote == 0
}

// matchLine is matchWild, where a final " *" that is the only wildcard also matches no arguments.
func matchLine(pattern, line string) bool {
	command, takesAnyArguments := strings.CutSuffix(pattern, " "+star)
	return takesAnyArguments && line == command || matchWild(pattern, star, line)
}

// subject is a command being matched, with the spellings of it that have been needed so far.
type subject struct {
	// Command is source with its accents composed, as a rule's are.
	*effect.Command
	source *effect.Command
	// root is set where the project's own folders may be named as search paths.
	root          string
	argv          []string
	line, program string
	programHasGap bool
	spelling      *cmdline.Spelling
}

func newSubject(c *effect.Command) *subject {
	s := &subject{Command: composedCommand(c), source: c}
	s.argv = s.Argv
	if len(s.argv) == 0 {
		s.argv = []string{""}
	}
	if c.FoldCase {
		s.argv = slices.Clone(s.argv)
		for i, word := range s.argv {
			s.argv[i] = strings.ToLower(word)
		}
	}
	s.line, s.program = joinWords(s.argv), cmdline.ProgramName(s.argv[0])
	s.programHasGap = strings.Contains(s.argv[0], effect.Gap)
	return s
}

// admits reports whether the step, in an allow rule, surely matches the command.
func (s *step) admits(c *subject) bool {
	if !s.matchesWords(c) {
		return false
	}
	if c.Role == effect.Launcher && s.wild {
		return false
	}
	// A wildcard in a program's path must not be left by way of "..".
	climbsOut := strings.Contains(c.argv[0], "..") && !strings.Contains(s.words[0], "..")
	if climbsOut || c.programHasGap {
		return false
	}
	for _, pair := range c.Env {
		isInRule := slices.ContainsFunc(s.env, func(w string) bool { return matchWild(w, star, pair) })
		if !isInRule && !cmdline.SafeAssignment(pair) && !cmdline.LoadsOwnCode(c.argv, pair, c.root) {
			return false
		}
	}
	return s.hasEnvAndRedirects(c)
}

func (s *step) matchesWords(c *subject) bool {
	if s.host == "" {
		return strings.HasPrefix(c.line, s.head) && matchLine(s.line, c.line)
	}
	request, isPlain := cmdline.PlainRequest(c.argv)
	return isPlain && slices.Equal(request.RuleWords(), s.words)
}

// hasEnvAndRedirects reports whether the command has the assignments and redirects that the step names.
func (s *step) hasEnvAndRedirects(c *subject) bool {
	for _, want := range s.env {
		if !slices.ContainsFunc(c.Env, func(pair string) bool { return matchWild(want, star, pair) }) {
			return false
		}
	}
	for _, want := range s.redirects {
		if !slices.ContainsFunc(c.Redirects, func(got effect.Redirect) bool { return matchRedirect(want, got) }) {
			return false
		}
	}
	return true
}

// matchRedirect takes a rule's ">" for every operator that writes a file.
func matchRedirect(want, got effect.Redirect) bool {
	writesFile := strings.Contains(got.Op, ">") && got.Op != ">&"
	sameOp := got.Op == want.Op || want.Op == ">" && writesFile
	return sameOp && (want.Target == "" || matchWild(want.Target, star, got.Target))
}

// admits reports whether the pattern, in an allow rule, covers c, which is one of the commands of effects.
func (p *commandPattern) admits(c *subject, effects []effect.Effect) bool {
	if p.written == c.Text {
		return true
	}
	if len(p.steps) == 1 {
		return p.steps[0].admits(c)
	}
	if !slices.ContainsFunc(p.steps, func(s *step) bool { return s.admits(c) }) {
		return false
	}
	for _, e := range effects {
		if e.Kind == effect.Run && e.Command != nil && slices.Contains(admittedChain(p.steps, e.Command), c.source) {
			return true
		}
	}
	return false
}

// admittedChain returns the neighbouring commands, ending with last, that the steps match one for one.
func admittedChain(steps []*step, last *effect.Command) []*effect.Command {
	s := steps[len(steps)-1]
	if !s.admits(newSubject(last)) {
		return nil
	}
	if len(steps) == 1 {
		return []*effect.Command{last}
	}
	if join := last.After; join != nil && join.Op == s.op && len(join.Left) > 0 {
		if chain := admittedChain(steps[:len(steps)-1], join.Left[len(join.Left)-1]); chain != nil {
			return append(chain, last)
		}
	}
	return nil
}
