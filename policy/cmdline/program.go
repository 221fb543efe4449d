package cmdline

import (
	"strings"
	"sync"

	"github.com/toolgate/toolgate/tool/effect"
)

// program is what is known of some commands. Lists of options are separated by spaces.
type program struct {
	// names are separated by commas. A subcommand follows its program, as in "git log".
	names    string
	role     effect.Role
	grammar  grammar
	operands operandUse
	// inShell marks a builtin that acts on the shell, and interprets a program that runs whatever code it is given.
	inShell, interprets bool

	// values take a value that names no file, pairs take two, and attached take one only in the same word.
	values, pairs, attached string
	// reads and writes name a file, lists a file of further names, and runs a command.
	reads, writes, lists, runs string
	// acts need a rule. If only is set, so does every option that is not in it or in values.
	acts, only string
	// singleDash marks long options with one dash.
	singleDash bool
	// expands lists options that stand for several, as in "-D=-d=-f".
	expands string
	// same lists synonyms, the usual name first, as in "-r=-R=--recursive". A long option here is known by its abbreviations too.
	same string
	// prefixes lists what an operand may start with to stand for an option, as in "+=-f".
	prefixes string
	// toolchain marks a program that takes +name ahead of its subcommand.
	toolchain bool

	// skip is 1 if the first operand is no file, unless an option in noSkip is given.
	skip   int
	noSkip string
	// folder is the position, from 1, of an operand that names a folder to make or remove.
	folder int
	// global is the file in the home folder to which a setting is saved with --global.
	global string
	// most is the number of operands from which a rule is needed, unless an option in anyNumber is given.
	most      int
	anyNumber string
	// inPlace make a reader change its operands, and give it the role inPlaceRole.
	inPlace     string
	inPlaceRole effect.Role
	// indexOnly make git change its index, and leave the files alone.
	indexOnly string
	// here means that no operand stands for the current directory; with prefersStdin, not after a pipe.
	here, prefersStdin bool
	// deep make it recursive, and follows make it follow links.
	deep, follows string
	filters       filterSyntax

	// chdir name the folder to work in, and configures a setting that may hold a command.
	chdir, configures string
	// describes keep a wrapper from starting its command, or a reader from opening its files, and obscures hide what it starts.
	describes, obscures string
	// setsEnv marks a wrapper that takes NAME=value, and joins one that hands its words to a shell.
	setsEnv, joins bool
	// code hold a program in another language, which is otherwise read from the input. With always, any argument may be a command.
	code string
	// binds name a variable to set.
	binds string
	// means is another spelling of the command, which deny and ask rules see as well.
	means string
	// nested are the subcommands that have subcommands of their own.
	nested string
}

// always stands for a list of options where none is needed.
const always = "always"

// grammar selects the code that reads a program's arguments.
type grammar uint8

const (
	plainGrammar grammar = iota
	subcommandGrammar
	wrapperGrammar
	xargsGrammar
	shellGrammar
	findGrammar
	sedGrammar
	awkGrammar
	archiveGrammar
	ddGrammar
	pythonGrammar
	tmuxGrammar
	keysGrammar
	screenGrammar
	parallelGrammar
	psGrammar
	cdGrammar
	exitGrammar
	jumpGrammar
	evalGrammar
	sourceGrammar
	trapGrammar
	setGrammar
	testGrammar
	declareGrammar
	bindGrammar
	obscureGrammar
)

// filterSyntax is how a search's options choose its files.
type filterSyntax uint8

const (
	grepFilters filterSyntax = iota + 1
	ripgrepFilters
)

// operandUse is what a program does with its operands.
type operandUse uint8

const (
	// words are no files, as far as is known.
	words operandUse = iota
	read
	// listedOnly are files of which only names and sizes are shown.
	listedOnly
	// revisions are files or git's commits.
	revisions
	// filtered is an input and then perhaps an output.
	filtered
	changed
	removed
	// restored are commits, and those that name a file are changed.
	restored
	// scripts are each handed to a shell.
	scripts
	// output is written as by a redirect.
	output
	copied
	moved
	linked
)

func (u operandUse) reading() effect.How {
	if u == listedOnly {
		return effect.AsListing
	}
	return effect.AsOperand
}

func (u operandUse) writing() effect.How {
	switch u {
	case removed:
		return effect.AsRemoval
	case output:
		return effect.Directly
	}
	return effect.AsOperand
}

var programsByName = sync.OnceValue(func() map[string]*program {
	byName := make(map[string]*program, 4*len(programs))
	for i := range programs {
		for name := range strings.SplitSeq(programs[i].names, ", ") {
			byName[name] = &programs[i]
		}
	}
	return byName
})

func lookup(name string) *program { return programsByName()[name] }
