package pattern

import "math/bits"

const (
	// probeLength is how many bytes of each needle are looked for at once.
	probeLength = 4
	buckets     = 8
	// Past these, stopping at each possible needle costs more than running the DFA over everything.
	maxPrefilterNeedles   = 64
	maxPrefilterFrequency = 0.02
)

// prefilter finds a clause's needles by looking for the rarest few bytes of each.
// The needles are dealt into buckets, and each bit of a mask stands for one bucket.
//
// This is the Teddy algorithm, which comes from Intel's Hyperscan and which ripgrep uses too.
type prefilter struct {
	// halves holds, for each byte of a probe, masks by its low and its high four bits: the tables of a vector shuffle.
	halves  [probeLength][2][16]byte
	masks   [probeLength][256]byte
	buckets [buckets][]probe
}

type probe struct {
	needle Needle
	offset int
}

// newPrefilter uses the first clause that is worth it, and returns nil if none is.
func newPrefilter(clauses []Clause) *prefilter {
	for _, clause := range clauses {
		if len(clause) > maxPrefilterNeedles {
			continue
		}
		p, frequency := &prefilter{}, 0.0
		for i, needle := range clause {
			frequency += p.add(needle, i%buckets)
		}
		if frequency <= maxPrefilterFrequency {
			return p
		}
	}
	return nil
}

func (p *prefilter) add(needle Needle, bucket int) (frequency float64) {
	offset := 0
	frequency = needle[:min(len(needle), probeLength)].frequency()
	for i := 1; i+probeLength <= len(needle); i++ {
		if f := needle[i : i+probeLength].frequency(); f < frequency {
			offset, frequency = i, f
		}
	}
	p.buckets[bucket] = append(p.buckets[bucket], probe{needle, offset})
	for i := range probeLength {
		for b := range 256 {
			if offset+i >= len(needle) || needle[offset+i].Has(byte(b)) {
				p.masks[i][b] |= 1 << bucket
				p.halves[i][0][b&15] |= 1 << bucket
				p.halves[i][1][b>>4] |= 1 << bucket
			}
		}
	}
	return frequency
}

// prefilterRun is one use of a prefilter on a text. How rare a needle is was only guessed,
// so it gives up once false candidates have cost more time than the DFA would have.
type prefilterRun struct {
	*prefilter
	text []byte
	// wasted is the offset that the DFA would have reached in the time lost on false candidates.
	wasted int
}

const (
	// falseCandidateCost is how many bytes the DFA gets through in the time of one false candidate.
	falseCandidateCost = 24
	// headStart is how much may be wasted before that counts.
	headStart = 2048
)

func newPrefilterRun(p *prefilter, text []byte, from int) prefilterRun {
	return prefilterRun{p, text, from - headStart}
}

// next returns an offset within a needle on the first line that has one at or after from, or -1.
// If worthwhile is false it has given up, and the caller must use the DFA.
func (h *prefilterRun) next(from int) (at int, worthwhile bool) {
	for at = from; h.prefilter != nil && h.wasted < at; at++ {
		mask := byte(0xFF) // too near the end for a whole probe: try every bucket
		at = h.skip(h.text, at)
		if at >= len(h.text) {
			return -1, true
		}
		if at+probeLength <= len(h.text) {
			mask = h.maskAt(h.text[at:])
		}
		for ; mask != 0; mask &= mask - 1 {
			for _, candidate := range h.buckets[bits.TrailingZeros8(mask)] {
				if start := at - candidate.offset; start >= from && candidate.needle.starts(h.text[start:]) {
					return at, true
				}
			}
		}
		h.wasted += falseCandidateCost
	}
	return -1, false
}

// skip passes over offsets at which no probe fits.
func (p *prefilter) skip(text []byte, at int) int {
	for at+probeLength <= len(text) && p.maskAt(text[at:]) == 0 {
		at++
		at += skipVectors(&p.halves, text[at:])
	}
	return at
}

func (p *prefilter) maskAt(text []byte) byte {
	_ = text[3]
	return p.masks[0][text[0]] & p.masks[1][text[1]] & p.masks[2][text[2]] & p.masks[3][text[3]]
}

func (n Needle) starts(text []byte) bool {
	if len(text) < len(n) {
		return false
	}
	for i := range n {
		if !n[i].Has(text[i]) {
			return false
		}
	}
	return true
}
