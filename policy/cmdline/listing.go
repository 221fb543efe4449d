package cmdline

import (
	"reflect"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/tool/effect"
)

// The characters that change a name on its way through a line, xargs and an unquoted expansion.
const (
	lineBreaks  = "\n"
	xargsBreaks = " \t\n'\"\\"
	shellBreaks = " \t\n*?["
)

// maxListings is how many listings of one script are followed.
const maxListings = 64

// listing is the names of files that a command such as find prints. In a word, it
// is a gap followed by one foundMark for the first listing, two for the second, and so on.
type listing struct {
	// prefix starts every name. Without one, a name can be any word, and only plain readers are followed.
	prefix string
	roots  []string
	// dirs are the directories from which the names count.
	dirs []string
	walk effect.Walk
	// tracked limits the names to those that git tracks.
	tracked bool
}

// isFound reports whether a word ends in a listing's names.
func isFound(word string) bool { return strings.HasSuffix(word, foundMark) }

// names returns the word that stands for a listing's names.
func (a *analyzer) names(l listing) string {
	l.dirs, l.walk.OpensLinks = a.dirs, true
	if len(a.listings) == maxListings || slices.ContainsFunc(l.roots, hasGap) {
		return effect.Gap
	}
	i := slices.IndexFunc(a.listings, func(other listing) bool { return reflect.DeepEqual(l, other) })
	if i < 0 {
		i, a.listings, a.breaks = len(a.listings), append(a.listings, l), append(a.breaks, "")
	}
	return l.prefix + effect.Gap + strings.Repeat(foundMark, i+1)
}

// listingOf returns the index of the listing that is all of word, or -1.
func (a *analyzer) listingOf(word string) int {
	head := strings.TrimRight(word, foundMark)
	if i := len(word) - len(head) - 1; i >= 0 && i < len(a.listings) {
		if prefix := a.listings[i].prefix; head == prefix+effect.Gap || prefix == "" && (head == effect.Gaps || head == "./"+effect.Gap) {
			return i
		}
	}
	return -1
}

// handOn returns the word for one of a listing's names, after a step that breaks names at these characters.
func (a *analyzer) handOn(word, breaks string) string {
	i := a.listingOf(word)
	if i < 0 {
		return effect.Gap
	}
	if !strings.Contains(a.breaks[i], breaks) {
		a.breaks[i] += breaks
	}
	return strings.Replace(word, effect.Gaps, effect.Gap, 1)
}

// handOnAll is handOn for any number of the names.
func (a *analyzer) handOnAll(word, breaks string) string {
	if word = a.handOn(word, breaks); strings.HasPrefix(word, effect.Gap) {
		return effect.Gap + word
	}
	return word
}

// asFiles lets a program that can only read take names without a prefix for files. The walk finds any that is an option.
func (a *analyzer) asFiles(p *program, args []string) []string {
	if len(a.listings) == 0 || p.role != effect.Harmless || p.grammar != plainGrammar || p.writes+p.runs+p.acts+p.only != "" ||
		p.operands != read && (p.operands != listedOnly || p.reads+p.lists != "") {
		return args
	}
	args = slices.Clone(args)
	for i, word := range args {
		if strings.HasPrefix(word, effect.Gap) && a.listingOf(word) >= 0 {
			args[i] = "./" + a.handOn(word, leadingDash)
		}
	}
	return args
}

// touchListing records an effect on each file that a word's listing may name, and reports whether it could.
func (a *analyzer) touchListing(e effect.Effect, word string) bool {
	i := a.listingOf(word)
	if i < 0 || strings.HasPrefix(word, effect.Gap) {
		return false
	}
	l, breaks := a.listings[i], a.breaks[i]
	if !slices.Equal(l.dirs, a.dirs) || !l.tracked && slices.ContainsFunc(l.roots, func(root string) bool { return comesApart(root, breaks) }) {
		return false
	}
	walk := l.walk
	switch {
	case l.tracked:
		tracked, ok := a.trackedFiles(l)
		if !ok || e.Tree {
			return false
		}
		walk.Exactly, l.roots = tracked, []string{"."}
	case e.Tree:
		// The command goes on into each folder that it is handed.
		walk = effect.Walk{OpensLinks: true, FollowLinks: walk.FollowLinks || e.Kind == effect.Read && e.Walk != nil, Only: walk.Only}
	}
	if e.How == effect.AsRemoval && (walk.Only != nil || walk.SkipFiles != nil || walk.Exactly != nil) {
		e.How = effect.AsOperand
	}
	walk.Breaks = breaks
	e.Tree, e.Walk = e.How != effect.AsListing && e.How != effect.AsMention, &walk
	for _, root := range l.roots {
		a.touch(e, root)
	}
	return true
}

// listMatches notes what a search prints when it prints only the names of files.
func (a *analyzer) listMatches(p *program, line commandLine, e effect.Effect, roots []string) {
	const plain = "-r -R -i -w -x -v -n -s -I -E -F -P -S -e -g -t -u -0 -Z --null --recursive --include --exclude --exclude-dir --glob --type --hidden --no-ignore"
	if !line.has(p.printsNames) || line.unsure || a.mayHaveWritten || len(roots) == 0 || slices.Contains(roots, "-") ||
		slices.ContainsFunc(line.options, func(o option) bool {
			return !listed(p.printsNames, o.name) && (!listed(plain, o.name) || o.value != "" && o.name == "-r")
		}) {
		return
	}
	if e.Tree || e.How == effect.AsListing {
		a.printed = a.names(listing{roots: roots, walk: *p.walk(line)})
	}
}

// passesNames reports whether a command prints some of its input's lines, and nothing else.
func passesNames(argv []string) bool {
	p := lookup(argv[0])
	line := p.parse(argv[1:])
	allowed, operands := "-n -u -r -z", 0
	if p.filters == grepFilters {
		if allowed = "-v -i -w -x -z -E -F -e"; !line.has("-e") {
			operands = 1
		}
	}
	return !line.unsure && len(line.operands) == operands && !slices.ContainsFunc(line.options, func(o option) bool {
		return !listed(allowed, o.name) && (p.filters == grepFilters || !isNumber(o.name[1:]))
	})
}

// cutsInput allows for a command that may leave the end of a name on the input, for the next to take as a whole one.
func (a *analyzer) cutsInput() {
	if i := a.listingOf(a.stdin.text); i >= 0 {
		a.listings[i].dirs = nil
	}
}

// withoutPrefix returns what is sure of a word that starts with a listing's name, given that there may be none.
func (a *analyzer) withoutPrefix(word string) string {
	if head, rest, ok := strings.Cut(word, effect.Gap+foundMark); ok && !strings.HasPrefix(rest, "\x02") && slices.ContainsFunc(a.listings, func(l listing) bool { return l.prefix == head }) {
		return effect.Gap + strings.TrimLeft(rest, foundMark)
	}
	return word
}

// lineRead returns what read puts in its one variable.
func (a *analyzer) lineRead(c *effect.Command, line commandLine) string {
	breaks := lineBreaks
	if !line.has("-r") {
		breaks += `\`
	}
	if a.expansionUnknown || len(line.operands) != 1 || c.Env != nil && !slices.Equal(c.Env, []string{"IFS="}) ||
		slices.ContainsFunc(line.options, func(o option) bool { return o.name != "-r" && o != option{name: "-d"} }) {
		a.cutsInput()
		return effect.Gap
	}
	return a.handOn(a.stdin.text, breaks)
}
