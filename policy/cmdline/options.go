package cmdline

import (
	"slices"
	"strings"

	"github.com/toolgate/toolgate/tool/effect"
)

// commandLine is a command's arguments, told apart.
type commandLine struct {
	options  []option
	operands []string
	// unsure is set if a gap may hold further options.
	unsure bool
}

type option struct{ name, value string }

// listed reports whether word is one of the space-separated words of list.
func listed(list, word string) bool {
	for at := 0; word != ""; at++ {
		i := strings.Index(list[at:], word)
		if i < 0 {
			break
		}
		at += i
		end := at + len(word)
		startsWord := at == 0 || list[at-1] == ' '
		endsWord := end == len(list) || list[end] == ' '
		if startsWord && endsWord {
			return !strings.Contains(word, " ")
		}
	}
	return false
}

// in reports whether the option is in list, or is the start of a long one that is.
func (o option) in(list string) bool {
	isLong := len(o.name) > 2 && strings.HasPrefix(o.name, "--")
	return listed(list, o.name) || isLong && strings.Contains(list, o.name)
}

// file returns the file that the option's value names.
func (o option) file() string {
	if o.value == "-" {
		return ""
	}
	return o.value
}

func (l commandLine) has(list string) bool {
	return slices.ContainsFunc(l.options, func(o option) bool { return o.in(list) })
}

// value returns the value of the last of the listed options.
func (l commandLine) value(list string) (string, bool) {
	for _, o := range slices.Backward(l.options) {
		if o.in(list) {
			return o.value, true
		}
	}
	return "", false
}

func (l commandLine) values(list string) (values []string) {
	for _, o := range l.options {
		if listed(list, o.name) {
			values = append(values, o.value)
		}
	}
	return values
}

// optionless reports whether none of a program's options bears on its effects.
func (p *program) optionless() bool {
	return p.reads+p.writes+p.runs+p.acts+p.only == "" && p.most == 0
}

// hasRiskyOptions reports whether an option can make a program do more than its role says.
func (p *program) hasRiskyOptions() bool { return p.writes+p.runs+p.acts+p.inPlace+p.only != "" }

func (p *program) takesValue(name string) bool {
	if listed(p.attached, name) {
		return false
	}
	o := option{name: name}
	// A wrapper's abbreviated option must not leave its value to pass for the command, nor grep's for the pattern.
	abbreviationsCount := p.optionsFirst() || p.filters == grepFilters
	if listed(p.values, name) || abbreviationsCount && o.in(p.values) {
		return true
	}
	return o.in(p.reads) || o.in(p.lists) || o.in(p.writes) || o.in(p.runs)
}

// mayBeOption reports whether a word's gap may turn out to start an option.
func mayBeOption(word string) bool {
	switch {
	case strings.Contains(word, effect.Gaps):
		return true
	case strings.HasPrefix(word, effect.Gap):
		return !strings.HasPrefix(word, digits) && !strings.HasPrefix(word, tempDir)
	}
	name, _, _ := strings.Cut(word, "=")
	return strings.HasPrefix(name, "-") && hasGap(strings.ReplaceAll(name, digits, ""))
}

// parse splits arguments as getopt would.
func (p *program) parse(args []string) commandLine {
	parser := optionParser{program: p, rest: args}
	for len(parser.rest) > 0 {
		parser.takeArgument()
	}
	return parser.line
}

type optionParser struct {
	*program
	rest []string
	line commandLine
}

func (p *optionParser) takeArgument() {
	arg := p.rest[0]
	p.line.unsure = p.line.unsure || mayBeOption(arg)
	isShellOption := strings.HasPrefix(arg, "+") && p.grammar == shellGrammar
	isOption := len(arg) > 1 && (arg[0] == '-' || isShellOption)
	if !isOption && p.optionsFirst() {
		p.line.operands, p.rest = p.rest, nil
		return
	}
	p.rest = p.rest[1:]
	switch {
	case arg == "--":
		p.line.operands = append(p.line.operands, p.rest...)
		p.rest = nil
	case !isOption:
		p.line.operands = append(p.line.operands, arg)
	case arg[1] == '-' || p.singleDash:
		p.takeLongOption(arg)
	default:
		p.takeCluster(arg[1:])
	}
}

func (p *optionParser) takeLongOption(arg string) {
	name, value, joined := strings.Cut(arg, "=")
	if listed(p.pairs, name) {
		p.takeValue()
		value = p.takeValue()
	} else if !joined && p.takesValue(name) {
		value = p.takeValue()
	}
	p.line.options = append(p.line.options, option{name, value})
}

// takeCluster takes short options that share one dash. The rest of the word may be the last one's value.
func (p *optionParser) takeCluster(letters string) {
	for letters != "" {
		o := option{name: "-" + letters[:1]}
		letters = letters[1:]
		takesValue := p.takesValue(o.name)
		switch {
		case takesValue && (letters == "" || p.grammar == shellGrammar):
			o.value = p.takeValue()
		case takesValue || listed(p.attached, o.name):
			o.value, letters = letters, ""
		}
		p.line.options = append(p.line.options, o)
	}
}

// takeValue takes the next argument as an option's value.
func (p *optionParser) takeValue() string {
	if len(p.rest) == 0 {
		return ""
	}
	value := p.rest[0]
	p.rest = p.rest[1:]
	p.line.unsure = p.line.unsure || strings.Contains(value, effect.Gaps)
	// If it turns out to be several words, a reader takes all but the first for files.
	if p.operands == read && !p.optionsFirst() && mayBeSeveral(value) {
		p.line.operands = append(p.line.operands, value)
	}
	return value
}

// optionsFirst reports whether the first operand ends the options.
func (p *program) optionsFirst() bool {
	switch p.grammar {
	case wrapperGrammar, xargsGrammar, shellGrammar, subcommandGrammar, awkGrammar, pythonGrammar, tmuxGrammar, keysGrammar, parallelGrammar:
		return true
	}
	return p.inShell
}
