package secret

import (
	"encoding/binary"
	"slices"
)

// A value has at least MinBytes, so a look at four bytes in every stride meets the start of each.
const (
	gramBytes = 4
	stride    = MinBytes - gramBytes + 1
)

// gramSet holds each run of four bytes in the starts of some values.
type gramSet struct {
	// bits has one for the hash of each. A long text meets a few by chance, which sorted then rules out.
	bits   [1 << 12]uint64
	sorted []uint32
}

func gramAt(text []byte) uint32 { return binary.LittleEndian.Uint32(text) }

func hashOf(gram uint32) uint32 { return gram * 2654435761 >> 14 }

func gramsOf(values [][]byte) *gramSet {
	set := new(gramSet)
	for _, value := range values {
		for i := range stride {
			gram := gramAt(value[i:])
			set.bits[hashOf(gram)/64] |= 1 << (hashOf(gram) % 64)
			set.sorted = append(set.sorted, gram)
		}
	}
	slices.Sort(set.sorted)
	return set
}

// meets reports whether text may hold one of the values.
func (set *gramSet) meets(text []byte) bool {
	// Four looks at a time share one test of the bounds, and one branch.
	for ; len(text) >= 4*stride; text = text[4*stride:] {
		bits := set.bitAt(text) | set.bitAt(text[stride:]) | set.bitAt(text[2*stride:]) | set.bitAt(text[3*stride:])
		if bits == 1 && set.meetsExactly(text[:4*stride]) {
			return true
		}
	}
	return set.meetsExactly(text)
}

func (set *gramSet) bitAt(text []byte) uint64 {
	hash := hashOf(gramAt(text))
	return set.bits[hash/64] >> (hash % 64) & 1
}

func (set *gramSet) meetsExactly(text []byte) bool {
	for i := 0; i+gramBytes <= len(text); i += stride {
		if _, found := slices.BinarySearch(set.sorted, gramAt(text[i:])); found {
			return true
		}
	}
	return false
}
