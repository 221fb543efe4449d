package index

import (
	"math/bits"
	"slices"

	"github.com/toolgate/toolgate/builtin/search/offheap"
)

const (
	// slotsPerPage signatures are stored side by side, one in each bit of a word.
	slotsPerPage = 64
	minRows      = 128
	maxRows      = 1 << 20
	// nonASCIIRow has a bit set for exactly the blocks that hold more than ASCII.
	nonASCIIRow = 0
)

// signatures holds a Bloom filter of each block's grams. Filters of one length
// share a page, so that a query tests a bit of 64 of them with one load.
type signatures struct {
	memory []uint64
	used   int
	pages  []page
	// vacant lists, for each number of rows, the pages that have a free slot.
	vacant map[int][]int
}

type page struct {
	rows []uint64
	// taken marks the slots in use. everTaken marks those whose bits must be cleared before they are used again.
	taken, everTaken uint64
}

func (p *page) row(hash uint32) *uint64 {
	return &p.rows[1+uint64(hash)*uint64(len(p.rows)-1)>>32]
}

func newSignatures(size int) (*signatures, error) {
	memory, err := offheap.Make[uint64](size / 8)
	return &signatures{memory: memory, vacant: map[int][]int{}}, err
}

// add stores a signature of about the given number of bits, unless memory is full.
func (s *signatures) add(hashes []uint32, ascii bool, length int) (slot uint32, ok bool) {
	rows := minRows
	for rows+rows/8 < min(length, maxRows) {
		rows += rows / 4
	}
	if len(s.vacant[rows]) == 0 {
		if s.used+rows > len(s.memory) {
			return 0, false
		}
		s.vacant[rows] = append(s.vacant[rows], len(s.pages))
		s.pages = append(s.pages, page{rows: s.memory[s.used : s.used+rows]})
		s.used += rows
	}
	number := s.vacant[rows][0]
	p := &s.pages[number]
	column := bits.TrailingZeros64(^p.taken)
	bit := uint64(1) << column
	if p.everTaken&bit != 0 {
		for i := range p.rows {
			p.rows[i] &^= bit
		}
	}
	p.taken, p.everTaken = p.taken|bit, p.everTaken|bit
	if ^p.taken == 0 {
		s.vacant[rows] = s.vacant[rows][1:]
	}
	for _, hash := range hashes {
		*p.row(hash) |= bit
	}
	if !ascii {
		p.rows[nonASCIIRow] |= bit
	}
	return uint32(number*slotsPerPage + column), true
}

// keepOnly frees every other slot.
func (s *signatures) keepOnly(live slotSet) {
	clear(s.vacant)
	for i := range s.pages {
		p := &s.pages[i]
		p.taken = live[i]
		if ^p.taken != 0 {
			s.vacant[len(p.rows)] = append(s.vacant[len(p.rows)], i)
		}
	}
}

// find returns the slots that may meet a condition.
func (s *signatures) find(c *condition) slotSet {
	found := make(slotSet, len(s.pages))
	for i := range s.pages {
		found[i] = c.test(&s.pages[i], s.pages[i].taken)
	}
	return found
}

// slotSet has a word for each page.
type slotSet []uint64

func (s slotSet) has(slot uint32) bool { return s[slot/slotsPerPage]>>(slot%slotsPerPage)&1 != 0 }

func (s slotSet) add(slot uint32) { s[slot/slotsPerPage] |= 1 << (slot % slotsPerPage) }

// condition is met by a signature that has all the hashes, and meets one of each list of choices.
type condition struct {
	nonASCII bool
	hashes   []uint32
	choices  [][]condition
}

func (c *condition) trivial() bool { return !c.nonASCII && len(c.hashes) == 0 && len(c.choices) == 0 }

// require adds a choice, unless one of the options holds for everything.
func (c *condition) require(options []condition) {
	if !slices.ContainsFunc(options, func(option condition) bool { return option.trivial() }) {
		c.choices = append(c.choices, options)
	}
}

// test returns those of a page's slots that meet the condition.
func (c *condition) test(p *page, slots uint64) uint64 {
	if c.nonASCII {
		slots &= p.rows[nonASCIIRow]
	}
	// Most loads miss the cache. With no test between them, several are waited for at once.
	const together = 6
	for rest := c.hashes; len(rest) > 0 && slots != 0; rest = rest[min(together, len(rest)):] {
		for _, hash := range rest[:min(together, len(rest))] {
			slots &= *p.row(hash)
		}
	}
	for _, options := range c.choices {
		var met uint64
		for i := 0; i < len(options) && met != slots; i++ {
			met |= options[i].test(p, slots&^met)
		}
		slots = met
	}
	return slots
}
