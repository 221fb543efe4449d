// Package pattern matches regular expressions in ripgrep's syntax, at its speed.
//
// The standard library parses and compiles. Matching is done here, by a lazy DFA
// behind a vector search for required text: regexp's own matcher is some twenty
// times slower, and neither it nor RE2 has Unicode word boundaries.
package pattern

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp/syntax"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"
)

const (
	maxLength       = 32 << 10
	maxInstructions = 100_000
)

// Options change what a pattern means.
type Options struct {
	IgnoreCase bool
	// Multiline lets a match, and a dot, cross lines.
	Multiline bool
}

// Pattern is a compiled expression. It is safe for concurrent use.
type Pattern struct {
	// Required lists what every match contains: a needle of each clause.
	Required []Clause
	// SpansLines is set if a match can hold a newline.
	SpansLines bool

	forward   *syntax.Prog
	backward  func() *syntax.Prog
	prefilter *prefilter
}

// Compile parses an expression. Its errors are meant for the model.
func Compile(expression string, options Options) (*Pattern, error) {
	if len(expression) > maxLength {
		return nil, fmt.Errorf("the pattern is longer than %d bytes", maxLength)
	}
	tree, err := parse(expression, options)
	if err != nil {
		return nil, fmt.Errorf("invalid pattern: %w", err)
	}
	p := &Pattern{}
	p.SpansLines = options.Multiline && matchesNewline(tree)
	if !options.Multiline {
		if err := confineToLine(tree); err != nil {
			return nil, err
		}
	}
	p.forward, err = syntax.Compile(tree.Simplify())
	if err != nil || len(p.forward.Inst) > maxInstructions {
		return nil, errors.New("the pattern is too large; use smaller repeat counts")
	}
	p.backward = sync.OnceValue(func() *syntax.Prog {
		program, _ := syntax.Compile(reversed(tree).Simplify()) // it compiled forwards
		return program
	})
	p.Required = required(tree)
	p.prefilter = newPrefilter(p.Required)
	return p, nil
}

// matchesNewline also counts the text's own ends, which a search by lines would not respect.
func matchesNewline(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpAnyChar, syntax.OpBeginText, syntax.OpEndText:
		return true
	case syntax.OpLiteral:
		return slices.Contains(re.Rune, '\n')
	case syntax.OpCharClass:
		return runeSet(re.Rune).has('\n')
	}
	return slices.ContainsFunc(re.Sub, matchesNewline)
}

// confineToLine rewrites an expression so that running it over many lines is like running it on each.
func confineToLine(re *syntax.Regexp) error {
	switch re.Op {
	case syntax.OpAnyChar:
		re.Op = syntax.OpAnyCharNotNL
	case syntax.OpBeginText:
		re.Op = syntax.OpBeginLine
	case syntax.OpEndText:
		re.Op = syntax.OpEndLine
	case syntax.OpCharClass:
		if matchesNewline(re) {
			re.Rune = runeSet(re.Rune).intersect(runeSet{0, '\n' - 1, '\n' + 1, unicode.MaxRune})
		}
	case syntax.OpLiteral:
		if matchesNewline(re) {
			return errors.New("the pattern holds a newline, which no single line does; set multiline")
		}
	}
	for _, sub := range re.Sub {
		if err := confineToLine(sub); err != nil {
			return err
		}
	}
	return nil
}

func reversed(re *syntax.Regexp) *syntax.Regexp {
	mirror := *re
	mirror.Sub = nil
	for _, sub := range re.Sub {
		mirror.Sub = append(mirror.Sub, reversed(sub))
	}
	switch re.Op {
	case syntax.OpConcat:
		slices.Reverse(mirror.Sub)
	case syntax.OpLiteral:
		mirror.Rune = slices.Clone(re.Rune)
		slices.Reverse(mirror.Rune)
	}
	return &mirror
}

// MayMatch is a quick test that a match could take in some of these lines. If none of a text's lines pass, it has no match.
func (p *Pattern) MayMatch(lines []byte) bool {
	search := newPrefilterRun(p.prefilter, lines, 0)
	at, worthwhile := search.next(0)
	return at >= 0 || !worthwhile
}

// Matcher runs a pattern, and gets faster as it goes. It is not safe for concurrent use.
type Matcher struct {
	pattern           *Pattern
	forward, backward *dfa
}

// Matcher returns a new matcher. Once ctx has ended it soon gives up, and its answers mean nothing.
func (p *Pattern) Matcher(ctx context.Context) *Matcher {
	return &Matcher{pattern: p, forward: newDFA(ctx, p.forward, false)}
}

// NextLine finds the first matching line from the line that starts at from.
// end is past its newline. The pattern must not span lines.
func (m *Matcher) NextLine(text []byte, from int) (start, end int, ok bool) {
	for search := newPrefilterRun(m.pattern.prefilter, text, from); from < len(text); from = end {
		at, worthwhile := search.next(from)
		if !worthwhile {
			at = m.forward.firstMatchByLines(text, from)
		}
		if at < 0 {
			break
		}
		start, end = from+bytes.LastIndexByte(text[from:at], '\n')+1, afterNewline(text, at)
		line := bytes.TrimSuffix(text[start:end], []byte("\n"))
		if start < len(text) && (!worthwhile || m.forward.matchEnd(line, 0, true) >= 0) {
			return start, end, true
		}
		search.wasted += 2 * len(line)
	}
	return 0, 0, false
}

// Matches yields the start and end of each match, leftmost first and without overlap.
func (m *Matcher) Matches(text []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		if !m.pattern.MayMatch(text) {
			return
		}
		for from, previous := 0, -1; from <= len(text) && m.forward.ctx.Err() == nil; {
			end := m.forward.matchEnd(text, from, false)
			if end < 0 {
				return
			}
			if m.backward == nil {
				m.backward = newDFA(m.forward.ctx, m.pattern.backward(), true)
			}
			start := m.backward.matchStart(text, from, end)
			if end != previous && !yield(start, end) {
				return
			}
			from, previous = end, end
			if start == end {
				_, size := utf8.DecodeRune(text[end:])
				from += max(size, 1)
			}
		}
	}
}
