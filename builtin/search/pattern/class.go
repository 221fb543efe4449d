package pattern

import (
	"cmp"
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"sort"
	"strings"
	"sync"
	"unicode"
)

const maxClassDepth = 50

// runeSet is sorted, separate ranges, each a first and a last character, as in [syntax.Regexp].
type runeSet []rune

var wordRunes = sync.OnceValue(func() runeSet {
	return alphabetic().union(setOf(unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control))
})

func alphabetic() runeSet { return setOf(unicode.L, unicode.Nl, unicode.Other_Alphabetic) }

func setOf(tables ...*unicode.RangeTable) runeSet {
	var ranges runeSet
	add := func(low, high, stride rune) {
		if stride == 1 {
			ranges = append(ranges, low, high)
			return
		}
		for r := low; r <= high; r += stride {
			ranges = append(ranges, r, r)
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return ranges.union(nil)
}

func (s runeSet) has(r rune) bool {
	i := sort.Search(len(s)/2, func(i int) bool { return s[2*i+1] >= r })
	return 2*i < len(s) && s[2*i] <= r
}

// union also puts ranges in order.
func (s runeSet) union(other runeSet) runeSet {
	var ranges [][2]rune
	for pair := range slices.Chunk(slices.Concat(s, other), 2) {
		ranges = append(ranges, [2]rune(pair))
	}
	slices.SortFunc(ranges, func(a, b [2]rune) int { return cmp.Compare(a[0], b[0]) })
	merged := runeSet{}
	for _, r := range ranges {
		if last := len(merged) - 1; last > 0 && r[0] <= merged[last]+1 {
			merged[last] = max(merged[last], r[1])
		} else {
			merged = append(merged, r[0], r[1])
		}
	}
	return merged
}

func (s runeSet) negate() runeSet {
	gaps, next := runeSet{}, rune(0)
	for pair := range slices.Chunk(s, 2) {
		if pair[0] > next {
			gaps = append(gaps, next, pair[0]-1)
		}
		next = pair[1] + 1
	}
	if next <= unicode.MaxRune {
		gaps = append(gaps, next, unicode.MaxRune)
	}
	return gaps
}

func (s runeSet) intersect(other runeSet) runeSet { return s.negate().union(other.negate()).negate() }

// casesOf is a character in each of its cases.
func casesOf(r rune) runeSet {
	set := runeSet{r, r}
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		set = append(set, other, other)
	}
	return set.union(nil)
}

// goSet has the standard parser work out one member of a class, in every case if need be.
func (t *translator) goSet(member string) (runeSet, error) {
	mode := syntax.Perl
	if t.flags.ignoreCase {
		mode |= syntax.FoldCase
	}
	re, err := syntax.Parse("["+member+"]", mode)
	switch {
	case err != nil:
		return nil, err
	case re.Op == syntax.OpAnyChar:
		return runeSet{}.negate(), nil
	case re.Op == syntax.OpAnyCharNotNL:
		return runeSet{'\n', '\n'}.negate(), nil
	case re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase != 0:
		return casesOf(re.Rune[0]), nil
	case re.Op == syntax.OpLiteral:
		return runeSet{re.Rune[0], re.Rune[0]}, nil
	}
	return re.Rune, nil
}

// namedSet is the set of \d, \s, \w or \p.
func (t *translator) namedSet(letter rune) (set runeSet, err error) {
	switch letter {
	case 'p':
		return t.property(t.argument(1))
	case 'd':
		set = setOf(unicode.Nd)
	case 's':
		set = setOf(unicode.White_Space)
	default:
		set = wordRunes()
	}
	if t.flags.ascii {
		set = set.intersect(runeSet{0, unicode.MaxASCII})
	}
	return set, nil
}

func (t *translator) property(name string) (runeSet, error) {
	if key, value, ok := strings.Cut(strings.ReplaceAll(name, ":", "="), "="); ok && !strings.HasSuffix(key, "!") {
		name = value
	}
	switch strings.ToLower(name) {
	case "alphabetic", "alpha":
		return alphabetic(), nil
	case "uppercase", "upper":
		return setOf(unicode.Lu, unicode.Other_Uppercase), nil
	case "lowercase", "lower":
		return setOf(unicode.Ll, unicode.Other_Lowercase), nil
	}
	if table := unicode.Properties[name]; table != nil {
		return setOf(table), nil
	}
	set, err := t.goSet(`\p{` + name + "}")
	if err != nil {
		return nil, fmt.Errorf("%.40q is not a supported Unicode property", name)
	}
	return set, nil
}

// bracket reads a class after its [, with nesting and the operators &&, -- and ~~.
func (t *translator) bracket(depth int) (runeSet, error) {
	if depth > maxClassDepth {
		return nil, errors.New("classes are nested too deeply")
	}
	negated := t.take("^")
	set, err := t.members(depth, true)
	for err == nil && !t.take("]") {
		operator := t.rest[:2]
		t.rest = t.rest[2:]
		var right runeSet
		right, err = t.members(depth, false)
		switch operator {
		case "&&":
			set = set.intersect(right)
		case "--":
			set = set.intersect(right.negate())
		default:
			set = set.union(right).intersect(set.intersect(right).negate())
		}
	}
	if negated {
		set = set.negate()
	}
	return set, err
}

// members reads up to an operator or the closing bracket, either of which is literal if it comes first.
func (t *translator) members(depth int, first bool) (runeSet, error) {
	var all runeSet
	for ; ; first = false {
		t.skipBlanks()
		if t.rest == "" {
			return nil, errors.New(`a [ is not closed; write \[ to match it literally`)
		}
		next := t.rest[:min(2, len(t.rest))]
		isOperator := next == "&&" || next == "--" || next == "~~"
		if !first && (next[0] == ']' || isOperator) {
			return all.union(nil), nil
		}
		set, err := t.member(depth)
		if err != nil {
			return nil, err
		}
		all = append(all, set...)
	}
}

func (t *translator) member(depth int) (runeSet, error) {
	if name, rest, ok := strings.Cut(t.rest, ":]"); ok && strings.HasPrefix(name, "[:") && !strings.Contains(name, "]") {
		t.rest = rest
		return t.goSet(name + ":]")
	}
	if t.take("[") {
		return t.bracket(depth + 1)
	}
	low, set, err := t.classRune()
	if set != nil || err != nil {
		return set, err
	}
	high := low
	// A dash is literal before the closing bracket, and an operator before another dash.
	isRange := len(t.rest) > 1 && t.rest[0] == '-' && t.rest[1] != ']' && t.rest[1] != '-'
	if isRange {
		t.take("-")
		high, set, err = t.classRune()
		if err != nil {
			return nil, err
		}
		if set != nil || high < low {
			return nil, fmt.Errorf("the range from %q does not end in a later character", low)
		}
	}
	return t.goSet(fmt.Sprintf(`\x{%x}-\x{%x}`, low, high))
}

func (t *translator) classRune() (rune, runeSet, error) {
	if t.take(`\`) {
		return t.escape()
	}
	return t.takeRune(), nil, nil
}
