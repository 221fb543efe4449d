//go:build !amd64 && !arm64

package pattern

func skipVectors(*[probeLength][2][16]byte, []byte) int { return 0 }
