package pattern

import (
	"math/rand/v2"
	"runtime"
	"testing"
)

func TestVectorsSkipOnlyWhatBeginsNoProbe(t *testing.T) {
	random, skippedInAll := rand.New(rand.NewPCG(5, 6)), 0
	for _, expression := range []string{"zebra", "Jürgen|futex|qdisc", "zq"} {
		p, err := Compile(expression, Options{IgnoreCase: true})
		if err != nil || p.prefilter == nil {
			t.Fatalf("%s has no prefilter: %v", expression, err)
		}
		for range 2000 {
			text := make([]byte, 8+random.IntN(150))
			for i := range text {
				text[i] = byte(random.IntN(256))
			}
			copy(text[random.IntN(len(text)):], []string{"ZEBRA", "jÜrgen", "qdisc", "zQ"}[random.IntN(4)])
			skipped := skipVectors(&p.prefilter.halves, text)
			skippedInAll += skipped
			for at := range skipped {
				if p.prefilter.maskAt(text[at:]) != 0 {
					t.Fatalf("%s: %d bytes were skipped, past a probe at %d of %q", expression, skipped, at, text)
				}
			}
		}
	}
	if skippedInAll == 0 && runtime.GOARCH == "arm64" {
		t.Error("nothing was skipped")
	}
}
