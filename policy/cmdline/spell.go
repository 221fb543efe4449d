package cmdline

import (
	"runtime"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/tool/effect"
)

// Spelling is a command's arguments in a form that does not depend on the order, grouping or length of its options.
type Spelling struct {
	// Options has each option alone under its usual name, and once more as name=value if it has a value.
	Options []string
	// Synonyms are the options' other names, in the same two forms.
	Synonyms []string
	Operands []Operand
	// MoreOptions is set if a gap may hold further options.
	MoreOptions bool
}

// Operand is an argument that is no option.
type Operand struct {
	Text string
	// Synonyms are a subcommand's other names.
	Synonyms []string
	// AfterOption is set if the word may instead be the value of the option ahead of it, or no word at all.
	AfterOption bool
}

// longestCluster is the most letters that are taken for a cluster of options, as in -xzvf, with a program that the table lacks.
const longestCluster = 4

// Spell returns the spelling of a command, or of a rule's words.
func Spell(argv []string) Spelling {
	s := speller{name: ProgramName(argv[0]), beforeSubcommand: true}
	s.program = lookup(s.name)
	s.known = s.program != nil
	if !s.known {
		s.program = new(program)
	}
	for args := argv[1:]; len(args) > 0; {
		args = s.take(args[0], args[1:])
	}
	return s.Spelling
}

// speller builds a Spelling, one argument after another.
type speller struct {
	Spelling
	name string
	// program becomes the subcommand's entry, if that has one.
	program *program
	known   bool

	beforeSubcommand bool
	// afterOption is set if the last word was an option that may take a value.
	afterOption bool
	// optionsEnded is set after "--".
	optionsEnded bool
}

// take adds one argument, and returns those that are left.
func (s *speller) take(arg string, rest []string) []string {
	if !s.optionsEnded && mayBeOption(arg) {
		s.MoreOptions = true
	}
	switch {
	case s.beforeSubcommand && s.program.toolchain && strings.HasPrefix(arg, "+"):
		s.Options = append(s.Options, arg)
	case s.optionsEnded || !looksLikeOption(arg):
		s.takeOperand(arg)
	case arg == "--":
		s.optionsEnded = true
		s.afterOption = false
	default:
		return s.takeOptions(arg, rest)
	}
	return rest
}

func looksLikeOption(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return len(arg) > 1 && arg[0] == '-' && !strings.ContainsAny(name, " \n")
}

func (s *speller) takeOperand(arg string) {
	operand := Operand{Text: arg, AfterOption: s.afterOption}
	if s.beforeSubcommand && s.program.grammar == subcommandGrammar {
		operand.Text, operand.Synonyms = namesOf(s.program.same, arg)
		if subcommand := lookup(s.name + " " + operand.Text); subcommand != nil {
			s.program = subcommand
		}
	} else {
		operand.Text = s.takePrefixes(arg)
	}
	s.Operands = append(s.Operands, operand)
	// What may have been an option's value leaves room for the subcommand still to come.
	s.beforeSubcommand = s.beforeSubcommand && s.afterOption
	s.afterOption = false
}

// takePrefixes adds the options that an operand's first characters stand for, as in git push +main, and returns the rest of it.
func (s *speller) takePrefixes(operand string) string {
	for pair := range strings.FieldsSeq(s.program.prefixes) {
		prefix, name, _ := strings.Cut(pair, "=")
		if rest, ok := strings.CutPrefix(operand, prefix); ok && rest != "" {
			s.addOption(option{name: name})
			operand = rest
		}
	}
	return operand
}

// takeOptions adds an option or a cluster of them, with the next argument if that is the last one's value.
func (s *speller) takeOptions(arg string, rest []string) []string {
	mayCluster := !s.program.singleDash && (s.known || len(arg) <= longestCluster+1)
	isCluster := mayCluster && arg[1] != '-'
	parser := *s.program
	parser.singleDash = !isCluster
	parser.grammar = plainGrammar
	parser.pairs = ""
	options := parser.parse([]string{arg}).options

	last := &options[len(options)-1]
	s.afterOption = last.value == "" && s.program.configures == ""
	lacksValue := last.value == "" && !strings.Contains(arg, "=") && s.program.takesValue(last.name)
	if lacksValue && len(rest) > 0 && !strings.Contains(rest[0], effect.Gaps) {
		last.value, rest = rest[0], rest[1:]
		s.afterOption = false
	}
	for _, o := range options {
		s.addOption(o)
	}
	return rest
}

