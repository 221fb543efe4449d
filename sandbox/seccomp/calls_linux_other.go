//go:build linux && !amd64 && !arm64

package seccomp

// abis has none for a processor that the filter is not written for.
func abis() []abi { return nil }
