package index

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

// A block is described by its grams: every three and every four bytes in a row,
// with ASCII letters in lower case, and every character of two bytes. Each is
// known only by a hash, and those of three bytes come first.
const (
	gramBits = 18
	trigrams = 1 << gramBits
	allGrams = 2 * trigrams
)

type gram uint32

// trigram and quadgram take the bytes up to some point, the latest lowest.
func trigram(window uint32) gram { return gram(window << 8 * 0x9E3779B1 >> (32 - gramBits)) }

func quadgram(window uint32) gram { return trigrams + gram(window*0x85EBCA6B>>(32-gramBits)) }

// pairGram stands for a character of two bytes, which is worth finding on its own.
func pairGram(first, second byte) gram { return trigram(uint32(first)<<8 | uint32(second)) }

func startsPair(b byte) bool { return b&0xE0 == 0xC0 }

func lower(b byte) byte { return byte(lowerFour(uint32(b))) }

// lowerFour puts the ASCII letters among four bytes in lower case.
func lowerFour(four uint32) uint32 {
	const each = 0x01010101
	low := four & (0x7F * each)
	// Each sum carries into a byte's top bit from one end of the capitals.
	capitals := (low + (0x80-'A')*each) &^ (low + (0x7F-'Z')*each) &^ four & (0x80 * each)
	return four | capitals>>2
}

// collector finds the distinct grams of blocks.
type collector struct {
	// recent remembers runs of four bytes, so that most repeats are dropped within the fastest cache.
	recent [1 << 12]uint32
	fresh  [chunkSize]uint32

	seen        [allGrams]uint8
	tris, quads [trigrams + 1]gram
}

const chunkSize = 2048

// grams are those of one block, valid until the next is collected.
type grams struct {
	tris, quads []gram
	ascii       bool
}

// collect lists a block's distinct grams. It stores each one, and moves on in the list only for a new one: a branch would often be mispredicted.
func (c *collector) collect(text []byte) grams {
	clear(c.recent[:])
	var window, allBits uint32
	tris, quads := 0, 0
	for chunk := range slices.Chunk(text, chunkSize) {
		var fresh []uint32
		fresh, window = c.freshWindows(chunk, window)
		for _, w := range fresh {
			allBits |= w
			tris += c.note(&c.tris[tris], trigram(w))
			quads += c.note(&c.quads[quads], quadgram(w))
			if first := byte(w >> 8); startsPair(first) {
				tris += c.note(&c.tris[tris], pairGram(first, byte(w)))
			}
		}
	}
	found := grams{c.tris[:tris], c.quads[:quads], byte(allBits) < utf8.RuneSelf}
	for _, list := range [][]gram{found.tris, found.quads} {
		for _, g := range list {
			c.seen[g%allGrams] = 0
		}
	}
	return found
}

// freshWindows lists, of the runs of four bytes that end in the chunk, those not seen lately.
// It takes four at a time and loads before it stores, as many processors hold a load up behind a store.
func (c *collector) freshWindows(chunk []byte, last uint32) ([]uint32, uint32) {
	slot := func(window uint32) *uint32 { return &c.recent[window*0x9E3779B1>>20] }
	var count uint32
	add := func(window, was uint32) {
		c.fresh[count%chunkSize] = window
		count += uint32((uint64(was^window) + 1<<32 - 1) >> 32) // 1 if they differ
	}
	for ; len(chunk) >= 4; chunk = chunk[4:] {
		both := uint64(last)<<32 | uint64(lowerFour(binary.BigEndian.Uint32(chunk)))
		w0, w1, w2, w3 := uint32(both>>24), uint32(both>>16), uint32(both>>8), uint32(both)
		s0, s1, s2, s3 := slot(w0), slot(w1), slot(w2), slot(w3)
		was0, was1, was2, was3 := *s0, *s1, *s2, *s3
		*s0, *s1, *s2, *s3, last = w0, w1, w2, w3, w3
		add(w0, was0)
		add(w1, was1)
		add(w2, was2)
		add(w3, was3)
	}
	for _, b := range chunk {
		last = last<<8 | uint32(lower(b))
		add(last, 0)
	}
	return c.fresh[:count], last
}

func (c *collector) note(place *gram, g gram) (isNew int) {
	isNew = int(c.seen[g%allGrams] ^ 1)
	*place, c.seen[g%allGrams] = g, 1
	return isNew
}

// weights says how many bits of a signature each trigram sets. A query for a
// short word rests on one or two trigrams, so the rare ones, which cost little,
// get more bits. Those that most blocks have get none.
type weights [trigrams]uint8

const maxWeight = 5

// weigh sets the weights from how many of some blocks had each trigram.
func weigh(counts []int32, blocks int) *weights {
	w := &weights{}
	for g, count := range counts[:trigrams] {
		for _, share := range [maxWeight]float64{0.5, 0.15, 0.06, 0.02, 0.002} {
			if float64(count) <= share*float64(blocks) {
				w[g]++
			}
		}
	}
	return w
}

func (w *weights) of(g gram) int {
	if g >= trigrams {
		return 1
	}
	return int(w[g])
}

// hashes appends one hash for each bit that the grams set.
func (w *weights) hashes(list []uint32, found grams) []uint32 {
	count := len(list)
	list = slices.Grow(list, maxWeight*len(found.tris)+len(found.quads))
	list = list[:cap(list)]
	for _, g := range found.tris {
		// All are written and only some kept, again to save a branch.
		mixed := mix(g)
		hash, step := uint32(mixed>>32), uint32(mixed>>8)
		*(*[maxWeight]uint32)(list[count:]) = [maxWeight]uint32{hash, hash + step, hash + 2*step, hash + 3*step, hash + 4*step}
		count += int(w[g%trigrams])
	}
	for i, g := range found.quads {
		list[count+i] = uint32(mix(g) >> 32)
	}
	return list[:count+len(found.quads)]
}

func mix(g gram) uint64 {
	h := (uint64(g) + 1) * 0x9E3779B97F4A7C15
	return (h ^ h>>29) * 0xBF58476D1CE4E5B9
}
