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
	Options  []string
	Operands []Operand
	// MoreOptions is set if a gap may hold further options.
	MoreOptions bool
}

// Operand is an argument that is no option.
type Operand struct {
	Text string
	// AfterOption is set if the word may instead be the value of the option ahead of it, or no word at all.
	AfterOption bool
}

// longestGroup is the most letters that are taken for grouped options of a program that the table lacks.
const longestGroup = 4

// Spell returns the spelling of a command, or of a rule's words.
func Spell(argv []string) (s Spelling) {
	name := ProgramName(argv[0])
	p, top := lookup(name), true
	known := p != nil
	if !known {
		p = new(program)
	}
	open, ended := false, false
	for i := 1; i < len(argv); i++ {
		arg := argv[i]
		s.MoreOptions = s.MoreOptions || !ended && mayBeOption(arg)
		if top && p.toolchain && strings.HasPrefix(arg, "+") {
			s.Options = append(s.Options, arg)
			continue
		}
		if ended || len(arg) < 2 || arg[0] != '-' || strings.ContainsAny(arg[:strings.IndexByte(arg+"=", '=')], " \n") {
			if top && p.grammar == subcommandGrammar {
				arg = synonym(p.same, arg)
				if sub := lookup(name + " " + arg); sub != nil {
					p = sub
				}
			} else if refspec, forced := strings.CutPrefix(arg, "+"); forced && p.plusMeans != "" {
				s.Options, arg = append(s.Options, p.plusMeans), refspec
			}
			s.Operands = append(s.Operands, Operand{arg, open || isFound(arg)})
			top, open = top && open, false
			continue
		}
		if arg == "--" {
			ended, open = true, false
			continue
		}
		count := 1
		if i+1 < len(argv) && !strings.Contains(argv[i+1], effect.Gaps) {
			count = 2
		}
		grouped := arg[1] != '-' && !p.singleDash && (known || len(arg) <= longestGroup+1)
		entry := *p
		entry.singleDash, entry.grammar, entry.pairs = !grouped, plainGrammar, ""
		options := entry.parse([]string{arg}).options
		last := &options[len(options)-1]
		open = last.value == "" && p.configures == ""
		if last.value == "" && !strings.Contains(arg, "=") && p.takesValue(last.name) && count == 2 {
			i++
			last.value, open = argv[i], false
		}
		for _, o := range options {
			if _, several, ok := strings.Cut(" "+p.expands, " "+o.name+"="); ok {
				several, _, _ = strings.Cut(several, " ")
				s.Options = append(s.Options, strings.Split(several, "=")...)
				continue
			}
			usual := synonym(p.same, o.name)
			if s.Options = append(s.Options, usual); o.value != "" {
				s.Options = append(s.Options, usual+"="+o.value)
			}
		}
	}
	return s
}

// synonym returns the first word of the group, in a list such as "-r=-R=--recursive -f=--force", that has word.
func synonym(groups, word string) string {
	for _, abbreviated := range []bool{false, len(word) > 2 && strings.HasPrefix(word, "--")} {
		for group := range strings.FieldsSeq(groups) {
			for alias := range strings.SplitSeq(group, "=") {
				if alias == word || abbreviated && strings.HasPrefix(alias, word) {
					usual, _, _ := strings.Cut(group, "=")
					return usual
				}
			}
		}
	}
	return word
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
	return p != nil && (p.interprets || slices.Contains([]grammar{wrapperGrammar, xargsGrammar, shellGrammar, tmuxGrammar, screenGrammar, parallelGrammar, evalGrammar, sourceGrammar}, p.grammar))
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
	if len(argv) < n || RunsAnything(argv[:n]) || slices.ContainsFunc(argv[1:n], func(word string) bool { return word == "" || word[0] == '-' || hasGap(word) }) {
		return 0
	}
	return n
}
