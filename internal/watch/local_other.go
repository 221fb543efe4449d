//go:build !linux && !darwin

package watch

// IsLocal is false: no filesystem here is known to stamp every change.
func IsLocal(string) bool { return false }
