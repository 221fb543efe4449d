package index

import (
	"slices"
	"unicode/utf8"

	"github.com/toolgate/toolgate/builtin/search/pattern"
	"github.com/toolgate/toolgate/builtin/search/tree"
)

// maxSpellings bounds the strings that one stretch of a needle is expanded into.
const maxSpellings = 16

// Candidates says which blocks may hold a match. A nil one rules nothing out.
type Candidates struct {
	serial uint64
	// sets has one member for a search by lines. Where a match can span blocks,
	// it has one for each clause, and a file needs a block in each.
	sets []slotSet
}

func (s *signatures) candidates(p *pattern.Pattern, w *weights, serial uint64) *Candidates {
	conditions := make([]condition, 1)
	for _, clause := range p.Required {
		options := make([]condition, len(clause))
		for i, needle := range clause {
			options[i] = needleCondition(needle, w)
		}
		if p.SpansLines {
			conditions = append(conditions, condition{})
		}
		conditions[len(conditions)-1].require(options)
	}
	found := &Candidates{serial: serial}
	for _, c := range conditions {
		if !c.trivial() {
			found.sets = append(found.sets, s.find(&c))
		}
	}
	if found.sets == nil {
		return nil
	}
	return found
}

// needleCondition cuts a needle into stretches with few spellings, and wants one spelling of each.
func needleCondition(needle pattern.Needle, w *weights) (c condition) {
	spellings := []string{""}
	cut := func() {
		options := make([]condition, len(spellings))
		for i, spelling := range spellings {
			options[i] = textCondition(spelling, w)
		}
		c.require(options)
		spellings = []string{""}
	}
	for i := range needle {
		members := needle[i].Members()
		for j, b := range members {
			members[j] = lower(b)
		}
		slices.Sort(members)
		members = slices.Compact(members)
		if len(spellings)*len(members) > maxSpellings {
			cut()
		}
		if len(members) > maxSpellings {
			continue
		}
		var longer []string
		for _, spelling := range spellings {
			for j := range members {
				longer = append(longer, spelling+string(members[j:j+1]))
			}
		}
		spellings = longer
	}
	cut()
	return c
}

func textCondition(text string, w *weights) (c condition) {
	var found grams
	var window uint32
	for i, b := range []byte(text) {
		window = window<<8 | uint32(b)
		c.nonASCII = c.nonASCII || b >= utf8.RuneSelf
		if i >= 1 && startsPair(text[i-1]) {
			found.tris = append(found.tris, pairGram(text[i-1], b))
		}
		if i >= 2 {
			found.tris = append(found.tris, trigram(window))
		}
		if i >= 3 {
			found.quads = append(found.quads, quadgram(window))
		}
	}
	// The rarest go first, to rule a page out soonest.
	slices.SortStableFunc(found.tris, func(a, b gram) int { return w.of(b) - w.of(a) })
	c.hashes = w.hashes(nil, found)
	return c
}

// Knows reports whether the answers for this summary, which may be nil, mean anything.
func (c *Candidates) Knows(summary *tree.Summary) bool {
	return c != nil && summary != nil && summary.Serial <= c.serial
}

// HasFile reports whether a known file may hold a match.
func (c *Candidates) HasFile(summary *tree.Summary) bool {
	for _, set := range c.sets {
		if !slices.ContainsFunc(summary.Blocks, func(block tree.Block) bool { return set.has(block.Slot) }) {
			return false
		}
	}
	return true
}

// HasBlock reports whether a block of a known file may hold a matching line.
func (c *Candidates) HasBlock(block tree.Block) bool { return c.sets[0].has(block.Slot) }