func (s *speller) addOption(o option) {
	usual, others := namesOf(s.program.same, o.name)
	for _, other := range others {
		s.Synonyms = appendForms(s.Synonyms, other, o.value)
	}
	for _, part := range expansionOf(s.program.expands, usual) {
		if part == usual {
			s.Options = appendForms(s.Options, usual, o.value)
		} else {
			s.addOption(option{name: part})
		}
	}
}

// expansionOf returns the options that one stands for in groups such as "-D=-d=-f", which for most is just itself.
func expansionOf(groups, name string) []string {
	for group := range strings.FieldsSeq(groups) {
		if first, several := splitGroup(group); first == name {
			return several
		}
	}
	return []string{name}
}

func appendForms(forms []string, name, value string) []string {
	if value == "" {
		return append(forms, name)
	}
	return append(forms, name, name+"="+value)
}

// namesOf finds a word, or a long option that starts with it, in groups such as "-r=-R=--recursive -f=--force".
// It returns the group's first name and the rest, or just the word if no group has it.
func namesOf(groups, word string) (usual string, others []string) {
	mayBeAbbreviated := len(word) > 2 && strings.HasPrefix(word, "--")
	var abbreviatedIn string
	for group := range strings.FieldsSeq(groups) {
		for name := range strings.SplitSeq(group, "=") {
			if name == word {
				return splitGroup(group)
			}
			if mayBeAbbreviated && abbreviatedIn == "" && strings.HasPrefix(name, word) {
				abbreviatedIn = group
			}
		}
	}
	if abbreviatedIn == "" {
		return word, nil
	}
	return splitGroup(abbreviatedIn)
}

func splitGroup(group string) (first string, rest []string) {
	names := strings.Split(group, "=")
	return names[0], names[1:]
}

// ProgramName returns the name of the program that word runs, wherever it is.
func ProgramName(word string) string {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		word = strings.ToLower(strings.ReplaceAll(word, `\`, "/"))
	}
	return strings.TrimSuffix(word[strings.LastIndexByte(word, '/')+1:], ".exe")
}

// CouldBe reports whether a word with gaps could turn out to be text or, with prefix, to start with it.
func CouldBe(word, text string, prefix bool) bool {
	head, _, gapped := strings.Cut(word, effect.Gap)
	switch {
	case !gapped:
		return false
	case word == digits:
		return !notNumeric(text)
	case prefix:
		return strings.HasPrefix(text, head) || strings.HasPrefix(head, text)
	}
	tail := strings.TrimLeft(word[strings.LastIndex(word, effect.Gap)+1:], "\x01\x02")
	return strings.HasPrefix(text, head) && (strings.HasSuffix(text, tail) || strings.Contains(word, effect.Gaps))
}

// RunsAnything reports whether a command that starts with these words can go on to run any code.
func RunsAnything(words []string) bool {
	if len(words) == 0 {
		return true
	}
	name := strings.Join(append([]string{ProgramName(words[0])}, words[1:]...), " ")
	p := lookup(name)
	if p == nil {
		return false
	}
	switch p.grammar {
	case wrapperGrammar, xargsGrammar, shellGrammar, tmuxGrammar, screenGrammar, parallelGrammar, evalGrammar, sourceGrammar:
		return true
	}
	return p.interprets
}

// SubcommandLength returns how many of a command's words name a subcommand, as
// in "git commit" or "npm run build". It is 0 if they name none, or one that runs anything.
func SubcommandLength(argv []string) int {
	p := lookup(argv[0])
	if p == nil || p.grammar != subcommandGrammar {
		return 0
	}
	n := 2
	if len(argv) > 1 && (p.nested == always || listed(p.nested, argv[1])) {
		n = 3
	}
	isNoName := func(word string) bool { return word == "" || word[0] == '-' || hasGap(word) }
	if len(argv) < n || RunsAnything(argv[:n]) || slices.ContainsFunc(argv[1:n], isNoName) {
		return 0
	}
	return n
}
