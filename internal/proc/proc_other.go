//go:build !linux

package proc

import "os"

// Executable is a path that runs this binary again.
func Executable() string {
	path, _ := os.Executable() // starting "" reports the failure
	return path
}
