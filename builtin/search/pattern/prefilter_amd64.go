package pattern

import "golang.org/x/sys/cpu"

// skipVectors returns how many bytes at the start of text begin no probe. It may say too few.
func skipVectors(halves *[probeLength][2][16]byte, text []byte) int {
	const step = 32
	if len(text) < step+probeLength || !cpu.X86.HasAVX2 {
		return 0
	}
	return skipAVX2(halves, &text[0], len(text)-step-probeLength)
}

// skipAVX2 tries 32 offsets at a time, from each multiple of 32 up to last.
//
//go:noescape
func skipAVX2(halves *[probeLength][2][16]byte, text *byte, last int) int
