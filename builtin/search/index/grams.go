package index

import "unicode/utf8"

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

func lower(b byte) byte {
	if b-'A' < 26 {
		return b + 'a' - 'A'
	}
	return b
}

// collector finds the distinct grams of blocks.
type collector struct {
	seen  [allGrams]uint8
	found [allGrams + 1]gram
	lower [256]uint8
}

func newCollector() *collector {
	c := &collector{}
	for b := range c.lower {
		c.lower[b] = lower(byte(b))
	}
	return c
}

// collect returns a list that is valid until the next call, and whether the text is all ASCII.
func (c *collector) collect(text []byte) (grams []gram, ascii bool) {
	// Each gram is written down and then counted only if new: a branch here would mostly be mispredicted.
	count := 0
	note := func(g gram) {
		c.found[count] = g
		count += int(c.seen[g%allGrams] ^ 1)
		c.seen[g%allGrams] = 1
	}
	var window uint32
	var union byte
	for _, b := range text {
		union |= b
		window = window<<8 | uint32(c.lower[b])
		note(trigram(window))
		note(quadgram(window))
	}
	if ascii = union < utf8.RuneSelf; !ascii {
		for i, b := range text[:len(text)-1] {
			if startsPair(b) {
				note(pairGram(b, lower(text[i+1])))
			}
		}
	}
	for _, g := range c.found[:count] {
		c.seen[g%allGrams] = 0
	}
	return c.found[:count], ascii
}

// weights says how many bits of a signature each trigram sets. A query for a
// short word rests on one or two trigrams, so the rare ones, which cost little,
// get more bits. Those that most blocks have get none.
type weights [trigrams]uint8

// weigh sets the weights from how many of some blocks had each trigram.
func weigh(counts []int32, blocks int) *weights {
	w := &weights{}
	for g, count := range counts[:trigrams] {
		for _, share := range []float64{0.5, 0.08, 0.02, 0.005, 0.001} {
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

// hashes appends one hash for each bit that a gram sets.
func (w *weights) hashes(list []uint32, g gram) []uint32 {
	for i := range w.of(g) {
		h := (uint64(g)<<3 | uint64(i)) * 0x9E3779B97F4A7C15
		list = append(list, uint32((h^h>>29)*0xBF58476D1CE4E5B9>>32))
	}
	return list
}
