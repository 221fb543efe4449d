package secret

import "encoding/binary"

// A value has at least MinBytes, so a look at four bytes in every stride meets the start of each.
const (
	gramBytes = 4
	stride    = MinBytes - gramBytes + 1
)

// gramSet has a bit for each run of four bytes in the starts of some values, and for a few others by chance.
type gramSet [1 << 12]uint64

func gramAt(text []byte) uint32 { return binary.LittleEndian.Uint32(text) * 2654435761 >> 14 }

func gramsOf(values [][]byte) *gramSet {
	set := new(gramSet)
	for _, value := range values {
		for i := range stride {
			gram := gramAt(value[i:])
			set[gram/64] |= 1 << (gram % 64)
		}
	}
	return set
}

// meets reports whether text may hold one of the values.
func (set *gramSet) meets(text []byte) bool {
	// Four looks at a time share one test of the bounds, and one branch.
	for ; len(text) >= 4*stride; text = text[4*stride:] {
		if set.bitAt(text)|set.bitAt(text[stride:])|set.bitAt(text[2*stride:])|set.bitAt(text[3*stride:]) == 1 {
			return true
		}
	}
	for i := 0; i+gramBytes <= len(text); i += stride {
		if set.bitAt(text[i:]) == 1 {
			return true
		}
	}
	return false
}

func (set *gramSet) bitAt(text []byte) uint64 {
	gram := gramAt(text)
	return set[gram/64] >> (gram % 64) & 1
}
