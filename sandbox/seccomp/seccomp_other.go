//go:build !linux

package seccomp

// Lineage is never reached: only Linux has a supervisor.
func Lineage(int) []int { return nil }
