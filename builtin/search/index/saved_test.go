package index

import (
	"hash/crc32"
	"testing"

	"github.com/toolgate/toolgate/builtin/search/offheap"
)

// A saved signature that was made in another way would rule out blocks that match.
func TestTheFormatChangesWithTheSignatures(t *testing.T) {
	counts := make([]int32, allGrams)
	for i := range counts {
		counts[i] = int32(i % 100)
	}
	found := new(collector).collect([]byte("The Zebra_Crossing, für alle: 0x1F {}\n"))
	s, err := newSignatures(1 << 16)
	if err != nil {
		t.Fatal(err)
	}
	defer offheap.Free(s.memory)
	s.add(weigh(counts, 200).hashes(nil, found), found.ascii, 1000)
	var rows []byte
	for _, word := range s.memory[:s.used] {
		rows = append(rows, byte(word))
	}
	const knownFormat, knownSum = 0x7467_6964_7800_0002, 0x6b473742
	if sum := crc32.ChecksumIEEE(rows); format != knownFormat || sum != knownSum {
		t.Errorf("the signature's sum is %#x: if that is new, change the format, and then both numbers here", sum)
	}
}
