package cmdline

import (
	"slices"
	"strings"

	"github.com/toolgate/toolgate/tool/effect"
)

// Spellings returns a process that is about to start as each command that a rule might call it: as it stands, and
// as git push for git-push, or as pip install for python3 -m pip install. What it starts in turn is not among them.
func Spellings(c *effect.Command) (spellings []*effect.Command) {
	var add func(argv []string)
	add = func(argv []string) {
		isKnown := func(known *effect.Command) bool { return slices.Equal(known.Argv, argv) }
		if len(argv) == 0 || len(spellings) > maxDepth || slices.ContainsFunc(spellings, isKnown) {
			return
		}
		spellings = append(spellings, &effect.Command{Argv: argv, Program: c.Program})
		add(meaning(argv))
	}
	add(c.Argv)
	// A link can give a program any name. One file with many names, as busybox is, goes by each of them too.
	if c.Program != "" && ProgramName(c.Program) != ProgramName(c.Argv[0]) {
		add(append([]string{c.Program}, c.Argv[1:]...))
	}
	return spellings
}

// meaning returns another command that argv stands for, or nil.
func meaning(argv []string) []string {
	name, args := ProgramName(argv[0]), argv[1:]
	if subcommand, ok := strings.CutPrefix(name, "git-"); ok {
		return append([]string{"git", subcommand}, args...)
	}
	if plain := unversioned(name); plain != name {
		return append([]string{plain}, args...)
	}
	p := lookup(name)
	switch {
	case p == nil:
		return nil
	case p.means != "":
		return append(strings.Fields(p.means), args...)
	case p.grammar == pythonGrammar:
		line := p.parse(args)
		if module, ok := line.value("-m"); ok {
			return slices.DeleteFunc(append([]string{module}, line.operands...), func(word string) bool { return word == "" })
		}
	case p.grammar == subcommandGrammar:
		operands := p.parse(args).operands
		for words := min(2, len(operands)); words > 0; words-- {
			if sub := lookup(name + " " + strings.Join(operands[:words], " ")); sub != nil && sub.means != "" {
				return append(strings.Fields(sub.means), operands[words:]...)
			}
		}
	}
	return nil
}

// IsBuiltin reports whether bash runs a command of this name itself, so that no process starts.
func IsBuiltin(name string) bool {
	p := lookup(name)
	return p != nil && p.inShell || listed("echo exec kill pwd test [ true false type ulimit umask history jobs disown", name)
}
