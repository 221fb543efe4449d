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
		if end := at + len(word); (at == 0 || list[at-1] == ' ') && (end == len(list) || list[end] == ' ') {
			return !strings.Contains(word, " ")
		}
	}
	return false
}

// in reports whether the option is in list, or is the start of a long one that is.
func (o option) in(list string) bool {
	return listed(list, o.name) || len(o.name) > 2 && strings.HasPrefix(o.name, "--") && strings.Contains(list, o.name)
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

func (p *program) optionless() bool {
	return p.reads == "" && p.writes == "" && p.runs == "" && p.acts == "" && p.only == "" && p.most == 0
}

func (p *program) takesValue(name string) bool {
	o := option{name: name}
	// A wrapper's abbreviated option must not leave its value to pass for the command, nor grep's for the pattern.
	return !listed(p.attached, name) && (listed(p.values, name) || (p.optionsFirst() || p.filters == grepFilters) && o.in(p.values) || o.in(p.reads) || o.in(p.lists) || o.in(p.writes) || o.in(p.runs))
}

// mayBeOption reports whether a word's gap may turn out to start an option.
func mayBeOption(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	return strings.Contains(word, effect.Gaps) || strings.HasPrefix(word, effect.Gap) && !strings.HasPrefix(word, digits) && !strings.HasPrefix(word, tempDir) ||
		strings.HasPrefix(word, "-") && hasGap(strings.ReplaceAll(name, digits, ""))
}

// parse splits arguments as getopt would.
func (p *program) parse(args []string) (line commandLine) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		line.unsure = line.unsure || mayBeOption(arg)
		next := func() string {
			i++
			if i >= len(args) {
				return ""
			}
			line.unsure = line.unsure || strings.Contains(args[i], effect.Gaps)
			// What is left over of several words is taken for files.
			if p.operands == read && !p.optionsFirst() && (strings.Contains(args[i], effect.Gaps) || isFound(args[i])) {
				line.operands = append(line.operands, args[i])
			}
			return args[i]
		}
		switch {
		case arg == "--":
			line.operands = append(line.operands, args[i+1:]...)
			return line
		case len(arg) < 2 || arg[0] != '-' && (arg[0] != '+' || p.grammar != shellGrammar):
			if p.optionsFirst() {
				line.operands = args[i:]
				return line
			}
			line.operands = append(line.operands, arg)
		case arg[1] == '-' || p.singleDash:
			name, value, joined := strings.Cut(arg, "=")
			if listed(p.pairs, name) {
				next()
				value = next()
			} else if !joined && p.takesValue(name) {
				value = next()
			}
			line.options = append(line.options, option{name, value})
		default:
			for j := 1; j < len(arg); j++ {
				o := option{name: "-" + arg[j:j+1]}
				if takes := p.takesValue(o.name); takes && (j+1 == len(arg) || p.grammar == shellGrammar) {
					o.value = next()
				} else if takes || listed(p.attached, o.name) {
					o.value, j = arg[j+1:], len(arg)
				}
				line.options = append(line.options, o)
			}
		}
	}
	return line
}

// optionsFirst reports whether the first operand ends the options.
func (p *program) optionsFirst() bool {
	switch p.grammar {
	case wrapperGrammar, xargsGrammar, shellGrammar, subcommandGrammar, awkGrammar, pythonGrammar, tmuxGrammar, keysGrammar, parallelGrammar:
		return true
	}
	return p.inShell
}
