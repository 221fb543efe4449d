package pattern

import (
	"cmp"
	"math/bits"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxOpenNeedles  = 64
	maxNeedleLength = 48
	maxClauses      = 8
	// maxWideMembers is how many non-ASCII characters a class can have and still be part of a needle.
	maxWideMembers = 8
)

// ByteSet is a set of bytes.
type ByteSet [4]uint64

// Has reports whether b is in the set.
func (s *ByteSet) Has(b byte) bool { return s[b>>6]>>(b&63)&1 != 0 }

func (s *ByteSet) add(b byte) { s[b>>6] |= 1 << (b & 63) }

// Members lists the set.
func (s *ByteSet) Members() []byte {
	var members []byte
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			members = append(members, byte(i<<6+bits.TrailingZeros64(word)))
		}
	}
	return members
}

// frequency guesses how often a byte of source code is in the set.
func (s *ByteSet) frequency() (sum float64) {
	for _, b := range s.Members() {
		switch {
		case b == ' ':
			sum += 0.15
		case strings.IndexByte("\t_0etirsnaoc", b) >= 0:
			sum += 0.04
		case strings.IndexByte("dlpfumxETSRCAI,;()*", b) >= 0:
			sum += 0.015
		case b >= utf8.RuneSelf || strings.IndexByte("jqzJQZ@$^`~?", b) >= 0:
			sum += 0.001
		default:
			sum += 0.006
		}
	}
	return min(sum, 1)
}

// Needle is a run of bytes within one line, each of them one of a set.
type Needle []ByteSet

func (n Needle) frequency() float64 {
	product := 1.0
	for i := range n {
		product *= n[i].frequency()
	}
	return product
}

// Clause is met by text that contains any of its needles.
type Clause []Needle

func (c Clause) frequency() (sum float64) {
	for _, needle := range c {
		sum += needle.frequency()
	}
	return sum
}

// required works out clauses that every match meets, the rarest first.
func required(re *syntax.Regexp) []Clause {
	var exceptions []rune
	a := &analysis{open: Clause{nil}, exceptions: &exceptions}
	a.walk(re)
	clauses := a.finish()
	for _, r := range exceptions {
		for i := range clauses {
			clauses[i] = append(slices.Clip(clauses[i]), spell([]rune{r}))
		}
	}
	return clauses
}

// analysis goes through an expression from left to right.
type analysis struct {
	// open holds the needles that are still growing: one of them ends at this point of every match.
	open   Clause
	closed []Clause
	// exceptions are members of classes that were left out of needles for being
	// longer than the rest, as the Kelvin sign is in (?i)k. Text with one meets any clause.
	exceptions *[]rune
}

// cut ends the open needles, as what comes next is not known.
func (a *analysis) cut() {
	if !slices.ContainsFunc(a.open, func(n Needle) bool { return len(n) == 0 }) {
		a.closed = append(a.closed, a.open)
	}
	a.open = Clause{nil}
}

func (a *analysis) finish() []Clause {
	a.cut()
	slices.SortStableFunc(a.closed, func(x, y Clause) int { return cmp.Compare(x.frequency(), y.frequency()) })
	return a.closed[:min(len(a.closed), maxClauses)]
}

func (a *analysis) walk(re *syntax.Regexp) {
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			if re.Flags&syntax.FoldCase != 0 {
				a.character(casesOf(r))
			} else {
				a.character(runeSet{r, r})
			}
		}
	case syntax.OpCharClass:
		a.character(re.Rune)
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			a.walk(sub)
		}
	case syntax.OpAlternate:
		a.alternatives(re.Sub)
	case syntax.OpQuest:
		a.optional(re.Sub[0])
	case syntax.OpPlus:
		a.repeat(re.Sub[0], 1, -1)
	case syntax.OpRepeat:
		a.repeat(re.Sub[0], re.Min, re.Max)
	case syntax.OpStar, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpNoMatch:
		a.cut()
	}
}

func (a *analysis) character(set runeSet) {
	var members []rune
	wide := 0
	for pair := range slices.Chunk(set, 2) {
		for r := pair[0]; r <= pair[1] && wide <= maxWideMembers; r++ {
			members = append(members, r)
			if r >= utf8.RuneSelf {
				wide++
			}
		}
	}
	if len(members) == 0 || wide > maxWideMembers || set.has('\n') {
		a.cut()
		return
	}
	if i := slices.IndexFunc(members, func(r rune) bool { return len(string(r)) > len(string(members[0])) }); i >= 0 {
		for _, r := range members[i:] {
			if !slices.Contains(*a.exceptions, r) {
				*a.exceptions = append(*a.exceptions, r)
			}
		}
		members = members[:i]
	}
	if len(a.open[0]) >= maxNeedleLength {
		a.cut()
	}
	next := spell(members)
	for i, needle := range a.open {
		a.open[i] = append(needle, next...)
	}
}

// spell makes a needle that fits any of some characters of one length.
func spell(members []rune) Needle {
	needle := make(Needle, len(string(members[0])))
	for _, r := range members {
		for i, b := range []byte(string(r)) {
			needle[i].add(b)
		}
	}
	return needle
}

func (a *analysis) optional(re *syntax.Regexp) {
	if re.Op == syntax.OpLiteral {
		a.alternatives([]*syntax.Regexp{re, {Op: syntax.OpEmptyMatch}})
	} else {
		a.cut()
	}
}

func (a *analysis) repeat(re *syntax.Regexp, least, most int) {
	// Walking a compound more than once would take exponential time where they nest.
	simple, times := len(re.Sub) == 0, min(least, 1)
	if simple {
		times = min(least, maxNeedleLength)
	}
	walk := func() {
		for range times {
			a.walk(re)
		}
	}
	walk()
	if times != most {
		a.cut()
		if simple {
			walk()
		}
	}
}

func (a *analysis) alternatives(options []*syntax.Regexp) {
	if len(a.open)*len(options) > maxOpenNeedles {
		a.cut()
	}
	branches := make([]*analysis, len(options))
	var open Clause
	unbroken := true
	for i, option := range options {
		branch := &analysis{exceptions: a.exceptions}
		for _, needle := range a.open {
			branch.open = append(branch.open, slices.Clone(needle))
		}
		branch.walk(option)
		branches[i] = branch
		open = append(open, branch.open...)
		unbroken = unbroken && len(branch.closed) == 0
	}
	if unbroken && len(open) <= maxOpenNeedles {
		a.open = open
		return
	}
	// One clause from each branch makes a clause of the whole: take their best, and their second best.
	var best, second Clause
	for _, branch := range branches {
		clauses := branch.finish()
		if len(clauses) == 0 {
			a.cut()
			return
		}
		best, second = append(best, clauses[0]...), append(second, clauses[min(1, len(clauses)-1)]...)
	}
	a.closed, a.open = append(a.closed, best), Clause{nil}
	if !slices.EqualFunc(best, second, slices.Equal) {
		a.closed = append(a.closed, second)
	}
}
