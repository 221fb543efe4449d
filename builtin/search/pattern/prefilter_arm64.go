package pattern

// skipVectors returns how many bytes at the start of text begin no probe. It may say too few.
func skipVectors(halves *[probeLength][2][16]byte, text []byte) int {
	const step = 16
	if len(text) < step+probeLength {
		return 0
	}
	return skipNEON(halves, &text[0], len(text)-step-probeLength)
}

// skipNEON tries 16 offsets at a time, from each multiple of 16 up to last.
//
//go:noescape
func skipNEON(halves *[probeLength][2][16]byte, text *byte, last int) int
